// What an audit event is called, and where it leads.

import { href } from "./route.js";
import { capital, count, visible, word } from "./text.js";

/** A name and a tone for each kind. */
export const KINDS = {
  CHECKED: ["Checked"],
  APPROVAL_REQUESTED: ["Approval requested", "wait"],
  APPROVAL_GIVEN: ["Approved", "good"],
  APPROVAL_REJECTED: ["Rejected", "bad"],
  APPROVAL_CHANGED: ["Changed", "info"],
  APPROVAL_REMINDED: ["Reminded", "wait"],
  APPROVAL_EXPIRED: ["Expired"],
  APPROVAL_CANCELLED: ["Withdrawn"],
  APPROVAL_USED: ["Approval used", "info"],
  STANDING_APPROVAL_CREATED: ["Allowed to stand", "good"],
  STANDING_APPROVAL_ENDED: ["No longer stands"],
  DECISION_REFUSED: ["Vote refused", "bad"],
  GRANT_REDEEMED: ["Grant redeemed", "info"],
  GRANT_REFUSED: ["Grant refused", "bad"],
  RESULT_REPORTED: ["Result reported"],
  FREEZE_CREATED: ["Frozen", "info"],
  FREEZE_DELETED: ["Thawed", "info"],
  MARK_CLEARED: ["Mark cleared", "info"],
  POLICY_LOADED: ["Policy loaded"],
  POLICY_REFUSED: ["Policy refused", "bad"],
  ACCESS_REFUSED: ["Access refused", "bad"],
  ANSWERS_CLAIMED: ["Answers claimed"],
  CLAIM_FINISHED: ["Claim finished"],
  CONSOLE_LINK_CREATED: ["Link made"],
  CONSOLE_SESSION_OPENED: ["Signed in"],
  CONSOLE_SESSION_CLOSED: ["Signed out"],
  CHECKPOINT: ["Checkpoint"],
};

export const VERDICTS = {
  ALLOW: ["Allowed", "good"],
  DENY: ["Denied", "bad"],
  APPROVAL_REQUIRED: ["Held", "wait"],
  WOULD_ALLOW: ["Would be allowed"],
};

/** What a freeze stops, by its lowest level. */
export const STOPS = {
  LEVEL_CONFIRM: "Every write",
  LEVEL_DESTRUCTIVE: "Destructive calls",
  LEVEL_READ: "Every call, reads too",
};

const VOTES = ["APPROVAL_GIVEN", "APPROVAL_REJECTED", "APPROVAL_CHANGED", "DECISION_REFUSED"];

export const isVote = ({ kind, approval_id: id }) => Boolean(id) && VOTES.some((vote) => kind === `EVENT_KIND_${vote}`);

export function describe({ kind, verdict, succeeded }) {
  const answer = VERDICTS[verdict?.replace("VERDICT_", "")];
  if (kind === "EVENT_KIND_CHECKED" && answer) return answer;
  if (kind === "EVENT_KIND_RESULT_REPORTED") return succeeded ? ["Succeeded", "good"] : ["Failed", "bad"];
  return KINDS[String(kind).replace("EVENT_KIND_", "")] ?? [capital(word(kind))];
}

function marks({ marks_set: set, marks_cleared: cleared }) {
  return [cleared && `Cleared ${cleared.join(", ")}`, set && `Marked ${set.join(", ")}`].filter(Boolean).join(". ");
}

/** What an event says of a freeze, a standing approval, a policy or marks. */
export function particulars(event) {
  const { kind, freeze, standing_approval: standing, policy_version: version } = event;
  if (freeze) {
    const limits = ["tool", "requester", "agent"].filter((name) => freeze[name]);
    return [STOPS[freeze.from_level], ...limits.map((name) => `${name} ${freeze[name]}`)].join(", ");
  }
  if (standing) {
    const scope = `Scope ${(standing.scope ?? []).map((phrase) => JSON.stringify(phrase)).join(", ")}`;
    const hasEnded = kind === "EVENT_KIND_STANDING_APPROVAL_ENDED";
    return hasEnded ? `${scope}, used ${count(standing.uses ?? 0, "time")}` : scope;
  }
  return kind === "EVENT_KIND_POLICY_LOADED" ? `version ${version}` : marks(event);
}

/** One sentence, with a line for each effect, as on a card. The sidecar ends a long list with "and 3 more". */
export const effectLines = ({ effects = [] }) =>
  effects.map((effect, index) => (index === 0 ? `It would ${effect}` : `and ${effect.replace(/^and /, "")}`));

/** A value is quoted if it could be mistaken for more than one label. */
export const labelLines = ({ labels = {} }) =>
  Object.entries(labels)
    .map(([name, value]) => `${name}=${/^[\w./:@+-]+$/.test(value) ? value : visible(JSON.stringify(value))}`)
    .sort();

/** Nothing for an event that is about no call. A standing approval's timeline is that of another call, the first. */
export function timelineHref({ approval_id: approval, decision_id: decision, standing_approval_ids: standing }) {
  if (approval && !standing) return href({ page: "timeline", approval });
  return decision && href({ page: "timeline", decision });
}
