// Approving several calls in one answer. Each is shown whole, and every line must have been on screen.

import { ApproveDialog } from "./approve-dialog.js";
import { callView, warnings } from "./call.js";
import { empty, facts, fill, h, note } from "./dom.js";
import { count, number } from "./text.js";

const LINES = "h1, p, dd, .listing > * > *, .lines > *";

function entry(card) {
  const where = facts([
    ["Agent", card.agent],
    ["Conversation", card.conversation],
  ]);
  const element = h("div.call", callView(card, warnings(card)), where);
  let whyNot;
  if (!card.permissions?.approve) whyNot = card.permissions?.why_not ?? `${card.headline}.`;
  // Such a listing scrolls by itself, and is drawn only as it is read.
  else if (element.querySelector(".listing.tall")) whyNot = "It is too long to show here. Approve it on its own card.";
  return { card, element, whyNot };
}

/** Calls `onChange` with the lines that have yet to be on screen, in order. */
function watchLines(dialog, onChange) {
  const unseen = new Set(dialog.body.querySelectorAll(`.call :is(${LINES})`));
  const onSight = (entries) => {
    for (const { target } of entries.filter((one) => one.isIntersecting)) {
      unseen.delete(target);
      observer.unobserve(target);
    }
    onChange([...unseen]);
  };
  // The margin keeps a line that barely shows at an edge from counting.
  const observer = new IntersectionObserver(onSight, { root: dialog.scroller, rootMargin: "-12px 0px" });
  for (const line of unseen) observer.observe(line);
  dialog.signal.addEventListener("abort", () => observer.disconnect());
}

export async function review(approvals, ids, done) {
  let included = [];
  const send = () => approvals.decide(included, { choice: "CHOICE_APPROVE" }).then(() => done(included));
  const dialog = new ApproveDialog(approvals, `Review ${count(ids.length, "call")}`, send);
  fill(dialog.body, empty("Loading…"));
  const cards = await Promise.all(ids.map((id) => approvals.card(id, dialog.signal))).catch((error) => {
    fill(dialog.body);
    dialog.fail(error);
  });
  if (!cards || dialog.signal.aborted) return;

  const entries = cards.map(entry);
  const shown = entries.filter(({ whyNot }) => !whyNot);
  const leftOut = ({ card, whyNot }) => whyNot && note("info", h("strong", `Left out: ${card.tool}. `), whyNot);
  fill(
    dialog.body,
    entries.map(leftOut),
    shown.map(({ element }) => element),
  );
  included = shown.map(({ card }) => card.id);
  dialog.concern(shown.map(({ card }) => card));
  dialog.offer(undefined, `Approve ${count(included.length, "call")}`);

  let first;
  const onward = h("button.quiet", { click: () => first.scrollIntoView() });
  watchLines(dialog, (unseen) => {
    [first] = unseen;
    const unread = new Set(unseen.map((line) => line.closest(".call"))).size;
    fill(onward, `${number(unread)} more to read ↓`);
    if (unread && !onward.isConnected) fill(dialog.aside, onward);
    if (unread) return;
    if (document.activeElement === onward) dialog.scroller.focus({ focusVisible: false });
    fill(dialog.aside);
    dialog.offer("all");
  });
}
