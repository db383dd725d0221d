// Approving a call for a while: the dialog shows exactly what would stand.

import { ApproveDialog } from "./approve-dialog.js";
import { field, fill, h, input, select } from "./dom.js";
import { scopeView } from "./scope.js";
import { count } from "./text.js";

const USUAL_SECONDS = [15 * 60, 3600, 4 * 3600, 8 * 3600, 86400];
const UNITS = [
  [86400, "day"],
  [3600, "hour"],
  [60, "minute"],
  [1, "second"],
];

/** It is exact, where a countdown rounds. */
function span(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds % size === 0);
  return count(seconds / size, unit);
}

export function askToStand(approvals, card, done) {
  const { max_seconds, max_calls } = card.offer;
  const times = [...USUAL_SECONDS.filter((seconds) => seconds < max_seconds), max_seconds];
  const time = select(
    "time",
    times.map((seconds) => [seconds, span(seconds)]),
  );
  const calls = input("calls", { type: "number", min: 1, max: max_calls, value: max_calls, required: true });
  const send = () => {
    const decision = { choice: "CHOICE_APPROVE", stand_for: `${time.value}s`, stand_calls: calls.valueAsNumber };
    return approvals.decide([card.id], decision).then(done);
  };
  const dialog = new ApproveDialog(approvals, "Approve for a while", send);
  const offer = () => {
    const { valid } = calls.validity;
    dialog.offer(valid ? `${time.value} ${calls.value}` : undefined, `Approve for ${span(Number(time.value))}`);
    if (!valid) dialog.fail(new Error(`choose from 1 to ${count(max_calls, "later call")}.`));
  };
  fill(
    dialog.body,
    h("p", "Besides this call, later ones within this scope would run ", h("strong", "with nobody asked"), ":"),
    scopeView(card.offer, card),
    h("div.pair", { input: offer }, field("For", time), field("Later calls, at most", calls)),
    h("p.more", "It ends at whichever comes first, or when you revoke it under Standing."),
  );
  dialog.concern([card]);
  offer();
}
