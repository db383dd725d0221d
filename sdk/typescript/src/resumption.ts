// One conversation's answers, while a subscriber's handler acts on them.
import { isDeepStrictEqual } from "node:util";

import type { Identity } from "./context.js";
import { isObstacle } from "./errors.js";
import { parseArguments } from "./json.js";
import type { Answers, Approval, Labels } from "./types.js";

export class Resumption {
  readonly answers: Answers;
  /**
   * For calls that match no answer. They act for the requester only if there is just one, whom the agent had vouched
   * for: a name is no substitute for a verified token, and one person's role must not serve another's request. The
   * approvals must also agree on their labels, or a write could escape a rule by lacking one.
   */
  readonly identity: Identity;
  readonly #spent = new Set<string>();
  #obstacle: Error | undefined;

  constructor(conversation: string, approvals: Approval[]) {
    const [first] = approvals;
    const shared = ([name, value]: [string, string]): boolean => approvals.every((each) => each.labels[name] === value);
    const labels = Object.fromEntries(Object.entries(first?.labels ?? {}).filter(shared));
    const agreed = approvals.every(
      (each) =>
        !each.requesterVerified && each.requester === first?.requester && isDeepStrictEqual(each.labels, labels),
    );
    const prompt = approvals.map((approval) => promptFor(approval, approvals)).join("\n\n");
    this.answers = { conversation, approvals, labels, prompt };
    this.identity = { subject: agreed ? first?.requester : undefined, token: undefined, conversation, labels };
  }

  /** The id of this call's newest approval among the answers. The sidecar makes the exact comparison. */
  answerTo(tool: string, argsJson: string): string | undefined {
    const { approvals } = this.answers;
    const args = parseArguments(argsJson);
    // A standing approval may cover a repeat, but only in a check that names no approval.
    const mayRepeat = approvals.some((approval) => approval.stands);
    return approvals
      .filter((approval) => approval.tool === tool)
      .flatMap((approval) => [
        { id: approval.changedToId, args: approval.changedArguments },
        { id: approval.id, args: approval.arguments },
      ])
      .findLast((each) => isDeepStrictEqual(each.args, args) && !(mayRepeat && this.#spent.has(each.id)))?.id;
  }

  labelsOf(approvalId: string): Labels | undefined {
    return this.answers.approvals.find((each) => [each.id, each.changedToId].includes(approvalId))?.labels;
  }

  noteSpent(approvalId: string): void {
    this.#spent.add(approvalId);
  }

  noteError(error: unknown): void {
    if (isObstacle(error)) this.#obstacle = error;
  }

  /** An adapter gives errors to the model, so a handler can return though an approved call never had its chance. */
  throwIfUnfinished(): void {
    const unspent = this.answers.approvals.some((each) => each.state === "approved" && !this.#spent.has(each.id));
    if (unspent && this.#obstacle) throw this.#obstacle;
  }
}

function promptFor(approval: Approval, answered: Approval[]): string {
  const path = approval.agentPath.map((name) => `\`${name}\``).join(" > ");
  const owner =
    approval.agentPath.length > 1
      ? `\nThe tool belongs to the agent ${path}. If that is not you, pass this on to it.`
      : "";
  if (approval.state === "approved") return approval.resumePrompt + owner;
  const outcome = approval.changedToId ? "was changed" : approval.state === "rejected" ? "was rejected" : "expired";
  const args = approval.maskedArgsJson || approval.argsJson;
  const said = approval.rejection ? ` The person said: ${approval.rejection}` : "";
  const told = `The call to the tool \`${approval.tool}\` with ${args} ${outcome}, and did not run.${said}`;
  // Where the changed call has an answer of its own, that one says whether to make it.
  const asksForChange = approval.changedArguments && !answered.some((each) => each.id === approval.changedToId);
  return asksForChange ? `${told}\n${approval.resumePrompt}${owner}` : told;
}
