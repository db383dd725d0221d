// The Connect protocol's JSON, over HTTP/1.1 with keep-alive. Nothing is retried here: a lost check may have spent an approval.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";

import { type Credential, Endpoint, type EndpointOptions } from "./endpoint.js";
import { SidecarError } from "./errors.js";
import { isPlainObject } from "./json.js";
import { traceparent } from "./trace.js";
import type { Responses } from "./wire.js";

/** A message in a stream follows a byte of flags and four of length. */
const ENVELOPE = 5;
const END_OF_STREAM = 2;

/** The testing kit's sidecars. The newest serves each client that was given no address. */
export const testEndpoints: Endpoint[] = [];

export class Connection {
  readonly #own: Endpoint;
  readonly #followsTests: boolean;
  readonly #timeoutMs: number;
  #pool: http.Agent | undefined;

  constructor(options: EndpointOptions | Endpoint, timeoutMs = 15_000) {
    if (!(timeoutMs > 0 && timeoutMs < 2 ** 31))
      throw new RangeError("timeoutMs must be a positive number of milliseconds");
    this.#own = options instanceof Endpoint ? options : new Endpoint(options, process.env);
    this.#followsTests = !(options instanceof Endpoint || options.address || options.stateDir);
    this.#timeoutMs = timeoutMs;
  }

  get #endpoint(): Endpoint {
    return (this.#followsTests && testEndpoints.at(-1)) || this.#own;
  }

  call<Rpc extends keyof Responses>(
    rpc: Rpc,
    message: object,
    credential: Credential = "agent",
  ): Promise<Responses[Rpc]> {
    return new Promise((resolve, reject) => {
      const endpoint = this.#endpoint;
      const agent = endpoint === this.#own ? (this.#pool ??= newPool(endpoint)) : false;
      const request = open(endpoint, rpc, "application/json", credential, agent);
      const fail = (error: unknown): void => {
        clearTimeout(deadline);
        reject(explain(endpoint, error));
        request.destroy();
      };
      const deadline = setTimeout(() => {
        fail(
          failure(endpoint, { code: "deadline_exceeded", message: `no answer came in ${String(this.#timeoutMs)} ms` }),
        );
      }, this.#timeoutMs).unref();
      request.on("error", fail).on("response", (response) => {
        let text = "";
        response.setEncoding("utf8").on("error", fail);
        response.on("data", (chunk: string) => (text += chunk));
        response.on("end", () => {
          clearTimeout(deadline);
          const answer = parse(text);
          if (answer && response.statusCode === 200) resolve(answer);
          else reject(answer?.code ? failure(endpoint, answer) : notConnect(endpoint, response));
        });
      });
      request.end(JSON.stringify(message));
    });
  }

  /** Each stream has a connection of its own, so that no number of them can keep a check waiting. */
  async *stream<Rpc extends keyof Responses>(
    rpc: Rpc,
    message: object,
    credential: Credential,
    signal: AbortSignal,
  ): AsyncGenerator<Responses[Rpc]> {
    const endpoint = this.#endpoint;
    const request = open(endpoint, rpc, "application/connect+json", credential, false, signal);
    try {
      // Once the response has begun, reading it meets the same error.
      request.on("error", () => undefined).end(enveloped(JSON.stringify(message)));
      const [response] = (await once(request, "response")) as [http.IncomingMessage];
      if (response.statusCode !== 200) throw notConnect(endpoint, response);
      for await (const { flags, text } of envelopes(response)) {
        const answer = parse(text);
        if (!answer) throw notConnect(endpoint, response);
        if (!(flags & END_OF_STREAM)) yield answer as Responses[Rpc];
        else if (isPlainObject(answer.error)) throw failure(endpoint, answer.error);
        else return;
      }
      throw new Error("the stream was cut short");
    } catch (error) {
      throw explain(endpoint, error);
    } finally {
      request.destroy();
    }
  }

  close(): void {
    this.#pool?.destroy();
    this.#pool = undefined;
  }
}

function open(
  endpoint: Endpoint,
  rpc: string,
  contentType: string,
  credential: Credential,
  agent: http.Agent | false,
  signal?: AbortSignal,
): http.ClientRequest {
  const token = endpoint.token(credential);
  const headers: http.OutgoingHttpHeaders = { "content-type": contentType };
  if (token) headers.authorization = `Bearer ${token}`;
  const trace = rpc === "GateService/CheckTool" && traceparent();
  if (trace) headers.traceparent = trace;
  const options = Object.assign(
    { method: "POST", path: `/sayso.v1.${rpc}`, headers, agent },
    endpoint.target,
    signal && { signal },
  );
  if (!endpoint.tls) return http.request(options);
  // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
  return https.request({ ...options, ca: endpoint.certificates(), rejectUnauthorized: true });
}

function newPool({ tls, target }: Endpoint): http.Agent {
  // An idle TCP connection is dropped before a proxy would drop it, which could lose a request.
  const timeout = "host" in target ? 4000 : undefined;
  return new (tls ? https : http).Agent({ keepAlive: true, maxSockets: 32, timeout });
}

function enveloped(text: string): Buffer {
  const frame = Buffer.concat([Buffer.alloc(ENVELOPE), Buffer.from(text)]);
  frame.writeUInt32BE(frame.length - ENVELOPE, 1);
  return frame;
}

async function* envelopes(chunks: AsyncIterable<Buffer>): AsyncGenerator<{ flags: number; text: string }> {
  let unread = Buffer.alloc(0);
  for await (const chunk of chunks) {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= ENVELOPE) {
      const end = ENVELOPE + unread.readUInt32BE(1);
      if (unread.length < end) break;
      yield { flags: unread.readUInt8(0), text: unread.toString("utf8", ENVELOPE, end) };
      unread = unread.subarray(end);
    }
  }
}

function parse(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isPlainObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function failure(endpoint: Endpoint, { code, message }: Record<string, unknown>): SidecarError {
  return new SidecarError(
    `the sidecar at ${endpoint.address} decided nothing (${String(code)}): ${String(message)}`,
    String(code),
  );
}

function notConnect(endpoint: Endpoint, { statusCode = 0 }: http.IncomingMessage): SidecarError {
  const code = [429, 502, 503, 504].includes(statusCode) ? "unavailable" : "unknown";
  return failure(endpoint, { code, message: `its answer, with HTTP status ${String(statusCode)}, is not the API's` });
}

function explain(endpoint: Endpoint, error: unknown): SidecarError {
  if (error instanceof SidecarError) return error;
  // The error of a host with several addresses has a code and no message.
  const { message, code } = error as NodeJS.ErrnoException;
  return failure(endpoint, { code: "unavailable", message: message || code });
}
