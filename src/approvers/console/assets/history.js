// What the reader answered or missed, and the page that lists it.

import { call, persist } from "./api.js";
import { isOpen } from "./approvals.js";
import { empty, fill, h } from "./dom.js";
import { href } from "./route.js";
import { statusChip } from "./row.js";
import { moment } from "./time.js";

/** The ids of the missed calls that this browser has shown in the history. They are no secret. */
const SEEN = "sayso.seen.";

/** Sends `changed`. The sidecar's list is costly, so it is asked for once, and the inbox's changes keep it up. */
export class History extends EventTarget {
  #outlines = new Map();
  #isLoaded = false;

  constructor(approvals) {
    super();
    this.session = approvals.session;
    let isStale = false;
    approvals.addEventListener("changed", ({ detail: id }) => {
      const outline = approvals.outlines.get(id);
      if (!outline || (isOpen(outline) && !outline.answered)) return;
      this.#outlines.set(id, outline);
      isStale = true;
    });
    approvals.addEventListener("settled", () => {
      if (isStale) this.#announce();
      isStale = false;
    });
    addEventListener("storage", () => this.#announce());
  }

  async load() {
    const patient = new AbortController().signal;
    const closed = await persist(() => call(this.session, "history", {}, patient));
    for (const outline of closed) if (!this.#outlines.has(outline.id)) this.#outlines.set(outline.id, outline);
    this.#isLoaded = true;
    this.#announce();
  }

  /** Newest first, or undefined until it has loaded. */
  list() {
    const newer = (one, other) => Date.parse(other.create_time) - Date.parse(one.create_time);
    return this.#isLoaded ? [...this.#outlines.values()].sort(newer) : undefined;
  }

  /** How many missed calls the reader has yet to look at. */
  unseen() {
    const seen = new Set(JSON.parse(localStorage.getItem(this.#seenKey)));
    return this.#missed().filter((id) => !seen.has(id)).length;
  }

  markSeen() {
    if (!this.#isLoaded || document.hidden || !this.unseen()) return;
    localStorage.setItem(this.#seenKey, JSON.stringify(this.#missed()));
    this.#announce();
  }

  get #seenKey() {
    return SEEN + (this.session.subject ?? "");
  }

  #missed() {
    return [...this.#outlines.values()].filter(({ missed }) => missed).map(({ id }) => id);
  }

  #announce() {
    this.dispatchEvent(new Event("changed"));
  }
}

const item = (outline) =>
  h(
    "li",
    h(
      "a.row",
      { href: href({ approval: outline.id }) },
      h("span.line", h("strong", outline.tool), statusChip(outline)),
      h("code", outline.effects_glimpse || outline.glimpse),
      h("span.line", h("span", outline.answered && "You answered · ", outline.headline), moment(outline.create_time)),
    ),
  );

export async function historyPage(element, { past, signal }) {
  const list = h("div");
  function draw() {
    const all = past.list();
    const focused = list.querySelector(":focus")?.hash;
    fill(list, all?.length ? h("ul.rows.panel", all.map(item)) : empty(all ? "Nothing yet" : "Loading…"));
    [...list.querySelectorAll("a")].find(({ hash }) => hash === focused)?.focus();
    past.markSeen();
  }
  const intro = h("p.intro", "What you answered or missed in the last day, and what others settled.");
  fill(element, h("div.stack.reader", h("div", h("h1", "History"), intro), list));
  past.addEventListener("changed", draw, { signal });
  document.addEventListener("visibilitychange", () => past.markSeen(), { signal });
  draw();
}
