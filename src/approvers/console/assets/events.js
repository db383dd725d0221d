// What an audit event is called, and where it leads.

import { href } from "./route.js";
import { capital, visible, word } from "./text.js";

/** A name and a tone for each kind. */
export const KINDS = {
  CHECKED: ["Checked"],
  APPROVAL_REQUESTED: ["Approval requested", "wait"],
  APPROVAL_GIVEN: ["Approved", "good"],
  APPROVAL_REJECTED: ["Rejected", "bad"],
  APPROVAL_EXPIRED: ["Expired"],
  APPROVAL_CANCELLED: ["Withdrawn"],
  APPROVAL_USED: ["Approval used", "info"],
  DECISION_REFUSED: ["Vote refused", "bad"],
  GRANT_REDEEMED: ["Grant redeemed", "info"],
  GRANT_REFUSED: ["Grant refused", "bad"],
  RESULT_REPORTED: ["Result reported"],
  FREEZE_CREATED: ["Frozen", "info"],
  FREEZE_DELETED: ["Thawed", "info"],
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

const VERDICTS = {
  VERDICT_ALLOW: ["Allowed", "good"],
  VERDICT_DENY: ["Denied", "bad"],
  VERDICT_APPROVAL_REQUIRED: ["Held", "wait"],
  VERDICT_WOULD_ALLOW: ["Would be allowed"],
};

export function describe({ kind, verdict, succeeded }) {
  if (kind === "EVENT_KIND_CHECKED" && VERDICTS[verdict]) return VERDICTS[verdict];
  if (kind === "EVENT_KIND_RESULT_REPORTED") return succeeded ? ["Succeeded", "good"] : ["Failed", "bad"];
  return KINDS[String(kind).replace("EVENT_KIND_", "")] ?? [capital(word(kind))];
}

/** One sentence, with a line for each effect, as on a card. The sidecar ends a long list with "and 3 more". */
export const effectLines = ({ effects = [] }) =>
  effects.map((effect, index) => (index === 0 ? `It would ${effect}` : `and ${effect.replace(/^and /, "")}`));

/** A value is quoted if it could be mistaken for more than one label. */
export const labelLines = ({ labels = {} }) =>
  Object.entries(labels)
    .map(([name, value]) => `${name}=${/^[\w./:@+-]+$/.test(value) ? value : visible(JSON.stringify(value))}`)
    .sort();

/** Nothing for an event that is about no call. */
export function timelineHref({ approval_id: approval, decision_id: decision }) {
  if (approval) return href({ page: "timeline", approval });
  return decision && href({ page: "timeline", decision });
}
