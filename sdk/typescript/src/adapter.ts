// What the frameworks' adapters share.
import { Call } from "./call.js";
import { Client, gateOf } from "./client.js";
import { currentContext, identityIn, type Permit } from "./context.js";
import type { Declaration } from "./declaration.js";
import { ApprovalRequired, Denied, isObstacle, SaysoError } from "./errors.js";
import type { Gate } from "./gate.js";
import type { Approval, NotRun } from "./types.js";
import { approvalFrom } from "./wire.js";

export interface AdapterOptions {
  /** By default, one that is made from the `SAYSO_*` variables. */
  client?: Client;
  /** Tools that cannot be checked, and may run with no policy, freeze or audit. */
  unchecked?: readonly string[];
}

/** A tool call as a framework presents it. */
export interface ToolCall {
  tool: string;
  declaration: Declaration | undefined;
  /** As the tool will get them: validated, and with defaults. A rule must not see "true" where the tool sees true. */
  args: unknown;
  id: string | undefined;
  /** The tool runs an agent whose pauses the framework passes on to this run. */
  relaysPauses?: boolean;
  /** The approval that it paused for, if the framework has kept that. */
  pausedFor?: string | undefined;
}

export const AT_THE_PROVIDER = "runs at the model's provider";
export const NOT_RUN_HERE = "has no `execute`, so other code runs it";

let defaultClient: Client | undefined;

export function gateFor({ client }: AdapterOptions): Gate {
  return gateOf(client ?? (defaultClient ??= new Client()));
}

/** Checks the calls of one agent. */
export class Checker {
  readonly gate: Gate;
  readonly #agent: string | undefined;
  readonly #unchecked: readonly string[];

  constructor(agent: string | undefined, options: AdapterOptions) {
    this.gate = gateFor(options);
    this.#agent = agent;
    this.#unchecked = [...(options.unchecked ?? [])];
  }

  /** The error is no `SaysoError`, since those go to the model and this one is for the host. */
  requireAccepted(name: string, why: string): void {
    if (this.#unchecked.includes(name)) return;
    throw new TypeError(
      `Sayso cannot check the tool \`${name}\`, which ${why}. ` +
        `To run it with no policy, freeze or audit, pass { unchecked: ${JSON.stringify([...this.#unchecked, name])} } to guard`,
    );
  }

  /**
   * For a framework's approval step. It raises any approval, and spends none. Where Sayso neither holds nor has
   * approved the call, the answer is left to the tool's own setting.
   */
  async needsPause(toolCall: ToolCall): Promise<boolean | undefined> {
    if (!canPause()) return undefined;
    try {
      const call = this.#call(toolCall);
      try {
        return (await this.gate.prepare(call, pausedFor(call, toolCall))) ? false : undefined;
      } catch (error) {
        if (!(error instanceof ApprovalRequired)) throw error;
        await this.#attach(call, error.approval);
        return true;
      }
    } catch (error) {
      if (spoilsResume(toolCall.id, error)) throw error;
      // This step cannot deny. The check that follows it meets the same error, and tells the model.
      return undefined;
    }
  }

  /** A paused run has no room for an approval's id, so the approval keeps the ids of any calls that did not raise it. */
  async #attach(call: Call, approval: Approval): Promise<void> {
    if (call.id === undefined || raised(approval, call.id)) return;
    const { approval: stored } = await this.gate.connection.call("ApprovalService/GetApproval", {
      approvalId: approval.id,
    });
    const ids = new Set([...attachedIds(stored?.resumeState), encodeURIComponent(call.id)]);
    await this.gate
      .prepare(call, approval.id, Buffer.from([...ids].join(" ")).toString("base64"))
      .catch((error: unknown) => {
        if (!(error instanceof ApprovalRequired)) throw error;
      });
  }

  /** Runs `tool` on the checked copy of the arguments, or rejects with a `SaysoError`. */
  async run<Result>(toolCall: ToolCall, tool: (args: unknown) => Result): Promise<Awaited<Result>> {
    const { call, permit } = await this.check(toolCall);
    return this.gate.run(call.context, permit, () => tool(call.arguments));
  }

  async check(toolCall: ToolCall): Promise<{ call: Call; permit: Permit }> {
    const call = this.#call(toolCall);
    const permit = await this.gate.check(call, pausedFor(call, toolCall)).catch((error: unknown) => {
      if (!isObstacle(error)) call.context.pausedFor?.delete(call.id ?? "");
      throw error;
    });
    // Some providers use a call's id again in a later step.
    call.context.pausedFor?.delete(call.id ?? "");
    return { call, permit: { ...permit, coversGuard: true, relaysPauses: toolCall.relaysPauses && canPause() } };
  }

  #call({ tool, declaration, args, id }: ToolCall): Call {
    const context = currentContext();
    const agentPath = this.#agent ? [...(context.agentPath ?? []), this.#agent] : context.agentPath;
    return new Call(tool, declaration, args, { ...context, agentPath }, id);
  }
}

function pausedFor(call: Call, toolCall: ToolCall): string | undefined {
  return toolCall.pausedFor ?? call.context.pausedFor?.get(call.id ?? "");
}

function raised(approval: Approval, callId: string): boolean {
  // A changed call's approval has the id of the call that it replaced.
  return approval.callId === callId && !approval.changedFromId;
}

function attachedIds(resumeState = ""): string[] {
  return Buffer.from(resumeState, "base64").toString().split(" ").filter(Boolean);
}

const STATES = ["PENDING", "APPROVED", "REJECTED", "EXPIRED", "USED", "CANCELLED"].map(
  (state) => `APPROVAL_STATE_${state}`,
);

/** The approval that each of a paused run's calls waits for, if any. Each call's next check is tied to it. */
export async function approvalsOf(callIds: string[], options: AdapterOptions): Promise<Map<string, Approval>> {
  const context = currentContext();
  const stored = await gateFor(options).approvals(identityIn(context).conversation, STATES);
  const found = new Map<string, Approval>();
  for (const id of callIds) {
    const wire = stored.findLast(
      (each) => raised(approvalFrom(each), id) || attachedIds(each.resumeState).includes(encodeURIComponent(id)),
    );
    if (!wire?.id) continue;
    found.set(id, approvalFrom(wire));
    context.pausedFor?.set(id, wire.id);
  }
  return found;
}

/** Telling the model of this error would use up the call's pause, so the run should fail and be resumed again. */
export function spoilsResume(callId: string | undefined, error: unknown): error is SaysoError {
  return isObstacle(error) && currentContext().pausedFor?.has(callId ?? "") === true;
}

/** Nobody would resume an agent that a tool runs by itself, so its held calls are told to its model instead. */
export function canPause(): boolean {
  const { permit } = currentContext();
  return !permit || permit.relaysPauses === true;
}

/** The tool's result for a `SaysoError`. Any other error is thrown again. */
export function notRun(error: unknown): NotRun {
  if (!(error instanceof SaysoError)) throw error;
  if (error instanceof ApprovalRequired)
    return { status: "held", approval_id: error.approval.id, error: error.message };
  if (!(error instanceof Denied)) return { status: "error", error: error.message };
  return {
    status: "denied",
    reason: error.reason,
    ...(error.approval && { approval_id: error.approval.id }),
    error: error.message,
  };
}

/** By its shape, since it may have been stored and read back. */
export function isNotRun(result: unknown): result is NotRun {
  const { status, error, ...rest } = Object(result) as Record<string, unknown>;
  const known = Object.keys(rest).every((key) => key === "reason" || key === "approval_id");
  return (status === "held" || status === "denied" || status === "error") && typeof error === "string" && known;
}

/** A copy that keeps the prototype and the hidden properties. The original may serve other agents too. */
export function copyWith<Thing extends object>(thing: Thing, changes: Partial<Thing>): Thing {
  const properties = { ...Object.getOwnPropertyDescriptors(thing), ...Object.getOwnPropertyDescriptors(changes) };
  return Object.create(Object.getPrototypeOf(thing) as object | null, properties) as Thing;
}

/** A method that a framework has dropped is never called, so an adapter without it must not load. */
export function requireMethods(owner: { name: string; prototype: object }, ...names: string[]): void {
  const missing = names.find((name) => typeof Reflect.get(owner.prototype, name) !== "function");
  if (!missing) return;
  throw new TypeError(
    `Sayso cannot guard this version of the framework: ${owner.name} has no \`${missing}\`. ` +
      "Install a version that the package's peerDependencies allow",
  );
}
