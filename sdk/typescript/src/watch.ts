// Hints that approvals have changed. A listener also looks now and then, so a lost hint only costs time.
import { setTimeout as sleep } from "node:timers/promises";

import type { Connection } from "./connection.js";

const LOOK_EVERY_MS = 1000;

export class Watch {
  readonly #closed = new AbortController();
  #changed = false;
  #wake: (() => void) | undefined;

  constructor(connection: Connection, filter: object) {
    void this.#listen(connection, filter);
  }

  /** Resolves once something has changed since it last did, or it is time to look anyway. */
  async next(withinMs = LOOK_EVERY_MS): Promise<void> {
    if (!this.#changed) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, Math.max(0, Math.min(withinMs, LOOK_EVERY_MS)));
      });
      clearTimeout(timer);
    }
    this.#changed = false;
  }

  wake(): void {
    this.#changed = true;
    this.#wake?.();
  }

  close(): void {
    this.#closed.abort();
    this.wake();
  }

  async #listen(connection: Connection, filter: object): Promise<void> {
    const { signal } = this.#closed;
    while (!signal.aborted) {
      try {
        for await (const change of connection.stream("ApprovalService/WatchApprovals", { filter }, "agent", signal)) {
          if (change.approval) this.wake();
        }
      } catch {
        // The listener's own looks meet the same errors, and report them.
      }
      await sleep(LOOK_EVERY_MS, undefined, { ref: false });
    }
  }
}
