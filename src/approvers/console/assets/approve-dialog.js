// A dialog that ends in an approval. It is for the calls as they were shown, and locks if one of them changes.

import { terms } from "./approvals.js";
import { ApproveButton, isApproveKey, keysHint } from "./approve-button.js";
import { modal } from "./dialog.js";
import { fill, h, problem } from "./dom.js";

const CHANGED = "a call has changed since this opened. Close this, and look again.";

export class ApproveDialog {
  body = h("div.stack");
  /** What stands beside the buttons. */
  aside = h("div.aside");
  #message = h("div");
  #dialog;
  #cards = [];
  #isLocked = false;
  #closed = new AbortController();

  constructor(approvals, title, send) {
    this.approvals = approvals;
    this.button = new ApproveButton("Approve", {
      send: () =>
        send()
          .then(() => this.#dialog.close())
          .catch((error) => this.fail(error)),
      onTyping: () => fill(this.#message, keysHint()),
    });
    this.scroller = h("div.scroller", { role: "group", "aria-label": title, tabindex: 0, autofocus: true }, this.body);
    const cancel = h("button", { click: () => this.#dialog.close() }, "Cancel");
    const footer = h("div.foot", this.#message, h("div.choices", this.aside, cancel, this.button.element));
    const keydown = (event) => {
      if (!isApproveKey(event)) return;
      event.preventDefault();
      this.button.press();
    };
    this.#dialog = modal("dialog.wide", title, keydown, h("h2", title), this.scroller, footer);
    this.#dialog.addEventListener("close", () => this.#closed.abort());
    this.signal.addEventListener("abort", () => this.button.offer(undefined));
    approvals.addEventListener("settled", () => this.#check(), { signal: this.signal });
  }

  /** Aborts when it closes. */
  get signal() {
    return this.#closed.signal;
  }

  /** Names the cards that it is about. */
  concern(cards) {
    this.#cards = cards;
    this.#check();
  }

  /** `choice` stands for what a press would approve, or is undefined for nothing. */
  offer(choice, label) {
    if (label) fill(this.button.element, label);
    if (this.#isLocked) return;
    fill(this.#message);
    this.button.offer(choice);
  }

  fail(error) {
    fill(this.#message, problem(error));
  }

  #check() {
    const isAsShown = (card) => terms(this.approvals.outlines.get(card.id) ?? {}) === terms(card);
    if (this.#isLocked || this.#cards.every(isAsShown)) return;
    this.#isLocked = true;
    this.button.offer(undefined);
    if (!this.button.isSending) this.fail(new Error(CHANGED));
  }
}
