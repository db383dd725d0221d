// The approvals that this tab knows of, in the order in which it heard of them.

import { call, deadline, follow, isTransient } from "./api.js";
import { turnToWatch } from "./tabs.js";
import { setClock } from "./time.js";

/** How long a new connection has to resend the open approvals, before the rest are asked for one by one. */
const RESEND_MS = 1000;
/** An answer to many calls is given this much longer for each. */
const MS_PER_DECISION = 100;

export const isOpen = ({ status }) => status === "waiting" || status === "approved";

/** An admin's link has no permissions of its own, and counts all that waits. */
export const needsReader = ({ status, permissions }) => status === "waiting" && (permissions?.approve ?? true);

export function tone(outline) {
  if (outline.missed || outline.freeze) return "wait";
  const tones = { waiting: "wait", approved: "info", used: "info", succeeded: "good", failed: "bad", rejected: "bad" };
  return tones[outline.status] ?? "";
}

/** It differs whenever approving would mean something else than it did. */
export const terms = ({ status, headline, freeze, permissions: may }) =>
  JSON.stringify([status, headline, freeze?.note, freeze?.end, may?.approve, may?.why_not, may?.stand, may?.change]);

/** It differs whenever a card would read differently. */
export const revision = (outline) =>
  terms(outline) + JSON.stringify([outline.waiting_for, outline.may_answer, outline.reminders, outline.wants_stand_in]);

/** Sends `changed` with an id, then `settled` after a batch of changes or a heartbeat, and `connection`. */
export class Approvals extends EventTarget {
  outlines = new Map();
  connection = "connecting";
  /** Those that may have ended while there was no connection. */
  #doubted = new Set();
  #timer;

  constructor(session) {
    super();
    this.session = session;
  }

  watch() {
    const onState = (state, error) => {
      const unfinished = [...this.outlines.values()].filter((one) => isOpen(one) || one.status === "used");
      this.#doubted = new Set(state === "live" ? unfinished.map(({ id }) => id) : []);
      this.#catchUpSoon();
      this.connection = state;
      this.#send("connection", { state, error });
    };
    const onLines = (lines) => {
      setClock(lines.at(-1).now);
      for (const { outline } of lines) if (outline) this.#put(outline.id, outline);
      this.#send("settled");
    };
    const turn = turnToWatch(this.session.subject ?? "");
    follow(this.session, "inbox", { onState, onLines, hasHeartbeat: true, turn });
  }

  /** Those that wait for this reader. */
  waiting() {
    return [...this.outlines.values()].filter(needsReader);
  }

  /** The whole card. What it says also reaches the list, unless the stream has said more. */
  async card(id, signal) {
    const before = this.outlines.get(id);
    const { card, now } = await call(this.session, "card", { approval_id: id }, either(signal, deadline()));
    setClock(now);
    if (this.outlines.get(id) === before && (!before || revision(before) !== revision(card))) {
      // The list keeps every outline, so the two large parts of a card are left out.
      this.#put(id, { ...card, diff: undefined, arguments: undefined });
      this.#send("settled");
    }
    return card;
  }

  /** Sends one answer, which the sidecar takes whole or not at all. Returns the approvals that it came to. */
  async answer(answer) {
    const signal = deadline(MS_PER_DECISION * (answer.decisions?.items.length ?? 0));
    const recorded = await call(this.session, "RecordApproval", answer, signal).catch((error) => {
      if (!isTransient(error)) throw error;
      throw new Error("your answer may not have arrived. If the call still waits, send it again.");
    });
    if (recorded.outcome !== "OUTCOME_RECORDED") throw new Error(recorded.message || "the answer was not recorded");
    return recorded.approvals;
  }

  /** The decision is the same for each: a choice, and perhaps a message or how long it stands. */
  decide(ids, decision) {
    return this.answer({ decisions: { items: ids.map((id) => ({ approval_id: id, ...decision })) } });
  }

  clearFinished(kept) {
    for (const [id, outline] of this.outlines) if (!isOpen(outline) && id !== kept) this.#put(id, undefined);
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
        const gone = { status: "gone", headline: "No longer yours to see", deadline: null, permissions: null };
        this.#put(id, { ...this.outlines.get(id), ...gone });
        this.#send("settled");
      }
    }
  }

  #send(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

const either = (...signals) => AbortSignal.any(signals.filter(Boolean));
