// The chart of decisions, and what people's answers say about each tool.

import { call, stream } from "./api.js";
import { chart } from "./chart.js";
import { empty, fill, h, section, table } from "./dom.js";
import { textListing } from "./listing.js";
import { href } from "./route.js";
import { number } from "./text.js";
import { duration } from "./time.js";

const PERIODS = new Map([
  ["1h", 3600],
  ["24h", 86400],
  ["7d", 7 * 86400],
  ["30d", 30 * 86400],
  ["90d", 90 * 86400],
]);

function toolsTable(tools) {
  const time = (seconds) => (seconds === null ? "–" : duration(seconds));
  const row = (tool) => [
    h("code", tool.tool),
    ...[tool.held, tool.approved, tool.rejected, tool.expired, tool.failed, tool.hasty].map(number),
    ...[tool.median_seconds, tool.p90_seconds].map(time),
  ];
  const headings = [
    "Tool",
    "Held",
    "Approved",
    "Rejected",
    "Expired",
    "Failed",
    "Too fast",
    "Median answer",
    "90% within",
  ];
  return h("div.figures", table("Answers by tool", headings, tools.map(row)));
}

function earnedTool({ tool, approved, out_of: total, lower_bound: bound, rule }) {
  const rate = `${(Math.floor(bound * 1000) / 10).toFixed(1)}%`;
  const evidence = `: ${number(approved)} of ${number(total)} approved, a rate of at least ${rate} with 95% confidence.`;
  return h("div.earned", h("p", h("code", tool), evidence), textListing(`Rule for ${tool}`, rule));
}

function hastyTable(hasty) {
  const row = ({ approval_id: approval, tool, voter, seconds }) => [
    h("a", { href: href({ page: "timeline", approval }) }, tool),
    voter,
    seconds < 0.1 ? "under 0.1s" : duration(seconds),
  ];
  return table("Approved too fast", ["Call", "Approved by", "After"], hasty.map(row));
}

function findings({ tools, earned, hasty }) {
  if (!tools.length) return empty("No call was held in this period");
  const none = h("p.more", "No confirm tool has enough considered approvals yet.");
  return [
    section("Answers by tool", null, toolsTable(tools)),
    section(
      "Could run unattended",
      earned.length > 0 && "Paste under rules",
      earned.length ? earned.map(earnedTool) : none,
    ),
    hasty.length > 0 && section("Approved too fast to have been read", "Newest first", hastyTable(hasty)),
  ];
}

export async function reportPage(element, { admin, route, signal }) {
  const chosen = PERIODS.has(route.period) ? route.period : "24h";
  const period = { seconds: PERIODS.get(chosen) };
  const choice = (name) =>
    h("a", { href: href({ page: "report", period: name }), "aria-current": name === chosen && "true" }, name);
  const [charts, progress] = [h("div.charts"), h("span", { role: "status" }, "Counting…")];
  const report = h("div.stack", empty("Reading the audit…"));
  fill(
    element,
    h("header", h("h1", "Report"), h("nav.periods", { "aria-label": "Period" }, [...PERIODS.keys()].map(choice))),
    section("Decisions", progress, charts),
    report,
  );
  async function drawChart() {
    for await (const lines of stream(admin, "decisions", period, signal)) {
      fill(charts, chart(lines.at(-1)));
      if (lines.at(-1).done) fill(progress, "Each on its own scale");
    }
  }
  await Promise.all([
    drawChart(),
    call(admin, "report", period, signal).then((found) => fill(report, findings(found))),
  ]);
}
