// The agent's side of the API: check, wait, run and report.
import { type Call, expectVerdict } from "./call.js";
import type { Connection } from "./connection.js";
import { type Context, type Permit, sealed } from "./context.js";
import type { Credential } from "./endpoint.js";
import { Denied, isTransient, kindOf, warn } from "./errors.js";
import type { Approval } from "./types.js";
import { Watch } from "./watch.js";
import { approvalFrom, type Decision, type WireApproval } from "./wire.js";

export type FailureTest = (tool: string, result: unknown) => boolean;

export class Gate {
  readonly connection: Connection;
  readonly #isFailure: FailureTest | undefined;

  constructor(connection: Connection, isFailure?: FailureTest) {
    this.connection = connection;
    this.#isFailure = isFailure;
  }

  /** Resolves on ALLOW alone, having spent any approval. */
  async check(call: Call, pausedFor?: string): Promise<Permit> {
    const { decisionId = "", grant = "", needsResult, approval } = await this.#ask(call, pausedFor, "VERDICT_ALLOW");
    if (approval?.id) call.context.resumption?.noteSpent(approval.id);
    const { tool, argsJson, declaration } = call;
    return { tool, argsJson, declaration, decisionId, grant, mustReport: Boolean(grant || needsResult) };
  }

  /** Like `check`, but it spends nothing. It resolves with the approval that a check would spend, if any. */
  async prepare(call: Call, pausedFor?: string, resumeState?: string): Promise<WireApproval | undefined> {
    return (await this.#ask(call, pausedFor, "VERDICT_WOULD_ALLOW", { mode: "MODE_PREPARE", resumeState })).approval;
  }

  async #ask(call: Call, pausedFor: string | undefined, verdict: string, fields?: object): Promise<Decision> {
    const request = Object.assign(call.request(pausedFor), fields);
    if (call.declaration?.preview) request.preview = await call.preview();
    try {
      const decision = await this.connection.call("GateService/CheckTool", request);
      expectVerdict(verdict, decision);
      return decision;
    } catch (error) {
      // The call is no longer the one that paused, so it is asked about afresh.
      if (pausedFor && error instanceof Denied && error.reason === "approval_mismatch") {
        return this.#ask(call, undefined, verdict, fields);
      }
      call.context.resumption?.noteError(error);
      throw error;
    }
  }

  /** Runs the tool's own code, and reports how it ended. */
  async run<Result>(
    context: Context,
    permit: Permit,
    tool: () => Result,
    credential?: Credential,
  ): Promise<Awaited<Result>> {
    let result: Awaited<Result>;
    try {
      result = await sealed(context, permit, tool);
    } catch (error) {
      await this.#report(permit, kindOf(error), credential);
      throw error;
    }
    if (permit.mustReport) await this.#report(permit, this.#failureIn(result, permit), credential);
    return result;
  }

  /** Like `run`, for a tool that yields its progress and then its result. */
  async *stream<Item>(context: Context, permit: Permit, tool: () => AsyncIterable<Item>): AsyncGenerator<Item> {
    let failure: string | undefined = "abandoned";
    let items: AsyncIterator<Item> | undefined;
    try {
      const started = (items = sealed(context, permit, () => tool()[Symbol.asyncIterator]()));
      let last: Item | undefined;
      for (let step; !(step = await sealed(context, permit, () => started.next())).done;) yield (last = step.value);
      failure = this.#failureIn(last, permit);
    } catch (error) {
      failure = kindOf(error);
      throw error;
    } finally {
      await sealed(context, permit, () => items?.return?.());
      await this.#report(permit, failure);
    }
  }

  #failureIn(result: unknown, { tool }: Permit): string | undefined {
    const { status, error, isError } = Object(result) as Record<string, unknown>;
    const saysItFailed =
      (typeof status === "string" && status.toLowerCase() === "error") || [error, isError].some(Boolean);
    return saysItFailed || this.#isFailure?.(tool, result) ? "returned an error" : undefined;
  }

  async #report(permit: Permit, failure: string | undefined, credential?: Credential): Promise<void> {
    if (!permit.mustReport) return;
    permit.mustReport = false;
    const result = { decisionId: permit.decisionId, succeeded: failure === undefined, summary: failure };
    try {
      await this.connection.call("GateService/ReportResult", result, credential);
    } catch (error) {
      // A rule is waiting to mark this read, so its result is withheld. A write has happened, and the caller must know.
      if (!permit.grant && result.succeeded) throw error;
      warn(`the result of \`${permit.tool}\` (${permit.decisionId}) was not recorded`, error);
    }
  }

  /** Oldest first. With no states, the open ones. */
  async approvals(conversation: string | undefined, states: string[] = []): Promise<WireApproval[]> {
    const found: WireApproval[] = [];
    let pageToken: string | undefined;
    do {
      const page = await this.connection.call("ApprovalService/ListApprovals", {
        filter: { conversation },
        states,
        pageToken,
      });
      found.push(...(page.approvals ?? []));
      pageToken = page.nextPageToken;
    } while (pageToken);
    return found;
  }

  async get(approvalId: string): Promise<Approval> {
    return approvalFrom((await this.connection.call("ApprovalService/GetApproval", { approvalId })).approval);
  }

  /** Resolves with the approval once it is no longer pending, or as it is when the time is up. */
  async wait(approvalId: string, waitMs: number): Promise<Approval> {
    const deadline = performance.now() + waitMs;
    const inTime = (): boolean => performance.now() < deadline;
    const watch = new Watch(this.connection, { approvalId });
    try {
      for (;;) {
        try {
          const approval = await this.get(approvalId);
          if (approval.state !== "pending" || !inTime()) return approval;
        } catch (error) {
          if (!isTransient(error) || !inTime()) throw error;
        }
        await watch.next(deadline - performance.now());
      }
    } finally {
      watch.close();
    }
  }
}
