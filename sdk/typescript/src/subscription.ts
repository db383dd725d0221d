// Calls a host with each conversation's answers, under a lease that keeps other hosts away.
import { setTimeout as sleep } from "node:timers/promises";

import type { Connection } from "./connection.js";
import { within } from "./context.js";
import { isTransient, SidecarError, warn } from "./errors.js";
import { Resumption } from "./resumption.js";
import type { Answers } from "./types.js";
import { Watch } from "./watch.js";
import { approvalFrom, type Claim, toDuration } from "./wire.js";

export interface SubscribeOptions {
  conversationPrefix?: string;
  /** How long after a failure the answers are offered again: from a second to an hour, and 30 seconds by default. */
  leaseMs?: number;
  /** Skips a conversation until nothing in it is pending. */
  allAnswered?: boolean;
  /** The most handlers that run at once, 8 by default. */
  concurrency?: number;
  /** Hears why a conversation was not resumed. By default that is a process warning, with only the error's type. */
  onError?: (error: unknown, conversation: string) => void;
}

export interface Subscription {
  /** Claims no more, and waits for the handlers that are running. */
  close(): Promise<void>;
}

export function subscribe(
  connection: Connection,
  handler: (answers: Answers) => unknown,
  options: SubscribeOptions,
): Subscription {
  const { conversationPrefix, leaseMs = 30_000, allAnswered, concurrency = 8, onError = warnOfFailure } = options;
  if (!(leaseMs >= 1000 && leaseMs <= 3_600_000)) throw new RangeError("leaseMs must be from a second to an hour");
  if (!(concurrency >= 1)) throw new RangeError("concurrency must be at least 1");
  const lease = toDuration(leaseMs);
  const watch = new Watch(connection, { conversationPrefix });
  const working = new Set<Promise<void>>();
  let open = true;
  let lastError = "";

  async function listen(): Promise<void> {
    while (open) {
      const claim = working.size < concurrency ? await claimNext() : undefined;
      if (!claim?.claimId) {
        await watch.next();
        continue;
      }
      const work = resume(claim).finally(() => {
        working.delete(work);
        watch.wake();
      });
      working.add(work);
    }
    await Promise.all(working);
  }

  async function claimNext(): Promise<Claim | undefined> {
    try {
      const claim = await connection.call("ApprovalService/ClaimAnswers", { conversationPrefix, lease, allAnswered });
      lastError = "";
      return claim;
    } catch (error) {
      const code = error instanceof SidecarError ? error.code : "unknown";
      if (code !== lastError) warn("cannot look for answers, and will keep trying", error);
      lastError = code;
      return undefined;
    }
  }

  async function resume({ claimId, conversation = "", approvals = [] }: Claim): Promise<void> {
    const renewal = setInterval(() => {
      connection.call("ApprovalService/RenewClaim", { claimId, lease }).catch((error: unknown) => {
        if (!isTransient(error)) clearInterval(renewal);
        warn(`the lease on ${JSON.stringify(conversation)} was not renewed`, error);
      });
    }, leaseMs / 4);
    try {
      const resumption = new Resumption(conversation, approvals.map(approvalFrom));
      try {
        await within({ identity: resumption.identity, resumption, pausedFor: new Map() }, () =>
          handler(resumption.answers),
        );
      } finally {
        clearInterval(renewal);
      }
      resumption.throwIfUnfinished();
      await finish(claimId);
    } catch (error) {
      onError(error, conversation);
    }
  }

  async function finish(claimId: string | undefined): Promise<void> {
    const deadline = performance.now() + leaseMs;
    for (;;) {
      try {
        await connection.call("ApprovalService/FinishClaim", { claimId });
        return;
      } catch (error) {
        if (!isTransient(error) || performance.now() > deadline) throw error;
      }
      await sleep(200);
    }
  }

  const listening = listen();
  return {
    close() {
      open = false;
      watch.close();
      return listening;
    },
  };
}

function warnOfFailure(error: unknown, conversation: string): void {
  warn(`resuming ${JSON.stringify(conversation)} failed, so its answers return once the lease lapses`, error);
}
