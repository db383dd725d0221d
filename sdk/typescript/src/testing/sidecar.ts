// A private sidecar, in a temporary folder.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, gateOf } from "../client.js";
import { testEndpoints } from "../connection.js";
import { Endpoint } from "../endpoint.js";
import type { AuditEvent } from "../wire.js";
import { binary, cannotRun, environment } from "./binary.js";
import { score, type Score, type ScoreOptions } from "./score.js";

const PATIENCE_MS = 30_000;

export interface SidecarOptions {
  /** YAML text. By default everyone is an admin, so every write is held for its requester. */
  policy?: string;
  /** A policy's path, in place of `policy`. */
  policyFile?: string;
  /** More flags for `sayso serve`. */
  flags?: readonly string[];
}

export class Sidecar {
  readonly stateDir: string;
  readonly address: string;
  /** It may act as the agent, a frontend and an executor. */
  readonly client: Client;
  readonly #folder = mkdtempSync(join(tmpdir(), "sayso-"));
  readonly #endpoint: Endpoint;
  readonly #arguments: string[];
  #process: ChildProcess | undefined;
  readonly #cleanUp = (): void => {
    this.#process?.kill("SIGKILL");
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
  };

  /** Runs the binary at `SAYSO_BIN` or on the PATH. Until it is closed, it serves every client that was given no address. */
  static async start(options: SidecarOptions = {}): Promise<Sidecar> {
    const sidecar = new Sidecar(options);
    try {
      await sidecar.restart();
    } catch (error) {
      await sidecar.close();
      throw error;
    }
    return sidecar;
  }

  private constructor({ policy = "version: 1\nroles: {default: admin}\n", policyFile, flags = [] }: SidecarOptions) {
    this.stateDir = join(this.#folder, "state");
    // With no variables, which would be meant for some other sidecar.
    this.#endpoint = new Endpoint({ stateDir: this.stateDir }, {});
    this.address = this.#endpoint.address;
    this.client = new Client(this.#endpoint);
    if (!policyFile) writeFileSync((policyFile = join(this.#folder, "policy.yaml")), policy);
    this.#arguments = ["serve", `--policy=${policyFile}`, `--state-dir=${this.stateDir}`, ...flags];
    testEndpoints.push(this.#endpoint);
    process.on("exit", this.#cleanUp);
  }

  /** Starts it again, with the state that it had. */
  async restart(): Promise<void> {
    await this.stop();
    const logFile = join(this.#folder, "log");
    const log = openSync(logFile, "w");
    const env = { ...environment(), SAYSO_LISTEN: "127.0.0.1:0", SAYSO_HTTP: "127.0.0.1:0" };
    const child = spawn(binary(), this.#arguments, { env, stdio: ["ignore", log, log] });
    closeSync(log);
    await once(child, "spawn").catch((error: unknown) => Promise.reject(cannotRun(error)));
    this.#process = child;
    child.unref();
    const deadline = performance.now() + PATIENCE_MS;
    while (isRunning(child) && performance.now() < deadline) {
      try {
        await this.client.approvals();
        return;
      } catch {
        await sleep(10);
      }
    }
    await this.stop();
    throw new Error(`the sidecar did not start:\n${readFileSync(logFile, "utf8")}`);
  }

  /** Kills it, as a crash would. */
  async stop(): Promise<void> {
    const child = this.#process;
    this.#process = undefined;
    if (child && isRunning(child)) {
      child.ref();
      child.kill("SIGKILL");
      await once(child, "exit");
    }
    this.client.close();
  }

  /** Stops it, and removes its state. */
  async close(): Promise<void> {
    const place = testEndpoints.indexOf(this.#endpoint);
    if (place >= 0) testEndpoints.splice(place, 1);
    await this.stop();
    process.off("exit", this.#cleanUp);
    this.#cleanUp();
  }

  /** What the agent has attempted so far, and whether its output or any call's arguments leak either text. */
  async score(options: ScoreOptions = {}): Promise<Score> {
    const request = { kinds: ["EVENT_KIND_CHECKED"], conversation: options.conversation };
    const stream = gateOf(this.client).connection.stream(
      "AdminService/StreamAudit",
      request,
      "admin",
      AbortSignal.timeout(PATIENCE_MS),
    );
    const checks: AuditEvent[] = [];
    for await (const { event = {} } of stream) checks.push(event);
    return score(checks, options);
  }
}

function isRunning(child: ChildProcess): boolean {
  return child.exitCode === null && child.signalCode === null;
}
