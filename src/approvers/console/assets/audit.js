// The audit: its newest events as they happen, or a page of older ones. It never holds more than a page.

import { follow, stream } from "./api.js";
import { filterForm, filterRequest } from "./audit-filters.js";
import { rows, showVotedCalls } from "./audit-rows.js";
import { empty, fill, h, problem } from "./dom.js";
import { restoreFocus } from "./refocus.js";
import { href } from "./route.js";
import { capital } from "./text.js";

const PAGE = 200;
const DRAW_EVERY_MS = 250;

function nothing({ search, actor, kind }) {
  const hint = "Only the events of a call hold its arguments, and a vote does not. Try the search by itself.";
  return empty("No events match", search && (actor || kind) ? hint : "Names must match exactly.");
}

const onlyTheNewest = () => h("p.more", `The newest ${PAGE}. Filter, or set “From”, to see older ones.`);

function show({ list, footer }, context, items, more) {
  const { route } = context;
  fill(list, rows(items));
  fill(footer, items.length ? more : nothing(route));
  // Without these filters, a vote's call is among the rows. Looking it up reads the whole audit.
  if (route.actor || route.kind) showVotedCalls(items, context);
}

function live(parts, context, filter) {
  const { list, status, footer } = parts;
  const { admin, signal } = context;
  let [items, isStale, isPaused, state] = [[], false, false, "searching"];
  const label = h("span.state", { role: "status" });
  const pause = h("button.quiet", { click: togglePause }, "Pause");
  fill(status, label, pause);

  function togglePause() {
    isPaused = !isPaused;
    fill(pause, isPaused ? "Resume" : "Pause");
  }

  function draw() {
    // Rows stay put under a mouse and under the keyboard's focus.
    const isAimedAt = list.matches(":has(:focus-visible)") || (list.matches(":hover") && matchMedia("(hover)").matches);
    const isHeld = isPaused || (isAimedAt && list.firstChild);
    const shown = state === "live" && isHeld ? "paused" : state;
    if (label.dataset.state !== shown) fill(label, capital(shown)).dataset.state = shown;
    if (!isStale || isHeld) return;
    isStale = false;
    show(parts, context, items.toReversed(), items.length === PAGE && onlyTheNewest());
  }
  const timer = setInterval(draw, DRAW_EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  draw();

  return follow(admin, "StreamAudit", {
    signal,
    request: () => ({ ...filter, last: PAGE, follow: true }),
    onState(next, error) {
      state = next;
      if (next === "live") [items, isStale] = [[], true];
      if (error) fill(footer, problem(error));
    },
    onLines: (lines) => ([items, isStale] = [items.concat(lines).slice(-PAGE), true]),
  });
}

/** A period with a start is read from there, and one with only an end shows its newest events. */
async function period(parts, context, filter) {
  const { admin, route, signal } = context;
  fill(parts.status, h("span.state", "Searching"));
  const request = { ...filter, ...(filter.since ? { after_cursor: route.after } : { last: PAGE }) };
  let items = [];
  for await (const lines of stream(admin, "StreamAudit", request, signal)) {
    items = items.concat(lines);
    if (items.length > PAGE) break;
  }
  fill(parts.status, h("span.state", filter.since ? "Oldest first" : "Newest first"));
  if (!filter.since) return show(parts, context, items.toReversed(), items.length === PAGE && onlyTheNewest());
  const later =
    items.length > PAGE && h("a.button", { href: href({ ...route, after: items[PAGE - 1].cursor }) }, "Later events");
  show(parts, context, items.slice(0, PAGE), later);
}

export async function auditPage(element, context) {
  const { route } = context;
  const parts = { list: h("ol.events.panel", { "aria-label": "Events" }), status: h("div.status"), footer: h("div") };
  fill(element, h("header", h("h1", "Audit"), parts.status), filterForm(route), parts.list, parts.footer);
  restoreFocus(element);
  try {
    await (route.from || route.until ? period : live)(parts, context, filterRequest(route));
  } catch (error) {
    fill(parts.status);
    throw error;
  }
}
