// The buttons under one card. They offer what the sidecar says that this reader can do, and keep their places.

import { isOpen, terms } from "./approvals.js";
import { ApproveButton, keysHint } from "./approve-button.js";
import { askToChange } from "./change.js";
import { inform } from "./dialog.js";
import { fill, h, problem } from "./dom.js";
import { hasDraft } from "./draft.js";
import { cannotReject, rejectConversation, rejectOne } from "./reject.js";
import { askToStand } from "./stand.js";
import { number } from "./text.js";

const CANNOT_VOTE = "An admin’s link cannot vote. Sign in as a person to answer.";

/** Putting a button back would take away its focus, and any press that is under way. */
function keep(parent, children) {
  const wanted = children.filter(Boolean);
  for (const child of [...parent.children]) if (!wanted.includes(child)) child.remove();
  for (const [index, child] of wanted.entries()) {
    if (!child.parentElement) parent.insertBefore(child, parent.children[index]);
  }
}

export class Actions {
  #message = h("div.message");
  #remark = h("p.remark");
  #extras = h("div.extras");
  #buttons = h("div.buttons");
  #approve = new ApproveButton("Approve", {
    send: () => this.#send(),
    onTyping: () => fill(this.#message, keysHint()),
  });
  #reject = h("button.reject", { click: () => this.reject() }, "Reject");
  #rejectAll = h("button.quiet", { click: () => this.rejectAll() }, "Reject all");
  #change = h("button.quiet", { click: () => this.change() }, "Change…");
  #stand = h("button.quiet", { click: () => this.stand() }, "Approve for a while…");
  // It takes Approve's place, so it ignores the rest of a double click.
  #next = h("button.next", { click: (event) => event.detail > 1 || this.callbacks.next() });
  #card;
  #others = 0;

  constructor(id, approvals, callbacks) {
    Object.assign(this, { id, approvals, callbacks });
    const bar = h("div.bar", this.#extras, this.#buttons);
    this.element = h("div.actions", { hidden: true }, this.#message, this.#remark, bar);
  }

  /** With no card, nothing is offered. */
  offer(card) {
    const isFirst = !this.#card;
    if (!card || isFirst || terms(card) !== terms(this.#card)) fill(this.#message);
    this.#card = card;
    this.#approve.offer(this.#may.approve ? terms(card) : undefined);
    this.#draw();
    if (!isFirst || !this.#may.reject || document.querySelector("dialog")) return;
    if (hasDraft(this.id)) this.reject();
    else if (hasDraft(`all.${this.id}`)) this.rejectAll();
  }

  /** The call has changed, and its new card is on the way. Until that is shown, the old one approves nothing. */
  expect(outline) {
    if (this.#card && terms(outline) !== terms(this.#card)) this.#approve.offer(undefined);
  }

  uncover() {
    this.#approve.wait();
  }

  othersWaiting(count) {
    if (count === this.#others) return;
    this.#others = count;
    this.#draw();
  }

  approve() {
    this.#approve.press();
  }

  stand() {
    if (this.#mayStand) askToStand(this.approvals, this.#card, this.callbacks.refresh);
    else inform("Nothing was approved", "This call cannot be approved for a while.");
  }

  change() {
    if (this.#may.change) askToChange(this.approvals, this.#card);
    else inform("Nothing was changed", "This call cannot be changed here.");
  }

  /** Rejecting takes only the id, so it need not wait for the card to load. */
  reject() {
    const why = this.#whyNotReject();
    if (why) cannotReject(why);
    else rejectOne(this.approvals, this.id, this.#card?.tool, this.callbacks.refresh);
  }

  rejectAll() {
    const why = this.#whyNotReject() ?? (this.#card ? undefined : "This call has not loaded.");
    if (why) cannotReject(why);
    else rejectConversation(this.approvals, this.#card);
  }

  get #may() {
    return this.#card?.permissions ?? {};
  }

  get #mayStand() {
    return this.#may.stand && this.#card.offer;
  }

  #whyNotReject() {
    if (!this.approvals.session.subject) return CANNOT_VOTE;
    if (!this.#card || this.#may.reject) return undefined;
    return isOpen(this.#card) ? "This call is not yours to reject." : "This call is no longer open.";
  }

  async #send() {
    fill(this.#message);
    try {
      await this.approvals.decide([this.id], { choice: "CHOICE_APPROVE" });
      await this.callbacks.refresh();
    } catch (error) {
      if (this.#may.approve) fill(this.#message, problem(error));
    }
  }

  #draw() {
    const may = this.#may;
    const isWaiting = this.#card?.status === "waiting";
    const next = this.#card && this.#others > 0 && fill(this.#next, `Next (${number(this.#others)} waiting)`);
    const label = this.#mayStand ? "Approve once" : "Approve";
    if (this.#approve.element.textContent !== label) fill(this.#approve.element, label);
    fill(this.#remark, isWaiting && (this.#card.permissions ? may.why_not : CANNOT_VOTE));
    keep(this.#extras, [may.reject && this.#rejectAll, may.change && this.#change, this.#mayStand && this.#stand]);
    keep(this.#buttons, [may.reject && this.#reject, may.approve ? this.#approve.element : next]);
    this.element.hidden = !this.element.textContent;
  }
}
