// The chart of decisions, and what people's answers say about each tool.

import { call, stream } from "./api.js";
import { chart } from "./chart.js";
import { empty, field, fill, h, note, problem, section, select, table } from "./dom.js";
import { textListing } from "./listing.js";
import { rememberFocus, restoreFocus } from "./refocus.js";
import { go, href } from "./route.js";
import { capital, count, number } from "./text.js";
import { duration } from "./time.js";

const PERIODS = new Map([
  ["1h", 3600],
  ["24h", 86400],
  ["7d", 7 * 86400],
  ["30d", 30 * 86400],
  ["90d", 90 * 86400],
  ["all", undefined],
]);
const COUNTS = {
  held: "Held",
  approved: "Approved",
  rejected: "Rejected",
  changed: "Changed",
  expired: "Expired",
  covered: "Covered",
  failed: "Failed",
  hasty: "Too fast",
};
const KEY = "Covered calls ran under a standing approval, with nobody asked. Failed ones had been approved.";

function toolsTable(tools) {
  const time = (seconds) => (seconds === null ? "–" : duration(seconds));
  const row = (tool) => [
    h("code", tool.tool),
    ...Object.keys(COUNTS).map((name) => number(tool[name])),
    ...[tool.median_seconds, tool.p90_seconds].map(time),
  ];
  const headings = ["Tool", ...Object.values(COUNTS), "Median answer", "90% within"];
  return h("div.figures", table("Answers by tool", headings, tools.map(row)), h("p.more", KEY));
}

const suggestion = (tool, evidence, rule) =>
  h("div.suggestion", h("p", h("code", tool), ": ", evidence), textListing(`Rule for ${tool}`, rule));

function rememberedTool({ tool, saved, out_of: total, unwanted, rule }) {
  const saving = `${number(saved)} of ${count(total, "question")}`;
  const evidence = [
    `had each approval been allowed to stand, it would have saved ${saving}.`,
    unwanted > 0 && h("strong", ` It would also have run ${number(unwanted)} that people rejected or changed.`),
  ];
  return suggestion(tool, evidence, rule);
}

function earnedTool({ tool, approved, out_of: total, lower_bound: bound, rule }) {
  const rate = `${(Math.floor(bound * 1000) / 10).toFixed(1)}%`;
  const evidence = `${number(approved)} of ${number(total)} approved, a rate of at least ${rate} with 95% confidence.`;
  return suggestion(tool, evidence, rule);
}

function hastyTable(hasty) {
  const row = ({ approval_id: approval, tool, voter, seconds }) => [
    h("a", { href: href({ page: "timeline", approval }) }, tool),
    voter,
    seconds < 0.1 ? "under 0.1s" : duration(seconds),
  ];
  return table("Approved too fast", ["Call", "Approved by", "After"], hasty.map(row));
}

function rules(title, suggestions, none) {
  const any = suggestions.length > 0;
  return section(title, any && "Paste under rules", any ? suggestions : h("p.more", none));
}

function findings({ tools, earned, remember, hasty, not_replayed: notReplayed }) {
  if (!tools.length) return empty("No call was held in this period");
  return [
    section("Answers by tool", null, toolsTable(tools)),
    notReplayed > 0 &&
      note(
        "info",
        `No rule rests on ${count(notReplayed, "held call")} that could not be replayed. `,
        "That takes the whole arguments, and a sidecar of the same agent.",
      ),
    rules("Approvals that could stand", remember.map(rememberedTool), "No new rule would have saved five questions."),
    rules(
      "Could run unattended",
      earned.map(earnedTool),
      "No tool has enough considered approvals of calls that such a rule would let run.",
    ),
    hasty.length > 0 && section("Approved too fast to have been read", "Newest first", hastyTable(hasty)),
  ];
}

function periodChoice(chosen, agent) {
  const choice = (period) => {
    const attributes = { href: href({ page: "report", agent, period }), "aria-current": period === chosen && "true" };
    return h("a", { ...attributes, click: rememberFocus }, capital(period));
  };
  return h("nav.periods", { "aria-label": "Period" }, [...PERIODS.keys()].map(choice));
}

function agentChoice(agents, chosen, period) {
  const names = [...new Set([...agents, chosen])];
  if (names.length === 1) return h("span.aside", "Agent ", h("code", chosen));
  const options = names.map((name) => [name, name]);
  const control = select("agent", options, chosen);
  control.addEventListener("change", () => {
    rememberFocus();
    go({ page: "report", agent: control.value, period });
  });
  return field("Agent", control);
}

export async function reportPage(element, { admin, route, signal }) {
  const header = h("header", h("h1", "Report"));
  fill(element, header);
  const status = await call(admin, "GetStatus", {}, signal);
  const agent = route.agent || status.agent;
  const period = PERIODS.has(route.period) ? route.period : "all";
  const range = { agent, seconds: PERIODS.get(period) };
  const [charts, progress] = [h("div.charts"), h("span", { role: "status" }, "Counting…")];
  const report = h("div.stack", empty("Reading the audit…"));
  header.append(agentChoice(status.agents ?? [], agent, period), periodChoice(period, agent));
  element.append(section("Decisions", progress, charts), report);
  restoreFocus(element);

  async function drawChart() {
    for await (const lines of stream(admin, "decisions", range, signal)) fill(charts, chart(lines.at(-1)));
    fill(progress, "Each on its own scale");
  }
  await Promise.all([
    drawChart().catch(() => fill(progress, "The count could not be finished")),
    call(admin, "report", range, signal)
      .then(findings, problem)
      .then((found) => fill(report, found)),
  ]);
}
