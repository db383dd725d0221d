// The messages of proto/sayso/v1/sayso.proto that this package reads, in protobuf's JSON, which leaves out defaults.
import { parseArguments } from "./json.js";
import type { Approval } from "./types.js";

interface Vote {
  subject?: string;
  choice?: string;
  message?: string;
  time?: string;
}

export type WireApproval = Partial<
  Omit<Approval, "preview" | "offer" | "earlierRejection" | "expireTime"> & {
    preview: { before?: string; after?: string };
    context: { agentPath?: string[]; callId?: string };
    votes: Vote[];
    offer: { rule?: string; tools?: string[]; scope?: string[]; maxDuration?: string; maxCalls?: number };
    earlierRejection: Vote;
    expireTime: string;
    changedArgsJson: string;
    resumeState: string;
  }
>;

/** The fields that the answers to a check and to a redemption share, and those of a check. */
export interface Decision {
  verdict?: string;
  reason?: string;
  message?: string;
  decisionId?: string;
  approval?: WireApproval;
  grant?: string;
  retryAfter?: string;
  effects?: string[];
  needsResult?: boolean;
}

export interface Claim {
  claimId?: string;
  conversation?: string;
  approvals?: WireApproval[];
}

export interface AuditEvent {
  conversation?: string;
  tool?: string;
  argsJson?: string;
  argsTruncated?: boolean;
  verdict?: string;
  reason?: string;
  context?: { callId?: string };
}

/** Each RPC's response. */
export interface Responses {
  "GateService/CheckTool": Decision;
  "GateService/RedeemGrant": Decision & { requester?: string; approvers?: string[] };
  "GateService/ReportResult": object;
  "ApprovalService/RecordApproval": {
    outcome?: string;
    reason?: string;
    message?: string;
    approvals?: WireApproval[];
    forwardToAgent?: boolean;
  };
  "ApprovalService/GetApproval": { approval?: WireApproval };
  "ApprovalService/CancelApproval": { approval?: WireApproval };
  "ApprovalService/ListApprovals": { approvals?: WireApproval[]; nextPageToken?: string };
  "ApprovalService/WatchApprovals": { approval?: WireApproval };
  "ApprovalService/ClaimAnswers": Claim;
  "ApprovalService/RenewClaim": object;
  "ApprovalService/FinishClaim": object;
  "AdminService/StreamAudit": { event?: AuditEvent };
}

/** An enum's value without its prefix, in lower case. */
export function word(prefix: string, value: unknown): string {
  return typeof value === "string" && value.startsWith(prefix) ? value.slice(prefix.length).toLowerCase() : "unknown";
}

export function toDuration(milliseconds: number): string {
  return `${(milliseconds / 1000).toFixed(3)}s`;
}

export function fromDuration(duration: string): number {
  return parseFloat(duration) * 1000;
}

export function approvalFrom(wire: WireApproval = {}): Approval {
  const { votes = [], preview, offer, earlierRejection } = wire;
  const rejection = votes.find((vote) => vote.choice === "CHOICE_REJECT");
  return {
    id: wire.id ?? "",
    code: wire.code ?? "",
    state: word("APPROVAL_STATE_", wire.state),
    requester: wire.requester ?? "",
    requesterVerified: wire.requesterVerified ?? false,
    conversation: wire.conversation ?? "",
    tool: wire.tool ?? "",
    level: word("LEVEL_", wire.level),
    reason: wire.reason ?? "",
    reasonDeclared: wire.reasonDeclared ?? false,
    get arguments() {
      return parseArguments(wire.argsJson);
    },
    argsJson: wire.argsJson ?? "",
    maskedArgsJson: wire.maskedArgsJson ?? "",
    abridged: wire.abridged ?? false,
    proposeOnly: wire.proposeOnly ?? false,
    preview: preview && [preview.before ?? "", preview.after ?? ""],
    effects: wire.effects ?? [],
    markNotes: wire.markNotes ?? [],
    labels: wire.labels ?? {},
    agentPath: wire.context?.agentPath ?? [],
    callId: wire.context?.callId ?? "",
    approvers: votes.filter((vote) => vote.choice === "CHOICE_APPROVE").map((vote) => vote.subject ?? ""),
    waitingFor: wire.waitingFor ?? [],
    rejection: rejection && (rejection.message ?? ""),
    earlierRejection: earlierRejection && {
      subject: earlierRejection.subject ?? "",
      message: earlierRejection.message ?? "",
      time: new Date(earlierRejection.time ?? 0),
    },
    expireTime: new Date(wire.expireTime ?? 0),
    offer: offer && {
      rule: offer.rule ?? "",
      tools: offer.tools ?? [],
      scope: offer.scope ?? [],
      maxDurationMs: fromDuration(offer.maxDuration ?? "0s"),
      maxCalls: offer.maxCalls ?? 0,
    },
    stands: wire.stands ?? false,
    resumePrompt: wire.resumePrompt ?? "",
    changedToId: wire.changedToId ?? "",
    get changedArguments() {
      return wire.changedArgsJson ? parseArguments(wire.changedArgsJson) : undefined;
    },
    changedFromId: wire.changedFromId ?? "",
  };
}
