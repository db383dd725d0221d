// The list of approvals, beside the chosen one's card.
//
// Nothing moves by itself: a new row goes at the end, every row has one height, a finished row keeps its place,
// and only the reader replaces the card.

import { APPROVE_KEYS, cannotReject, isApproveKey } from "./actions.js";
import { isFinished, tone } from "./approvals.js";
import { CardView } from "./card.js";
import { chip, empty, fill, h, problem } from "./dom.js";
import { go, href } from "./route.js";
import { capital, number } from "./text.js";
import { countdown } from "./time.js";

const WIDE = matchMedia("(min-width: 800px)");
const KEYS = [
  ["j k", "move"],
  ["n", "next waiting"],
  ["r", "reject"],
  [APPROVE_KEYS.join(" "), "approve"],
];

function rowContent(outline) {
  const isWaiting = outline.status === "waiting";
  const marks = [outline.level === "destructive" && "destructive", outline.already_ran && "already ran"];
  return [
    h(
      "span.line",
      h("strong", outline.tool),
      isWaiting ? countdown(outline.deadline) : chip(outline.status, tone(outline)),
    ),
    outline.effects_glimpse && h("span.would", outline.effects_glimpse),
    h("code", outline.glimpse),
    h(
      "span.line",
      h("span", outline.requester, outline.labels_glimpse && ` · ${outline.labels_glimpse}`),
      marks.map((mark) => mark && h("em", mark)),
    ),
  ];
}

export class Inbox {
  #rows = new Map();
  #list = h("ul.rows");
  #summary = h("span.summary", { role: "status" });
  #connection = h("span.connection", { role: "status" }, "Connecting");
  #clear = h("button.quiet", { click: () => this.#clearFinished(), hidden: true }, "Clear finished");
  #placeholder = h("div");
  #pane = h("div.pane");
  #card;

  constructor(approvals, sessions) {
    Object.assign(this, { approvals, sessions });
    const keys = KEYS.map(([keys, action]) =>
      h(
        "span",
        keys.split(" ").map((key) => h("kbd", key)),
        action,
      ),
    );
    const side = h(
      "div.side",
      h("header", h("h1", "Inbox"), this.#summary, this.#clear),
      h("div.scroller", this.#list, this.#placeholder),
      h("p.keys", keys),
    );
    this.element = h("div.inbox", side, this.#pane, this.#connection);

    approvals.addEventListener("changed", ({ detail: id }) => this.#update(id));
    approvals.addEventListener("settled", () => this.#settle());
    approvals.addEventListener("connection", ({ detail: { state, error } }) => {
      this.#connection.dataset.state = state;
      fill(this.#connection, capital(state));
      fill(
        this.#placeholder,
        error ? problem(error) : empty("Nothing needs you", "A held call shows up here at once."),
      );
      if (state === "live") this.#card?.retry();
    });
    addEventListener("keydown", (event) => this.#press(event));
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
      this.#rows.get(id).parentElement.remove();
      return this.#rows.delete(id);
    }
    const isChosen = id === this.#card?.id;
    if (!this.#rows.has(id)) {
      this.#rows.set(id, h("a.row", { href: href({ approval: id }), "aria-current": isChosen && "true" }));
      this.#list.append(h("li", this.#rows.get(id)));
    }
    fill(this.#rows.get(id), rowContent(outline)).classList.toggle("finished", isFinished(outline));
    if (isChosen) this.#card.changed(outline);
  }

  #settle() {
    const waiting = this.approvals.waiting();
    fill(this.#summary, waiting.length > 0 && `${number(waiting.length)} waiting`);
    const canGo = (outline) => isFinished(outline) && outline.id !== this.#card?.id;
    this.#clear.hidden = ![...this.approvals.outlines.values()].some(canGo);
    if (!this.#card && waiting.length && WIDE.matches && this.element.isConnected) {
      history.replaceState(null, "", href({ approval: waiting[0].id }));
      this.#open(waiting[0].id);
    }
    this.#card?.othersWaiting(waiting.filter(({ id }) => id !== this.#card.id).length);
  }

  #clearFinished() {
    this.approvals.clearFinished(this.#card?.id);
  }

  #choose(id) {
    if (!id) return;
    // The card goes at once, so that the very next key cannot reach it.
    history.replaceState(null, "", href({ approval: id }));
    this.show(id);
  }

  #step(by) {
    const ids = [...this.#rows.keys()];
    this.#choose(ids[ids.indexOf(this.#card?.id) + by]);
  }

  #next() {
    const ids = [...this.#rows.keys()];
    const after = ids.indexOf(this.#card?.id) + 1;
    const onwards = [...ids.slice(after), ...ids.slice(0, after)];
    this.#choose(onwards.find((id) => this.approvals.outlines.get(id).status === "waiting"));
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
      r: () => (this.#card ? this.#card.actions.reject() : cannotReject("No call is open.")),
      R: () => (this.#card ? this.#card.actions.rejectAll() : cannotReject("No call is open.")),
      Escape: () => WIDE.matches || go({}),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
