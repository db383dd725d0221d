// Changing a call's values: first the boxes, then old and new. Values stay text here, so no number is rounded.

import { call } from "./api.js";
import { ApproveDialog } from "./approve-dialog.js";
import { field, fill, form, h, section } from "./dom.js";
import { diffListing, textListing } from "./listing.js";
import { go } from "./route.js";
import { lookalikeWarning } from "./scope.js";

const MOST_ROWS = 10;

function editor({ name, label, value, is_text }) {
  const rows = Math.min(value.split("\n").length + Math.floor(value.length / 70), MOST_ROWS);
  const box = h("textarea.code", { rows, autocapitalize: "off", spellcheck: "false" });
  box.value = value;
  // A box rewrites line endings, so only one that the person has edited is sent.
  const untouched = box.value;
  return {
    element: field(is_text ? label : `${label} (JSON)`, box),
    edited: () => (box.value === untouched ? [] : [[name, is_text ? JSON.stringify(box.value) : box.value]]),
  };
}

const preview = (change) => [
  change.has_lookalike && lookalikeWarning(),
  change.edits.map(([label, lines]) => section(label, "Old and new", diffListing(lines))),
  section("New arguments", null, textListing("New arguments", change.arguments)),
  h("p.more", "The policy judges this as a new call. Earlier votes do not carry over, and the held call never runs."),
];

export async function askToChange(approvals, card) {
  const ask = (name, body) => call(approvals.session, name, { approval_id: card.id, ...body });
  let change;
  const send = async () => {
    const [changed] = await approvals.answer({ change: { approval_id: card.id, patch_json: change.patch_json } });
    go({ approval: changed.id });
  };
  const dialog = new ApproveDialog(approvals, `Change ${card.tool}`, send);
  dialog.concern([card]);
  let editors = [];

  async function review() {
    const values = editors.flatMap((one) => one.edited());
    if (!values.length) throw new Error("nothing is changed yet.");
    change = await ask("change", { values });
    fill(dialog.body, preview(change));
    fill(dialog.aside, h("button.quiet", { click: edit }, "‹ Edit"));
    dialog.offer(change.patch_json);
    dialog.scroller.focus({ focusVisible: false });
  }

  function edit() {
    const boxes = editors.map((one) => one.element);
    const submit = () => review().catch((error) => dialog.fail(error));
    const onward = h("div", h("button", "Review the change"));
    fill(dialog.body, form("form", submit, boxes, onward));
    fill(dialog.aside);
    dialog.offer(undefined);
    dialog.body.querySelector("textarea")?.focus();
  }

  dialog.offer(undefined, "Approve with this change");
  try {
    editors = (await ask("arguments")).map(editor);
    if (!editors.length) throw new Error("this call has no arguments to change.");
    edit();
  } catch (error) {
    dialog.fail(error);
  }
}
