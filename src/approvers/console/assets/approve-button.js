// The only control that approves. It takes a deliberate click or its own keys, and nothing that could be a slip.

import { h } from "./dom.js";

/** It ignores a press that begins this soon after it is offered: that press was meant for something else. */
const SETTLE_MS = 700;

/** The keys that approve. Text can hold any letter, Space, Tab or Enter, and chats send it with Ctrl+Enter. */
export const APPROVE_KEYS = [navigator.platform.startsWith("Mac") ? "⌘" : "Ctrl", "Shift", "Enter"];
export const isApproveKey = (event) =>
  event.key === "Enter" && event.shiftKey && (event.ctrlKey || event.metaKey) && !event.altKey && !event.repeat;

export const keysHint = () =>
  h("p.note.info", { role: "alert" }, `To approve from the keyboard, press ${APPROVE_KEYS.join("+")}.`);

export class ApproveButton {
  isSending = false;
  #terms;
  #settling;
  #isSettled = false;
  /** The pointer went down, and has not yet clicked. It counts only if nothing has changed since. */
  #press;

  /** `send` must not throw. `onTyping` is called for a key that would have pressed any other button. */
  constructor(label, { send, onTyping }) {
    Object.assign(this, { send, onTyping });
    const attributes = {
      type: "button",
      "aria-disabled": "true",
      "aria-keyshortcuts": "Control+Shift+Enter Meta+Shift+Enter",
      pointerdown: () => (this.#press = { counts: this.#isReady() }),
      keydown: (event) => this.#refuseTyping(event),
      keyup: (event) => event.key === " " && event.preventDefault(),
      click: () => {
        if (this.#press?.counts ?? true) this.press();
        this.#press = undefined;
      },
    };
    this.element = h("button.primary.approve", attributes, label);
  }

  /** `terms` stands for what a press would approve, or is undefined for nothing. Each change starts the wait again. */
  offer(terms) {
    if (terms === this.#terms) return;
    this.#terms = terms;
    this.wait();
  }

  wait() {
    this.#isSettled = false;
    if (this.#press) this.#press.counts = false;
    clearTimeout(this.#settling);
    const settle = () => {
      this.#isSettled = true;
      this.#draw();
    };
    if (this.#terms !== undefined) this.#settling = setTimeout(settle, SETTLE_MS);
    this.#draw();
  }

  async press() {
    if (!this.#isReady()) return;
    this.isSending = true;
    this.#draw();
    await this.send();
    this.isSending = false;
    this.#draw();
  }

  #isReady() {
    return this.#isSettled && !this.isSending;
  }

  /** A stray Tab or an earlier click can leave the focus here, so Space and Enter do not press it. */
  #refuseTyping(event) {
    if (event.key !== " " && event.key !== "Enter") return;
    event.preventDefault();
    if (!isApproveKey(event)) this.onTyping();
  }

  #draw() {
    this.element.ariaDisabled = !this.#isReady();
  }
}
