// The dialogs that reject. Each sends exactly the calls that it showed when it opened.

import { call } from "./api.js";
import { isOpen } from "./approvals.js";
import { confirm, inform } from "./dialog.js";
import { field, fill, h } from "./dom.js";
import { keepDraft } from "./draft.js";
import { phrases } from "./scope.js";
import { revoke } from "./standing.js";
import { count } from "./text.js";

/** The most decisions that the sidecar takes in one answer. */
const MOST_CALLS = 1000;

/** A reason for rejecting often follows `r` at once. With no dialog to take it, its letters would run as shortcuts. */
export const cannotReject = (why) => inform("Nothing was rejected", why);

function ask({ title, body, verb, draft, send }) {
  const box = h("textarea", { name: "message", rows: 3, maxlength: 4000, autofocus: true });
  const content = [body, field("Message for the agent (optional)", box)];
  const dialog = confirm(title, content, verb, ({ message }) => send({ choice: "CHOICE_REJECT", message }));
  keepDraft(draft, box, dialog);
}

export function rejectOne(approvals, id, tool, done) {
  ask({
    title: "Reject this call?",
    body: h("p", "The agent is told that ", tool ? h("code", tool) : "this call", " may not run."),
    verb: "Reject",
    draft: id,
    send: (decision) => approvals.decide([id], decision).then(done),
  });
}

const mayReject = (outline) => outline.permissions?.reject;

function askAbout(approvals, outlines, { intro, extra, draft, after }) {
  const shown = outlines.slice(0, MOST_CALLS);
  if (!shown.length) return cannotReject("None of these calls is yours to reject.");
  const item = ({ tool, effects_glimpse, glimpse }) => h("li", h("strong", tool), " ", effects_glimpse || glimpse);
  const list = h("ul.brief.panel", { "aria-label": "The calls", tabindex: 0 }, shown.map(item));
  const send = async (decision) => {
    // One that has closed meanwhile would have the whole answer refused.
    const ids = shown.map(({ id }) => id).filter((id) => isOpen(approvals.outlines.get(id) ?? {}));
    if (ids.length) await approvals.decide(ids, decision);
    await after();
  };
  const calls = count(shown.length, "call");
  ask({ title: `Reject ${calls}?`, body: [h("p", intro), list, extra], verb: `Reject ${calls}`, draft, send });
}

export function rejectChosen(approvals, outlines, done) {
  const intro = "The agent is told that none of these may run.";
  askAbout(approvals, outlines.filter(mayReject), { intro, draft: "chosen", after: done });
}

/** Whoever stops a conversation does not want its standing approvals to go on, so those are listed and revoked too. */
export function rejectConversation(approvals, { conversation, agent, id }) {
  const isHere = (one) => one.conversation === conversation;
  const extra = h("div");
  const outlines = [...approvals.outlines.values()].filter((outline) => isHere(outline) && mayReject(outline));
  const show = (all) => {
    const standing = all.filter((one) => isHere(one) && one.agent === agent);
    const intro = h("p", `This also revokes ${count(standing.length, "standing approval")} there:`);
    if (standing.length) fill(extra, intro, phrases(standing.flatMap((one) => one.phrases)));
    return standing.map((one) => one.id);
  };
  const failed = () => void fill(extra, h("p", "Standing approvals could not be listed, and are left as they are."));
  const listed = call(approvals.session, "standing").then(show, failed);
  const after = async () => {
    const approval_ids = await listed;
    if (approval_ids?.length) await revoke(approvals.session, approval_ids);
  };
  const intro = ["These are open in ", h("code", conversation), ". Calls that arrive from now on are left waiting."];
  askAbout(approvals, outlines, { intro, extra, draft: `all.${id}`, after });
}
