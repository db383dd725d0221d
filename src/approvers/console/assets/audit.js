// The audit: its newest events as they happen, or a page of older ones. It never holds more than a page.

import { follow, stream } from "./api.js";
import { chip, empty, field, fill, form, h, input, problem, select } from "./dom.js";
import { KINDS, describe, effectLines, labelLines, timelineHref } from "./events.js";
import { go, href } from "./route.js";
import { capital, cut, word } from "./text.js";
import { moment } from "./time.js";

const PAGE = 200;
const DRAW_EVERY_MS = 250;
const TEXT_FILTERS = ["tool", "requester", "conversation", "agent"];

function row(event) {
  const cause = event.verdict === "VERDICT_DENY" && `${word(event.reason)}${event.rule ? ` (${event.rule})` : ""}`;
  const effects = cut(effectLines(event).join(", "), 120);
  const subject = event.args_json || event.message || event.freeze?.note;
  const detail = [cause, effects, subject, labelLines(event).join(" ")].filter(Boolean).join(" · ");
  const link = timelineHref(event);
  return h(
    "li",
    h(
      link ? "a.event" : "div.event",
      { href: link },
      moment(event.time),
      h("span.what", chip(...describe(event))),
      h("strong", cut(event.tool ?? "", 100)),
      h("span.actor", cut(event.actor || event.requester || "", 100)),
      h("code", cut(detail, 200)),
    ),
  );
}

function filters(route) {
  const kinds = Object.entries(KINDS).map(([kind, [name]]) => [kind, name]);
  return form(
    "form.filters",
    (fields) => go({ page: "audit", ...fields }),
    field("Kind", select("kind", [["", "Any"], ...kinds], route.kind)),
    TEXT_FILTERS.map((name) => field(capital(name), input(name, { value: route[name] }))),
    field("From", input("from", { type: "datetime-local", value: route.from })),
    h("button", "Filter"),
  );
}

const nothing = () => empty("No events match", "Names must match exactly.");

function live({ list, status, footer }, { admin, signal }, filter) {
  let [rows, isStale, isPaused, state] = [[], false, false, "searching"];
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
    fill(list, rows.map((item) => (item.row ??= row(item.event))).reverse());
    const more = rows.length === PAGE && h("p.more", `The newest ${PAGE}. Filter, or set “From”, to see older ones.`);
    fill(footer, rows.length ? more : nothing());
  }
  const timer = setInterval(draw, DRAW_EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  draw();

  return follow(admin, "StreamAudit", {
    signal,
    request: () => ({ ...filter, last: PAGE, follow: true }),
    onState(next, error) {
      state = next;
      if (next === "live") [rows, isStale] = [[], true];
      if (error) fill(footer, problem(error));
    },
    onLines: (lines) => ([rows, isStale] = [rows.concat(lines).slice(-PAGE), true]),
  });
}

async function older({ list, status, footer }, { admin, route, signal }, filter) {
  fill(status, h("span.state", "Searching"));
  const request = { ...filter, since: new Date(route.from).toISOString(), after_cursor: route.after };
  let items = [];
  for await (const lines of stream(admin, "StreamAudit", request, signal)) {
    items = items.concat(lines);
    if (items.length > PAGE) break;
  }
  fill(status, h("span.state", "Oldest first"));
  fill(
    list,
    items.slice(0, PAGE).map(({ event }) => row(event)),
  );
  const later =
    items.length > PAGE && h("a.button", { href: href({ ...route, after: items[PAGE - 1].cursor }) }, "Later events");
  fill(footer, items.length ? later : nothing());
}

export async function auditPage(element, context) {
  const { route } = context;
  const parts = { list: h("ol.events.panel", { "aria-label": "Events" }), status: h("div.status"), footer: h("div") };
  fill(element, h("header", h("h1", "Audit"), parts.status), filters(route), parts.list, parts.footer);
  const filter = Object.fromEntries(TEXT_FILTERS.map((name) => [name, route[name]]));
  if (route.kind) filter.kinds = [`EVENT_KIND_${route.kind}`];
  await (route.from ? older : live)(parts, context, filter);
}
