// The list of approvals, beside the chosen one's card.
//
// Nothing moves by itself: a new row goes at the end, every row has one height, a finished row keeps its place,
// and only the reader replaces the card.

import { isOpen, needsReader } from "./approvals.js";
import { APPROVE_KEYS, isApproveKey } from "./approve-button.js";
import { CardView } from "./card.js";
import { Chosen } from "./chosen.js";
import { empty, fill, h, problem } from "./dom.js";
import { notifyButton } from "./notify.js";
import { cannotReject } from "./reject.js";
import { go, href } from "./route.js";
import { rowContent } from "./row.js";
import { count, number } from "./text.js";

const WIDE = matchMedia("(min-width: 50em)");
const KEYS = [
  ["j k", "move"],
  ["n", "next"],
  ["x", "choose"],
  ["c", "change"],
  ["r", "reject"],
  [APPROVE_KEYS.join(" "), "approve"],
];

export class Inbox {
  #rows = new Map();
  #list = h("ul.rows");
  #summary = h("span.summary", { role: "status" });
  #missed = h("a.missed.wait", { href: href({ page: "history" }), hidden: true });
  #clear = h("button.quiet.clear", { click: () => this.#clearFinished(), hidden: true }, "Clear finished");
  #placeholder = h("div");
  #pane = h("div.pane");
  #chosen;
  #card;

  constructor(approvals, past, sessions) {
    Object.assign(this, { approvals, sessions });
    this.#chosen = new Chosen(approvals);
    const keys = KEYS.map(([keys, action]) =>
      h(
        "span",
        keys.split(" ").map((key) => h("kbd", key)),
        action,
      ),
    );
    const side = h(
      "div.side",
      h("header", h("h1", "Inbox"), this.#summary, notifyButton()),
      h("div.scroller", this.#list, this.#placeholder, this.#clear),
      this.#missed,
      this.#chosen.element,
      h("p.keys", keys),
    );
    this.element = h("div.inbox", side, this.#pane);

    approvals.addEventListener("changed", ({ detail: id }) => this.#update(id));
    approvals.addEventListener("settled", () => {
      this.#settle();
      this.#card?.retry();
    });
    approvals.addEventListener("connection", ({ detail: { state, error } }) => {
      const idle = state === "live" && empty("Nothing needs you", "A held call shows up here at once.");
      fill(this.#placeholder, error ? problem(error) : idle);
    });
    past.addEventListener("changed", () => {
      const missed = past.unseen();
      fill(this.#missed, `You missed ${count(missed, "call")}. See the history`).hidden = !missed;
    });
    addEventListener("keydown", (event) => this.#press(event));
    // The rest of a double click on a dialog's button must not land on the card behind it.
    document.addEventListener("close", () => this.#card?.actions.uncover(), { capture: true });
    document.addEventListener("visibilitychange", () => document.hidden && this.#clearFinished());
  }

  show(id) {
    if (id && id === this.#card?.id) return;
    this.#open(id);
    this.#card?.focus();
    this.#settle();
  }

  #open(id) {
    const last = this.#rows.get(this.#card?.id);
    last?.removeAttribute("aria-current");
    this.#card?.close();
    this.#card = id ? new CardView(id, this.approvals, this.sessions, () => this.#next()) : undefined;
    this.element.classList.toggle("reading", Boolean(id));
    fill(this.#pane, this.#card?.element ?? h("img.idle", { src: "/console/icon.svg", alt: "" }));
    this.#rows.get(id)?.setAttribute("aria-current", "true");
    this.#rows.get(id)?.scrollIntoView({ block: "nearest" });
    if (!id) last?.focus();
  }

  #update(id) {
    const outline = this.approvals.outlines.get(id);
    if (!outline) {
      this.#chosen.update(id, undefined);
      this.#rows.get(id).parentElement.remove();
      return this.#rows.delete(id);
    }
    const isShown = id === this.#card?.id;
    if (!this.#rows.has(id)) {
      this.#rows.set(id, h("a.row", { href: href({ approval: id }), "aria-current": isShown && "true" }));
      this.#list.append(h("li", this.#chosen.box(id), this.#rows.get(id)));
    }
    fill(this.#rows.get(id), rowContent(outline)).classList.toggle("finished", !isOpen(outline));
    this.#chosen.update(id, outline);
    if (isShown) this.#card.changed(outline);
  }

  #settle() {
    const waiting = this.approvals.waiting();
    const summary = waiting.length ? `${number(waiting.length)} waiting` : "";
    if (this.#summary.textContent !== summary) fill(this.#summary, summary);
    const canGo = (outline) => !isOpen(outline) && outline.id !== this.#card?.id;
    this.#clear.hidden = ![...this.approvals.outlines.values()].some(canGo);
    if (!this.#card && waiting.length && WIDE.matches && this.element.isConnected) {
      history.replaceState(null, "", href({ approval: waiting[0].id }));
      this.#open(waiting[0].id);
    }
    this.#card?.actions.othersWaiting(waiting.filter(({ id }) => id !== this.#card.id).length);
  }

  #clearFinished() {
    this.approvals.clearFinished(this.#card?.id);
  }

  #goTo(id) {
    if (!id) return;
    // The card goes at once, so that the very next key cannot reach it.
    history.replaceState(null, "", href({ approval: id }));
    this.show(id);
  }

  #step(by) {
    const ids = [...this.#rows.keys()];
    this.#goTo(ids[ids.indexOf(this.#card?.id) + by]);
  }

  #next() {
    const ids = [...this.#rows.keys()];
    const after = ids.indexOf(this.#card?.id) + 1;
    const onwards = [...ids.slice(after), ...ids.slice(0, after)];
    this.#goTo(onwards.find((id) => needsReader(this.approvals.outlines.get(id))));
  }

  #press(event) {
    const isElsewhere = !this.element.isConnected || document.querySelector("dialog");
    if (isElsewhere) return;
    if (isApproveKey(event)) {
      event.preventDefault();
      this.#card?.actions.approve();
    }
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const action = {
      j: () => this.#step(1),
      k: () => this.#step(-1),
      n: () => this.#next(),
      x: () => this.#chosen.toggle(this.#card?.id),
      v: () => this.#chosen.review(),
      c: () => this.#card?.actions.change(),
      w: () => this.#card?.actions.stand(),
      r: () => (this.#card ? this.#card.actions.reject() : cannotReject("No call is open.")),
      R: () => (this.#card ? this.#card.actions.rejectAll() : cannotReject("No call is open.")),
      Escape: () => WIDE.matches || go({}),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
