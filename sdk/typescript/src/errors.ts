// Why a tool did not run. Each error's message may be shown to the model.
import type { Approval, Arguments } from "./types.js";

/** The base of this package's errors. */
export class SaysoError extends Error {
  override name = this.constructor.name;
}

/** The call is held until a person answers. */
export class ApprovalRequired extends SaysoError {
  readonly #approval: Approval;

  constructor(message: string, approval: Approval) {
    super(message);
    this.#approval = approval;
  }

  // A getter, because logging an error prints its own properties, and the arguments may hold a secret.
  get approval(): Approval {
    return this.#approval;
  }
}

interface DenialDetails {
  approval?: Approval | undefined;
  retryAfterMs?: number | undefined;
  effects?: string[] | undefined;
}

/** The sidecar said no. */
export class Denied extends SaysoError {
  /** The API's reason, in lower case: `role_too_low`, say. */
  readonly reason: string;
  readonly retryAfterMs: number | undefined;
  readonly effects: readonly string[];
  readonly #approval: Approval | undefined;

  constructor(message: string, reason: string, details: DenialDetails = {}) {
    super(message);
    this.reason = reason;
    this.retryAfterMs = details.retryAfterMs;
    this.effects = details.effects ?? [];
    this.#approval = details.approval;
  }

  /** The approval that the call was refused by, if any. */
  get approval(): Approval | undefined {
    return this.#approval;
  }
}

/** A person changed the call, so it did not run. Make it again with `arguments`, and nobody is asked twice. */
export class CallChanged extends Denied {
  get arguments(): Arguments {
    return this.approval?.changedArguments ?? {};
  }
}

/** No usable answer came. */
export class SidecarError extends SaysoError {
  /** A Connect error code: `unavailable`, say. */
  readonly code: string;

  constructor(message: string, code: string) {
    super(message);
    this.code = code;
  }
}

/** An argument has no faithful JSON form. */
export class ArgumentError extends SaysoError {}

/** The call acts for nobody, or a tool tried to change who it acts for. */
export class IdentityError extends SaysoError {}

/** The error of a sidecar that is restarting or busy. */
export function isTransient(error: unknown): boolean {
  return (
    error instanceof SidecarError && ["unavailable", "deadline_exceeded", "canceled", "aborted"].includes(error.code)
  );
}

/** An error that says nothing about the call itself, so a later try may get past it. */
export function isObstacle(error: unknown): error is SaysoError {
  if (error instanceof Denied)
    return ["invalid_token", "unknown_requester", "store_unavailable"].includes(error.reason);
  return error instanceof SidecarError || error instanceof IdentityError;
}

export function warn(what: string, cause: unknown): void {
  // Another error's message could quote a tool's arguments.
  const detail = cause instanceof SidecarError ? cause.message : kindOf(cause);
  process.emitWarning(`${what}: ${detail}`, "SaysoWarning");
}

export function kindOf(error: unknown): string {
  return error instanceof Error ? error.constructor.name : "Error";
}
