// Finds the sidecar and the credential, as the command line does.
import { readFileSync } from "node:fs";
import { BlockList, isIP } from "node:net";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

import { SidecarError } from "./errors.js";

export type Credential = "agent" | "approver" | "executor" | "admin";

/** Each defaults to its `SAYSO_*` variable. */
export interface EndpointOptions {
  /** `unix:///path` or `host:port`. */
  address?: string;
  tokenFile?: string;
  stateDir?: string;
  tls?: boolean;
  /** A file of certificates to trust. It turns TLS on. */
  tlsCa?: string;
  /** Leaves TLS off beyond loopback. */
  allowPlaintext?: boolean;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

export class Endpoint {
  readonly address: string;
  readonly target: { socketPath: string } | { host: string; port: number };
  readonly tls: boolean = false;
  readonly #tlsCa: string | undefined;
  readonly #tokenFile: string | undefined;
  readonly #stateDir: string;

  constructor(options: EndpointOptions, env: Record<string, string | undefined>) {
    const stateHome = env.XDG_STATE_HOME && isAbsolute(env.XDG_STATE_HOME) ? env.XDG_STATE_HOME : undefined;
    this.#stateDir =
      path(options.stateDir || env.SAYSO_STATE_DIR) ?? join(stateHome ?? join(homedir(), ".local/state"), "sayso");
    this.#tokenFile = path(options.tokenFile || env.SAYSO_TOKEN_FILE);
    this.#tlsCa = path(options.tlsCa || env.SAYSO_TLS_CA);
    const socket = path(env.SAYSO_SOCKET) ?? join(this.#stateDir, "sayso.sock");
    this.address = options.address || env.SAYSO_ADDRESS || `unix://${socket}`;
    if (/^unix:\/\/./.test(this.address)) {
      this.target = { socketPath: resolve(this.address.slice("unix://".length)) };
      return;
    }
    const [, ipv6, name, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(this.address) ?? [];
    const host = ipv6 ?? name;
    // The address is not quoted: a URL may hold a password.
    if (!host || Number(port) < 1 || Number(port) > 65535) {
      throw new TypeError("the sidecar's address must be host:port or unix:///path");
    }
    // Any local user could listen on a port and collect a token that was sent unasked.
    if (!this.#tokenFile)
      throw new TypeError(`${this.address} is a TCP address: pass tokenFile, or set SAYSO_TOKEN_FILE`);
    this.target = { host, port: Number(port) };
    const plaintext = isLoopback(host) || (options.allowPlaintext ?? flag(env, "SAYSO_ALLOW_PLAINTEXT"));
    this.tls = Boolean(this.#tlsCa) || (options.tls ?? flag(env, "SAYSO_TLS")) || !plaintext;
  }

  certificates(): string | undefined {
    if (!this.#tlsCa) return undefined;
    const certificates = read(this.#tlsCa, "certificates");
    // Given none, Node would trust its own list.
    if (!certificates.includes("BEGIN CERTIFICATE"))
      throw new SidecarError(`${this.#tlsCa} holds no certificate`, "unauthenticated");
    return certificates;
  }

  /** Reads the token afresh, so that it can be rotated. The socket itself admits the agent. */
  token(credential: Credential): string | undefined {
    if (!this.#tokenFile && credential === "agent") return undefined;
    const file = this.#tokenFile ?? join(this.#stateDir, "tokens", `${credential}.token`);
    const token = read(file, "a token").trim();
    if (!/^[!-~]+$/.test(token))
      throw new SidecarError(`${file} should hold one token and nothing else`, "unauthenticated");
    return token;
  }
}

function path(given: string | undefined): string | undefined {
  return given ? resolve(given) : undefined;
}

function read(file: string, what: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new SidecarError(
      `cannot read ${what} from ${file}: ${String((error as NodeJS.ErrnoException).code)}`,
      "unauthenticated",
    );
  }
}

function flag(env: Record<string, string | undefined>, variable: string): boolean {
  const text = env[variable] || "false";
  if (text !== "true" && text !== "false") throw new TypeError(`${variable} must be true or false`);
  return text === "true";
}

function isLoopback(host: string): boolean {
  const family = isIP(host);
  return family ? LOOPBACK.check(host, family === 4 ? "ipv4" : "ipv6") : host.toLowerCase() === "localhost";
}
