// The audit's filters: their form, their place in the address, and the request that they make.

import { field, form, h, input, select } from "./dom.js";
import { KINDS, VERDICTS } from "./events.js";
import { rememberFocus } from "./refocus.js";
import { go, href } from "./route.js";
import { capital, word } from "./text.js";

const NAMES = ["tool", "requester", "conversation", "agent"];
const REASONS = `READ_ONLY APPROVED UNATTENDED STANDING_APPROVAL AWAITING_APPROVAL FROZEN UNKNOWN_TOOL UNKNOWN_REQUESTER
  INVALID_TOKEN ROLE_TOO_LOW AUTONOMY_TOO_LOW RULE_DENIED RULE_ERROR PROPOSE_ONLY RATE_LIMITED TOO_MANY_PENDING
  STORE_UNAVAILABLE APPROVAL_NOT_FOUND APPROVAL_MISMATCH APPROVAL_REJECTED APPROVAL_EXPIRED APPROVAL_USED
  APPROVAL_CANCELLED APPROVAL_CHANGED NOT_REQUESTER SELF_APPROVAL NOTHING_PENDING AMBIGUOUS_REPLY NOT_SHOWN NOT_NAMED
  NOT_OFFERED GRANT_INVALID GRANT_MISMATCH GRANT_EXPIRED GRANT_USED GRANT_REVOKED`.split(/\s+/);

const labelled = (table) => Object.entries(table).map(([value, [label]]) => [value, label]);
const CHOICES = {
  kind: labelled(KINDS),
  verdict: labelled(VERDICTS),
  reason: REASONS.map((reason) => [reason, capital(word(`REASON_${reason}`))]),
};

/** A time in the address means the same to everyone, so one that names no zone is UTC. */
const readTime = (text) => new Date(/T[\d:.]+$/.test(text) ? `${text}Z` : text);

/** A field holds a time on the reader's own clock. */
function toField(text) {
  const time = readTime(text);
  return new Date(time - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16);
}

const fromField = (value) => value && new Date(value).toISOString().replace(":00.000Z", "Z");

function apply({ from, until, ...fields }) {
  rememberFocus();
  go({ page: "audit", ...fields, from: fromField(from), until: fromField(until) });
}

export function filterForm(route) {
  const text = (label, name, more) => field(label, input(name, { value: route[name], ...more }));
  const choice = (name) => field(capital(name), select(name, [["", "Any"], ...CHOICES[name]], route[name]));
  const time = (label, name) =>
    text(label, name, { type: "datetime-local", max: "9999-12-31T23:59", value: route[name] && toField(route[name]) });
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isFiltered = Object.keys(route).some((name) => name !== "page");
  return form(
    "form.filters",
    apply,
    h(
      "div.fields",
      text("In the arguments", "search", { type: "search" }),
      text("Who acted", "actor"),
      choice("kind"),
      time(`From (${zone})`, "from"),
      time(`Until (${zone})`, "until"),
    ),
    h(
      "details",
      { open: ["verdict", "reason", ...NAMES].some((name) => Boolean(route[name])) },
      h("summary", "More filters"),
      h(
        "div.fields",
        choice("verdict"),
        choice("reason"),
        NAMES.map((name) => text(capital(name), name)),
      ),
    ),
    h(
      "div.apply",
      h("button", "Filter"),
      isFiltered && h("a", { href: href({ page: "audit" }) }, "Clear"),
      route.search && h("span.aside", "Letter case is ignored. Text that was redacted or cut is not searched."),
    ),
  );
}

/** The filters of a StreamAudit request. It throws if the address holds one that means nothing. */
export function filterRequest(route) {
  function time(name) {
    const time = readTime(route[name]).toJSON();
    if (route[name] && !time) throw new Error(`“${name}” in the address is not a time`);
    return route[name] && time;
  }
  function choice(name, prefix) {
    if (!route[name]) return undefined;
    if (CHOICES[name].some(([value]) => value === route[name])) return [prefix + route[name]];
    throw new Error(`the address names an unknown ${name}`);
  }
  return {
    ...Object.fromEntries(["search", "actor", ...NAMES].map((name) => [name, route[name]])),
    since: time("from") || undefined,
    until: time("until") || undefined,
    kinds: choice("kind", "EVENT_KIND_"),
    verdicts: choice("verdict", "VERDICT_"),
    reasons: choice("reason", "REASON_"),
  };
}
