// Who a call acts for, and which call is running. An AsyncLocalStorage holds both, out of the model's reach.
import { AsyncLocalStorage } from "node:async_hooks";
import { isDeepStrictEqual } from "node:util";

import type { Declaration } from "./declaration.js";
import { IdentityError, SaysoError } from "./errors.js";
import { parseArguments } from "./json.js";
import type { Resumption } from "./resumption.js";
import type { Grant, Labels } from "./types.js";

export interface Identity {
  /** The requester, as the host vouches for them. With no `subject` or `token`, calls can only read. */
  subject?: string | undefined;
  /** The requester's JWT, in place of `subject`. */
  token?: string | undefined;
  /** The one that the person is in, never a sub-agent's own session. */
  conversation: string;
  /** Rules see them, and an approval holds only while they stay the same. */
  labels?: Labels | undefined;
}

/** An ALLOW: leave to run one call, once. */
export interface Permit {
  readonly tool: string;
  readonly argsJson: string;
  readonly declaration?: Declaration | undefined;
  readonly decisionId: string;
  readonly grant: string;
  /** The result is still this side's to report. */
  mustReport: boolean;
  /** An adapter has checked the call, and the tool's own guard has yet to be reached. */
  coversGuard?: boolean;
  /** The tool runs an agent whose pauses the framework passes on to the outer run. */
  relaysPauses?: boolean;
}

export interface Context {
  readonly identity?: Identity;
  /** Set in a subscriber's handler. */
  readonly resumption?: Resumption | undefined;
  /** The approval that each resumed tool call had paused for, by the framework's id for the call. */
  readonly pausedFor?: Map<string, string>;
  readonly agentPath?: readonly string[];
  /** Set in a tool's own code. */
  readonly permit?: Permit;
}

const storage = new AsyncLocalStorage<Context>();

export function currentContext(): Context {
  return storage.getStore() ?? {};
}

export function within<Result>(context: Context, run: () => Result): Result {
  return storage.run(context, run);
}

/** Runs a tool's own code, which can take the permit's grant and cannot change the identity. */
export function sealed<Result>(
  { identity, resumption, pausedFor, agentPath }: Context,
  permit: Permit,
  run: () => Result,
): Result {
  return storage.run({ identity, resumption, pausedFor, agentPath, permit }, run);
}

/** Runs `run`, and all that it starts, for one person in one conversation. */
export function actingFor<Result>({ subject, token, conversation, labels }: Identity, run: () => Result): Result {
  if (subject !== undefined && token !== undefined)
    throw new TypeError("actingFor takes a subject or a token, not both");
  if (subject !== undefined) requireText("subject", subject);
  if (token !== undefined) requireText("token", token);
  requireText("conversation", conversation);
  if (Object.values(labels ?? {}).some((value) => typeof value !== "string")) {
    throw new TypeError("each label's value must be text");
  }
  const identity = { subject, token, conversation, labels: { ...labels } };
  const outer = currentContext();
  if (outer.permit) {
    if (isDeepStrictEqual(identity, outer.identity)) return run();
    throw new IdentityError(`the tool \`${outer.permit.tool}\` cannot change who calls act for`);
  }
  const resumption = outer.identity?.conversation === conversation ? outer.resumption : undefined;
  return within({ identity, resumption, pausedFor: new Map() }, run);
}

function requireText(name: string, value: unknown): void {
  if (typeof value !== "string" || !value.trim() || /[\p{Cc}\p{Cs}]/u.test(value)) {
    throw new TypeError(`the ${name} must be printable text, and not empty`);
  }
}

export function identityIn(context: Context): Identity {
  if (!context.identity) throw new IdentityError("this call acts for nobody: make it inside `actingFor`");
  return context.identity;
}

/** Gives the running tool its grant, to hand to an executor. The result is then the executor's to report. */
export function takeGrant(): Grant {
  const { permit } = currentContext();
  if (!permit?.grant)
    throw new SaysoError("there is no grant here: only a guarded tool has one, and a plain read has none");
  permit.mustReport = false;
  return { token: permit.grant, tool: permit.tool, arguments: parseArguments(permit.argsJson) };
}
