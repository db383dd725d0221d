// The audit's events as rows, under a heading for each day.

import { stream } from "./api.js";
import { chip, fill, h } from "./dom.js";
import { describe, effectLines, isVote, labelLines, particulars, timelineHref } from "./events.js";
import { cut, word } from "./text.js";
import { dayText, timeOfDay } from "./time.js";

/** The other reasons of a check only repeat its verdict. */
const TELLING_REASONS = ["REASON_STANDING_APPROVAL", "REASON_UNATTENDED"];
const REFUSALS = ["EVENT_KIND_DECISION_REFUSED", "EVENT_KIND_GRANT_REFUSED"];

/** `call` is the event that holds the arguments, where that is another one. */
function detail(event, call = event) {
  const { verdict, kind, reason, rule } = event;
  const hasCause = verdict === "VERDICT_DENY" || REFUSALS.includes(kind) || TELLING_REASONS.includes(reason);
  const parts = [
    hasCause && `${word(reason)}${rule ? ` (${rule})` : ""}`,
    cut(effectLines(call).join(", "), 120),
    call.args_json,
    // A standing approval's message only gives its bounds, which the timeline shows.
    !event.args_json && !event.standing_approval && event.message,
    particulars(event),
    labelLines(call).join(" "),
  ];
  return cut(parts.filter(Boolean).join(" · "), 200);
}

function row(event) {
  const link = timelineHref(event);
  return h(
    "li",
    h(
      link ? "a.event" : "div.event",
      { href: link },
      timeOfDay(event.time),
      h("span.what", chip(...describe(event))),
      h("strong", cut(event.tool ?? "", 100)),
      h("span.actor", cut(event.actor || event.requester || "", 100)),
      h("code", detail(event)),
    ),
  );
}

/** Each item is a StreamAudit response, and keeps its row once it has one. */
export function rows(items) {
  let day;
  return items.map((item) => {
    item.row ??= row(item.event);
    item.day ??= dayText(item.event.time);
    const heading = item.day !== day && h("li.day", h("h2", item.day));
    day = item.day;
    return [heading, item.row];
  });
}

/** A vote does not repeat its call's arguments, so this fetches them for the rows of votes. */
export async function showVotedCalls(items, { admin, signal }) {
  const votes = items.filter((item) => isVote(item.event) && !item.wasLookedUp);
  if (!votes.length) return;
  for (const vote of votes) vote.wasLookedUp = true;
  const ids = votes.map(({ event }) => event.approval_id);
  const request = { kinds: ["EVENT_KIND_APPROVAL_REQUESTED"], approval_ids: ids };
  try {
    for await (const lines of stream(admin, "StreamAudit", request, signal)) {
      for (const { event: call } of lines) {
        const own = votes.filter(({ event }) => event.approval_id === call.approval_id);
        for (const vote of own) fill(vote.row.querySelector("code"), detail(vote.event, call));
      }
    }
  } catch {
    // Each row still leads to its call's timeline.
  }
}
