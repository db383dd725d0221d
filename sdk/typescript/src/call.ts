// One tool call: the request that asks about it, and what the answer means.
import { type Context, currentContext, type Identity, identityIn, sealed } from "./context.js";
import type { Declaration } from "./declaration.js";
import { ApprovalRequired, CallChanged, Denied, SidecarError } from "./errors.js";
import { snapshot } from "./json.js";
import type { Arguments } from "./types.js";
import { approvalFrom, type Decision, fromDuration, word } from "./wire.js";

/** Fixes the arguments and the identity as they are now. Run the tool on `arguments`. */
export class Call {
  readonly tool: string;
  readonly declaration: Declaration | undefined;
  readonly arguments: Arguments;
  readonly argsJson: string;
  readonly context: Context;
  readonly identity: Identity;
  /** The framework's id for the call. */
  readonly id: string | undefined;

  constructor(
    tool: string,
    declaration: Declaration | undefined,
    args: unknown,
    context = currentContext(),
    id?: string,
  ) {
    this.tool = tool;
    this.declaration = declaration;
    this.context = context;
    this.identity = identityIn(context);
    ({ values: this.arguments, json: this.argsJson } = snapshot(args));
    this.id = id;
  }

  /** A CheckToolRequest, but for its mode and preview. */
  request(pausedFor: string | undefined): Record<string, unknown> {
    const { identity, declaration } = this;
    const { resumption, agentPath } = this.context;
    const approvalId = pausedFor ?? resumption?.answerTo(this.tool, this.argsJson);
    // Unless the handler has named someone, a resumed call acts for its approval's requester, under its labels.
    const restored = approvalId !== undefined && identity === resumption?.identity;
    return {
      tool: this.tool,
      argsJson: this.argsJson,
      subject: restored ? undefined : identity.subject,
      token: identity.token,
      conversation: identity.conversation,
      labels: (restored && resumption.labelsOf(approvalId)) || identity.labels,
      declared: declaration && metadata(declaration),
      approvalId,
      context: agentPath || this.id ? { agentPath, callId: this.id } : undefined,
    };
  }

  async preview(): Promise<{ before: string; after: string }> {
    const permit = { tool: this.tool, argsJson: this.argsJson, decisionId: "", grant: "", mustReport: false };
    const args = snapshot(this.arguments).values;
    const shown: unknown = await sealed(this.context, permit, () => this.declaration?.preview?.(args));
    const [before, after] = Array.isArray(shown) ? (shown as unknown[]) : [];
    if (typeof before !== "string" || typeof after !== "string") {
      throw new TypeError(`the preview of \`${this.tool}\` must return two strings: before and after`);
    }
    return { before, after };
  }
}

function metadata({
  level,
  reason,
  role,
  shell,
  argv,
  program,
  sql,
  dialect,
  reads,
  writes,
  urls,
}: Declaration): object {
  const readsContent = shell || argv || sql || reads?.length || writes?.length || urls?.length;
  return {
    level: `LEVEL_${level.toUpperCase()}`,
    reason: reason || undefined,
    requiredRole: role && `ROLE_${role.toUpperCase()}`,
    content: readsContent ? { shell, argv, program, sql, dialect, reads, writes, urls } : undefined,
  };
}

/** Throws unless the decision has that very verdict. */
export function expectVerdict(verdict: string, decision: Decision): void {
  if (decision.verdict === verdict) return;
  const { message = "", effects, retryAfter } = decision;
  const approval = decision.approval && approvalFrom(decision.approval);
  if (decision.verdict === "VERDICT_APPROVAL_REQUIRED" && approval) throw new ApprovalRequired(message, approval);
  if (decision.verdict !== "VERDICT_DENY") {
    throw new SidecarError(
      `the sidecar gave the unexpected verdict ${String(decision.verdict)}, so nothing was run`,
      "unknown",
    );
  }
  const reason = word("REASON_", decision.reason);
  const Denial = reason === "approval_changed" && approval?.changedArguments ? CallChanged : Denied;
  throw new Denial(message, reason, {
    approval,
    effects,
    retryAfterMs: retryAfter ? fromDuration(retryAfter) : undefined,
  });
}
