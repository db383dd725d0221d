import { expectVerdict } from "./call.js";
import { Connection } from "./connection.js";
import { currentContext } from "./context.js";
import type { Declaration } from "./declaration.js";
import type { EndpointOptions } from "./endpoint.js";
import { type FailureTest, Gate } from "./gate.js";
import { guard } from "./guard.js";
import { snapshot } from "./json.js";
import { subscribe, type SubscribeOptions, type Subscription } from "./subscription.js";
import type { Answers, Approval, Arguments, Grant, Recorded, Redeemed } from "./types.js";
import { approvalFrom, toDuration, word } from "./wire.js";

export interface ClientOptions extends EndpointOptions {
  /** Each request's deadline, 15 seconds by default. */
  timeoutMs?: number;
  /** Says which results are audited as failures, besides objects with `status: "error"` or `isError: true`. */
  isFailure?: FailureTest;
}

export interface WaitOptions {
  /** How long to wait for a person's answer, even across a restart of the sidecar. */
  waitMs?: number;
}

/** The person who answers, as a frontend has verified them. */
interface Person {
  subject: string;
  groups?: readonly string[];
}

export interface Reply extends Person {
  conversation: string;
  text: string;
  /** By the chat service's clock. */
  sent: Date;
  /** If given, the reply can approve only these approvals. */
  shown?: readonly string[];
}

export interface Decision extends Person {
  approvalIds: readonly string[];
  approve: boolean;
  message?: string;
  /** Lets each approval's `offer` stand for this long. */
  standForMs?: number;
  /** And for this many later calls, in place of as many as are offered. */
  standCalls?: number;
}

export interface Change extends Person {
  approvalId: string;
  /** A JSON merge patch to the arguments, in which `null` removes a key. */
  patch: Arguments;
  message?: string;
}

/** For the adapters and the testing kit. */
export let gateOf: (client: Client) => Gate;

/** A connection to the sidecar. It opens at the first call, and an idle one does not keep the process alive. */
export class Client {
  readonly #gate: Gate;

  static {
    gateOf = (client) => client.#gate;
  }

  constructor(options: ClientOptions = {}) {
    if (typeof options !== "object") throw new TypeError("Client takes an object of options, such as { address }");
    this.#gate = new Gate(new Connection(options, options.timeoutMs), options.isFailure);
  }

  /**
   * Returns a function that runs `tool` only if the sidecar allows the call, and otherwise rejects with a `SaysoError`.
   * Its first parameter is the object of arguments. Any others are the host's own, and are neither checked nor shown.
   */
  guard<Result>(
    name: string,
    declaration: Declaration,
    tool: () => Result,
    options?: WaitOptions,
  ): (args?: object) => Promise<Awaited<Result>>;
  guard<Result, Args extends object = Arguments, Rest extends unknown[] = []>(
    name: string,
    declaration: Declaration,
    tool: (args: Args, ...rest: Rest) => Result,
    options?: WaitOptions,
  ): (args: Args, ...rest: Rest) => Promise<Awaited<Result>>;
  guard(
    name: string,
    declaration: Declaration,
    tool: (args: never) => unknown,
    { waitMs = 0 }: WaitOptions = {},
  ): unknown {
    return guard(this.#gate, name, declaration, tool, waitMs);
  }

  /** The open approvals, oldest first. */
  async approvals(conversation?: string): Promise<Approval[]> {
    return (await this.#gate.approvals(conversation)).map(approvalFrom);
  }

  approval(approvalId: string, { waitMs = 0 }: WaitOptions = {}): Promise<Approval> {
    return waitMs > 0 ? this.#gate.wait(approvalId, waitMs) : this.#gate.get(approvalId);
  }

  /** Withdraws a call that is no longer wanted. */
  async cancel(approvalId: string): Promise<Approval> {
    return approvalFrom((await this.#gate.connection.call("ApprovalService/CancelApproval", { approvalId })).approval);
  }

  /** Calls `handler` with each conversation that has new answers, until the subscription is closed. One host gets each. */
  subscribe(handler: (answers: Answers) => unknown, options: SubscribeOptions = {}): Subscription {
    return subscribe(this.#gate.connection, handler, options);
  }

  /** For frontends: passes on a chat message, which may or may not be a decision. */
  async recordReply({ conversation, text, sent, shown, ...person }: Reply): Promise<Recorded> {
    const reply = { conversation, text, sendTime: sent.toISOString(), shown: shown && { approvalIds: shown } };
    return this.#record(person, { reply });
  }

  /** For frontends: approves or rejects these calls, all of them or none. */
  async recordDecision({
    approvalIds,
    approve,
    message,
    standForMs,
    standCalls,
    ...person
  }: Decision): Promise<Recorded> {
    if (typeof approve !== "boolean") throw new TypeError("`approve` must be true or false");
    // On the wire zero means as many as are offered, which is the opposite of what a caller would mean by it.
    if (standCalls !== undefined && !(standCalls >= 1 && standForMs !== undefined)) {
      throw new RangeError("`standCalls` must be at least 1, and needs `standForMs`");
    }
    const choice = approve ? "CHOICE_APPROVE" : "CHOICE_REJECT";
    const standFor = standForMs === undefined ? undefined : toDuration(standForMs);
    const items = approvalIds.map((approvalId) => ({ approvalId, choice, message, standFor, standCalls }));
    return this.#record(person, { decisions: { items } });
  }

  /** For frontends: changes a held call's arguments, and approves the changed call. */
  async recordChange({ approvalId, patch, message, ...person }: Change): Promise<Recorded> {
    return this.#record(person, { change: { approvalId, patchJson: snapshot(patch).json, message } });
  }

  async #record({ subject, groups }: Person, answer: object): Promise<Recorded> {
    const response = await this.#gate.connection.call(
      "ApprovalService/RecordApproval",
      { subject, groups, ...answer },
      "approver",
    );
    return {
      outcome: word("OUTCOME_", response.outcome),
      reason: response.reason && word("REASON_", response.reason),
      message: response.message ?? "",
      approvals: (response.approvals ?? []).map(approvalFrom),
      forwardToAgent: response.forwardToAgent ?? false,
    };
  }

  /** For executors: spends a grant or rejects with `Denied`, then runs the call and reports how it ended. */
  async redeem<Result>(
    { token, tool, arguments: args }: Grant,
    run: (call: Redeemed) => Result,
  ): Promise<Awaited<Result>> {
    const { values, json: argsJson } = snapshot(args);
    const response = await this.#gate.connection.call(
      "GateService/RedeemGrant",
      { grant: token, tool, argsJson },
      "executor",
    );
    expectVerdict("VERDICT_ALLOW", response);
    const { decisionId = "", requester = "", approvers = [] } = response;
    const permit = { tool, argsJson, decisionId, grant: token, mustReport: true };
    return this.#gate.run(
      currentContext(),
      permit,
      () => run({ arguments: values, requester, approvers, decisionId }),
      "executor",
    );
  }

  /** Drops the open connections. A later call opens another. */
  close(): void {
    this.#gate.connection.close();
  }
}
