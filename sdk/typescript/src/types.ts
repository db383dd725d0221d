// What the sidecar's answers become.

/** A call's arguments, by name. Those read from JSON have a `bigint` for each integer that a number would round. */
export type Arguments = Record<string, unknown>;

export type Labels = Readonly<Record<string, string>>;

/** The text before and after a change. */
export type Preview = readonly [before: string, after: string];

/** The most that a `remember` rule lets stand. */
export interface StandingOffer {
  readonly rule: string;
  /** The rule's globs. Empty means every tool. */
  readonly tools: readonly string[];
  /** The phrases hold text from the agent, so show each apart, and escape it. */
  readonly scope: readonly string[];
  readonly maxDurationMs: number;
  readonly maxCalls: number;
}

/** Who rejected a call, when and why. */
export interface Rejection {
  readonly subject: string;
  readonly message: string;
  readonly time: Date;
}

/** One exact call, and what people have said about it. */
export interface Approval {
  readonly id: string;
  readonly code: string;
  /** `pending`, `approved`, `rejected`, `expired`, `used` or `cancelled`. */
  readonly state: string;
  readonly requester: string;
  readonly requesterVerified: boolean;
  readonly conversation: string;
  readonly tool: string;
  readonly level: string;
  readonly reason: string;
  /** The reason is the agent's word, not the policy's. */
  readonly reasonDeclared: boolean;
  /** A fresh copy each time. */
  readonly arguments: Arguments;
  readonly argsJson: string;
  /** The arguments with secrets redacted. Empty where they hold none. */
  readonly maskedArgsJson: string;
  /** Part of the call is left out, so a frontend must not offer Approve. */
  readonly abridged: boolean;
  /** Approving records an opinion, and the call never runs. */
  readonly proposeOnly: boolean;
  readonly preview: Preview | undefined;
  /** What the call would do, in words that follow "It would". Empty where its content is not read. */
  readonly effects: readonly string[];
  /** Sentences that say which marks made this call need people, and which earlier calls set them. */
  readonly markNotes: readonly string[];
  /** With secrets redacted. */
  readonly labels: Labels;
  readonly agentPath: readonly string[];
  /** The framework's id for the tool call that raised it. */
  readonly callId: string;
  readonly approvers: readonly string[];
  /** While pending: the votes that it lacks, in words that follow "Waiting for". */
  readonly waitingFor: readonly string[];
  /** The message of the person who rejected it, if one did. */
  readonly rejection: string | undefined;
  /** The same call was rejected within the last day. */
  readonly earlierRejection: Rejection | undefined;
  readonly expireTime: Date;
  /** While it is open: what would stand, if whoever approves it chooses that. */
  readonly offer: StandingOffer | undefined;
  /** It was allowed to stand, though it may have ended since. */
  readonly stands: boolean;
  /** Once approved or changed: a message that asks the model for the call. */
  readonly resumePrompt: string;
  /** A person changed the call. This approval is then `rejected`, and that one is for the changed call. */
  readonly changedToId: string;
  /** A fresh copy of the arguments that they put in its place. Only the agent is given them. */
  readonly changedArguments: Arguments | undefined;
  /** This call came from a person's change to that approval's. */
  readonly changedFromId: string;
}

/** A conversation's approved, rejected, changed and expired calls, oldest first. */
export interface Answers {
  readonly conversation: string;
  readonly approvals: readonly Approval[];
  /** Those that all the approvals have. */
  readonly labels: Labels;
  /** A message that tells the model of each answer. */
  readonly prompt: string;
}

/** What came of a person's reply or decision. */
export interface Recorded {
  /** `recorded`, `refused` or `not_a_decision`. */
  readonly outcome: string;
  readonly reason: string | undefined;
  readonly message: string;
  readonly approvals: readonly Approval[];
  readonly forwardToAgent: boolean;
}

/** What an executor needs to run one allowed call. */
export interface Grant {
  readonly token: string;
  readonly tool: string;
  readonly arguments: Arguments;
}

/** A call whose grant has been spent. Run it on `arguments`, which are the values that were checked. */
export interface Redeemed {
  readonly arguments: Arguments;
  readonly requester: string;
  readonly approvers: readonly string[];
  readonly decisionId: string;
}

/** The result that an adapter gives a call which did not run. `error` is for the model. */
export type NotRun =
  | { status: "held"; approval_id: string; error: string }
  | { status: "denied"; reason: string; approval_id?: string; error: string }
  | { status: "error"; error: string };
