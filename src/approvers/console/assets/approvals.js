// The approvals that this tab knows of, in the order in which it heard of them.

import { call, follow } from "./api.js";
import { setClock } from "./time.js";

/** How long a new connection has to resend the open approvals, before the rest are asked for one by one. */
const RESEND_MS = 1000;

export const isOpen = ({ status }) => status === "waiting" || status === "approved";
export const isFinished = (outline) => !isOpen(outline) && outline.status !== "running";

export const tone = ({ status }) =>
  ({ waiting: "wait", approved: "info", running: "info", succeeded: "good", failed: "bad", rejected: "bad" })[status] ??
  "";

/** Sends `changed` with an id, then `settled` after a batch of changes, and `connection` with its state. */
export class Approvals extends EventTarget {
  outlines = new Map();
  /** Those that may have ended while there was no connection. */
  #doubted = new Set();
  #timer;

  constructor(session) {
    super();
    this.session = session;
  }

  watch() {
    const onState = (state, error) => {
      const unfinished = [...this.outlines.values()].filter((outline) => !isFinished(outline));
      this.#doubted = new Set(state === "live" ? unfinished.map(({ id }) => id) : []);
      this.#catchUpSoon();
      this.#send("connection", { state, error });
    };
    const onLines = (lines) => {
      setClock(lines.at(-1).now);
      for (const { outline } of lines) this.#put(outline.id, outline);
      this.#send("settled");
    };
    follow(this.session, "inbox", { onState, onLines });
  }

  waiting() {
    return [...this.outlines.values()].filter(({ status }) => status === "waiting");
  }

  /** The whole card, and its conversation. What it says also reaches the list, unless the stream has said more. */
  async card(id, signal) {
    const before = this.outlines.get(id);
    const shown = await call(this.session, "card", { approval_id: id }, signal);
    setClock(shown.now);
    if (this.outlines.get(id) === before && before?.headline !== shown.card.headline) {
      // The list keeps every outline, so the two large parts of a card are left out.
      const outline = { ...shown.card };
      delete outline.diff;
      delete outline.arguments;
      this.#put(id, outline);
      this.#send("settled");
    }
    return shown;
  }

  clearFinished(kept) {
    for (const [id, outline] of this.outlines) if (isFinished(outline) && id !== kept) this.#put(id, undefined);
    this.#send("settled");
  }

  #put(id, outline) {
    this.#doubted.delete(id);
    if (outline) this.outlines.set(id, outline);
    else this.outlines.delete(id);
    this.#send("changed", id);
  }

  #catchUpSoon() {
    clearTimeout(this.#timer);
    if (this.#doubted.size) this.#timer = setTimeout(() => this.#catchUp(), RESEND_MS);
  }

  async #catchUp() {
    const doubted = this.#doubted;
    for (const id of doubted) {
      if (doubted !== this.#doubted) return;
      try {
        await this.card(id);
        doubted.delete(id);
      } catch (error) {
        if (error.status !== 404) return this.#catchUpSoon();
        this.#put(id, { ...this.outlines.get(id), status: "gone", deadline: null });
        this.#send("settled");
      }
    }
  }

  #send(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
