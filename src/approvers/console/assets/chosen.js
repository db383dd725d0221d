// The calls that the reader has ticked, and the bar from which they are answered together.

import { inform } from "./dialog.js";
import { fill, h } from "./dom.js";
import { rejectChosen } from "./reject.js";
import { review } from "./review.js";
import { number } from "./text.js";

export class Chosen {
  #boxes = new Map();
  #count = h("span", { role: "status" });

  constructor(approvals) {
    this.approvals = approvals;
    this.element = h(
      "div.chosen",
      { hidden: true, role: "group", "aria-label": "Chosen calls" },
      this.#count,
      h("button.quiet", { click: () => this.#untick(this.#ids()) }, "Clear"),
      h("button.reject", { click: () => this.#reject() }, "Reject…"),
      h("button", { click: () => this.review() }, "Review…"),
    );
  }

  /** The box for a new row. */
  box(id) {
    this.#boxes.set(id, h("input", { type: "checkbox", change: () => this.#draw() }));
    return h("label.tick", this.#boxes.get(id));
  }

  /** Only a call that waits, and that the reader can answer, can be chosen. */
  update(id, outline) {
    const box = this.#boxes.get(id);
    box.hidden = !(outline?.status === "waiting" && (outline.permissions?.approve || outline.permissions?.reject));
    if (box.hidden && box.checked) this.#untick([id]);
    if (outline) box.ariaLabel = `Choose ${outline.tool} ${outline.code}`;
    else this.#boxes.delete(id);
  }

  toggle(id) {
    const box = this.#boxes.get(id);
    if (box && !box.hidden) box.click();
  }

  review() {
    const ids = this.#ids();
    if (ids.length) review(this.approvals, ids, (approved) => this.#untick(approved));
    else inform("No call is chosen", "Tick calls in the list, or press x on their cards.");
  }

  #reject() {
    const ids = this.#ids();
    const outlines = ids.map((id) => this.approvals.outlines.get(id));
    rejectChosen(this.approvals, outlines, () => this.#untick(ids));
  }

  #ids() {
    return [...this.#boxes].filter(([, box]) => box.checked).map(([id]) => id);
  }

  #untick(ids) {
    for (const box of ids.flatMap((id) => this.#boxes.get(id) ?? [])) box.checked = false;
    this.#draw();
  }

  #draw() {
    const { length } = this.#ids();
    this.element.hidden = !length;
    fill(this.#count, `${number(length)} chosen`);
  }
}
