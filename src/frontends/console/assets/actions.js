// The buttons under one card. They keep their places whatever happens to it.

import { call } from "./api.js";
import { isOpen } from "./approvals.js";
import { confirm } from "./dialog.js";
import { field, fill, h, problem } from "./dom.js";
import { number } from "./text.js";

/** Approve ignores a press that begins this soon after it appears: that press was meant for something else. */
const SETTLE_MS = 700;

export class Actions {
  #message = h("div.message");
  #buttons = h("div.buttons");
  #approve = h(
    "button.primary.approve",
    {
      pointerdown: () => (this.#isEarly = !this.#isReady()),
      keydown: (event) => {
        if (!event.repeat) this.#isEarly = !this.#isReady();
        else if (event.key === "Enter") event.preventDefault();
      },
      click: () => this.#approveNow(),
    },
    "Approve",
  );
  #reject = h("button.reject", { click: () => this.reject() }, "Reject");
  #rejectAll = h("button.quiet.reject-all", { click: () => this.rejectAll() }, "Reject all");
  #remark = h("p.remark");
  // It takes Approve's place, so it ignores the rest of a double click.
  #next = h("button.next", { click: (event) => event.detail > 1 || this.callbacks.next() });
  #card;
  #conversation;
  #others = 0;
  #settling;
  #isSettled = false;
  #isEarly = false;
  #isSending = false;

  constructor(id, person, callbacks) {
    Object.assign(this, { id, person, callbacks });
    this.element = h("div.actions", { hidden: true }, this.#message, this.#buttons);
  }

  /** With no card, nothing is offered. */
  offer(card, conversation) {
    [this.#card, this.#conversation] = [card, conversation];
    if (!this.#mayApprove()) {
      clearTimeout(this.#settling);
      [this.#settling, this.#isSettled] = [undefined, false];
    } else {
      this.#settling ??= setTimeout(() => {
        this.#isSettled = true;
        this.#draw();
      }, SETTLE_MS);
    }
    this.#draw();
  }

  othersWaiting(count) {
    this.#others = count;
    this.#draw();
  }

  focusApprove() {
    this.#approve.focus();
  }

  reject() {
    if (!this.#mayReject()) return;
    const item = { approval_id: this.id, choice: "CHOICE_REJECT" };
    this.#ask(
      "Reject this call?",
      ["The agent is told that ", h("code", this.#card.tool), " may not run."],
      "Reject",
      (message) => ({
        decisions: { items: [{ ...item, message }] },
      }),
    );
  }

  rejectAll() {
    if (!this.#mayReject()) return;
    const conversation = this.#conversation;
    const text = ["This rejects every open call in ", h("code", this.#card.conversation), " that you may answer."];
    this.#ask("Reject all in this conversation?", text, "Reject all", (message) => ({
      reject_all: { conversation, message },
    }));
  }

  #ask(title, text, verb, answer) {
    const box = h("textarea", { name: "message", rows: 3, maxlength: 4000, autofocus: true });
    const body = [h("p", text), field("Message for the agent (optional)", box)];
    confirm(title, body, verb, ({ message }) => this.#record(answer(message)));
  }

  #mayReject() {
    return Boolean(this.person && this.#card && isOpen(this.#card));
  }

  #hasVoted() {
    return this.#card.votes.some(({ subject }) => subject === this.person.subject);
  }

  #mayApprove() {
    return this.#mayReject() && this.#card.status === "waiting" && !this.#card.abridged && !this.#hasVoted();
  }

  #isReady() {
    return this.#mayApprove() && this.#isSettled && !this.#isSending;
  }

  async #approveNow() {
    const counts = this.#isReady() && !this.#isEarly;
    this.#isEarly = false;
    if (!counts) return;
    this.#isSending = true;
    fill(this.#message);
    this.#draw();
    try {
      await this.#record({ decisions: { items: [{ approval_id: this.id, choice: "CHOICE_APPROVE" }] } });
    } catch (error) {
      fill(this.#message, problem(error));
    }
    this.#isSending = false;
    this.#draw();
  }

  async #record(answer) {
    const { outcome, message } = await call(this.person, "RecordApproval", answer);
    if (outcome !== "OUTCOME_RECORDED") throw new Error(message || "the answer was not recorded");
    fill(this.#message);
    await this.callbacks.refresh();
  }

  #draw() {
    const wanted = this.#card ? this.#wanted() : [];
    this.#approve.ariaDisabled = !this.#isReady();
    this.element.hidden = !wanted.length && !this.#message.firstChild;
    // Putting a button back would take away its focus, and any press that is under way.
    for (const child of [...this.#buttons.children]) if (!wanted.includes(child)) child.remove();
    for (const [index, child] of wanted.entries()) {
      if (!child.parentElement) this.#buttons.insertBefore(child, this.#buttons.children[index]);
    }
  }

  #wanted() {
    const next = this.#others > 0 && fill(this.#next, `Next (${number(this.#others)} waiting)`);
    if (!isOpen(this.#card)) return next ? [next] : [];
    if (!this.person) return [fill(this.#remark, "An admin’s link cannot vote. Sign in as a person to answer.")];
    const last = this.#mayApprove() ? this.#approve : next;
    return [this.#rejectAll, this.#reject, ...(last ? [last] : [])];
  }
}
