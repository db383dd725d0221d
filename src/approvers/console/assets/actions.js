// The buttons under one card. They keep their places whatever happens to it.

import { call } from "./api.js";
import { isOpen } from "./approvals.js";
import { confirm, inform } from "./dialog.js";
import { field, fill, h, problem } from "./dom.js";
import { number } from "./text.js";

/** Approve ignores a press that begins this soon after it appears: that press was meant for something else. */
const SETTLE_MS = 700;
const CANNOT_VOTE = "An admin’s link cannot vote. Sign in as a person to answer.";

/** The keys that approve. Text can hold any letter, Space, Tab or Enter, and chats send it with Ctrl+Enter. */
export const APPROVE_KEYS = [navigator.platform.startsWith("Mac") ? "⌘" : "Ctrl", "Shift", "Enter"];
export const isApproveKey = (event) =>
  event.key === "Enter" && event.shiftKey && (event.ctrlKey || event.metaKey) && !event.altKey && !event.repeat;

/** A reason for rejecting often follows `r` at once. With no dialog to take it, its letters would run as shortcuts. */
export const cannotReject = (why) => inform("Nothing was rejected", why);

export class Actions {
  #message = h("div.message");
  #buttons = h("div.buttons");
  #approve = h(
    "button.primary.approve",
    {
      "aria-keyshortcuts": "Control+Shift+Enter Meta+Shift+Enter",
      pointerdown: () => (this.#isEarly = !this.#isReady()),
      keydown: (event) => this.#refuseTyping(event),
      keyup: (event) => event.key === " " && event.preventDefault(),
      click: () => {
        if (!this.#isEarly) this.approve();
        this.#isEarly = false;
      },
    },
    "Approve",
  );
  #reject = h("button.reject", { click: () => this.reject() }, "Reject");
  #rejectAll = h("button.quiet.reject-all", { click: () => this.rejectAll() }, "Reject all");
  #hint = h("p.note.info", { role: "alert" }, `To approve from the keyboard, press ${APPROVE_KEYS.join("+")}.`);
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
      this.#hint.remove();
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

  async approve() {
    if (!this.#isReady()) return;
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

  /** Rejecting takes only the id, so it need not wait for the card to load. */
  reject() {
    const why = this.#whyNotReject();
    if (why) return cannotReject(why);
    const item = { approval_id: this.id, choice: "CHOICE_REJECT" };
    this.#ask(
      "Reject this call?",
      ["The agent is told that ", this.#card ? h("code", this.#card.tool) : "this call", " may not run."],
      "Reject",
      (message) => ({
        decisions: { items: [{ ...item, message }] },
      }),
    );
  }

  rejectAll() {
    const why = this.#whyNotReject() ?? (this.#card ? undefined : "This call has not loaded.");
    if (why) return cannotReject(why);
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

  #whyNotReject() {
    if (!this.person) return CANNOT_VOTE;
    return this.#card && !isOpen(this.#card) ? "This call is no longer open." : undefined;
  }

  #hasVoted() {
    return this.#card.votes.some(({ subject }) => subject === this.person.subject);
  }

  #mayApprove() {
    return Boolean(this.person) && this.#card?.status === "waiting" && !this.#card.abridged && !this.#hasVoted();
  }

  #isReady() {
    return this.#mayApprove() && this.#isSettled && !this.#isSending;
  }

  /** A stray Tab or an earlier click can leave the focus on Approve, so Space and Enter do not press it. */
  #refuseTyping(event) {
    if (event.key !== " " && event.key !== "Enter") return;
    event.preventDefault();
    if (!isApproveKey(event)) fill(this.#message, this.#hint);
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
    if (!this.person) return [fill(this.#remark, CANNOT_VOTE)];
    const last = this.#mayApprove() ? this.#approve : next;
    return [this.#rejectAll, this.#reject, ...(last ? [last] : [])];
  }
}
