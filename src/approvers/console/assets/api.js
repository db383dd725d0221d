// Calls to the sidecar. A session travels in a header and nowhere else.

const LONGEST_RETRY_MS = 5000;
/** It is over twice the time between the lines of a stream that has a heartbeat. */
const PATIENCE_MS = 12_000;

const failure = (status, message) => Object.assign(new Error(message), { status });
const unanswered = () => failure(0, "the sidecar did not answer");

/** Whether the same request may work later. */
export const isTransient = ({ status }) => status === 0 || status === 429 || status >= 500;

function parse(line) {
  let value;
  try {
    value = JSON.parse(line);
  } catch {
    throw unanswered();
  }
  if (!value?.error) return value;
  if (value.error.status === 401) dispatchEvent(new Event("unauthenticated"));
  throw failure(value.error.status, value.error.message);
}

/** A browser's own words for a broken connection would mean nothing to the reader. */
const received = (promise) => promise.catch(() => Promise.reject(unanswered()));

async function post(session, name, body, signal) {
  const headers = { "content-type": "application/json" };
  if (session) headers.authorization = `Bearer ${session.token}`;
  // Under `no-referrer`, some browsers would send `Origin: null`.
  const options = { method: "POST", headers, body: JSON.stringify(body), referrerPolicy: "same-origin", signal };
  const response = await received(fetch(`/console/api/${name}`, options));
  if (response.ok) return response;
  if (response.headers.get("content-type") === "application/json") parse(await received(response.text()));
  if (isTransient(response)) throw unanswered();
  throw failure(response.status, response.status === 413 ? "that is too large to send" : "the request was refused");
}

/** Aborts if the sidecar takes too long. */
export function deadline(extraMs = 0) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), PATIENCE_MS + extraMs);
  return controller.signal;
}

/** A call that may rightly take long brings a signal of its own. */
export async function call(session, name, body = {}, signal = deadline()) {
  const response = await post(session, name, body, signal);
  return parse(await received(response.text()));
}

const pause = (failures) =>
  new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** failures, LONGEST_RETRY_MS)));

/** Tries until it works or is refused. */
export async function persist(attempt, onFailure = () => {}) {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isTransient(error)) throw error;
      onFailure(error);
      await pause(failures);
    }
  }
}

async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  try {
    for (let chunk; !(chunk = await received(reader.read())).done;) {
      const lines = chunk.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      if (lines.length) yield lines.map(parse);
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** A stream's lines, in the batches in which they arrive. */
export async function* stream(session, name, body, signal) {
  yield* batches(await post(session, name, body, signal));
}

const next = (target, type, signal) =>
  new Promise((resolve) => target.addEventListener(type, resolve, { once: true, signal }));

/**
 * Keeps a stream open until `signal` aborts or the request is refused. `onState` gets "live" before a
 * connection's first lines, "reconnecting", "paused", or "refused" and the error. With `hasHeartbeat`, silence
 * counts as a broken connection.
 *
 * A hidden tab lets go of it: a browser has six connections for all of a site's tabs, and each link opens another.
 * One that has been granted `turn`, a promise, keeps it.
 */
export async function follow(session, name, { request = () => ({}), onState, onLines, signal, hasHeartbeat, turn }) {
  let hasTurn = false;
  const wakes = new EventTarget();
  const wake = () => wakes.dispatchEvent(new Event("wake"));
  const isPaused = () => document.hidden && !hasTurn;
  document.addEventListener("visibilitychange", wake, { signal });
  turn?.then(() => {
    hasTurn = true;
    wake();
  });

  for (let failures = 0; !signal?.aborted;) {
    if (isPaused()) {
      await next(wakes, "wake");
      continue;
    }
    const attempt = new AbortController();
    const stop = () => attempt.abort();
    let silence;
    const expectMore = () => {
      clearTimeout(silence);
      if (hasHeartbeat) silence = setTimeout(stop, PATIENCE_MS);
    };
    wakes.addEventListener("wake", () => isPaused() && stop(), { signal: attempt.signal });
    signal?.addEventListener("abort", stop, { signal: attempt.signal });
    try {
      expectMore();
      const response = await post(session, name, request(), attempt.signal);
      onState("live");
      failures = 0;
      for await (const lines of batches(response)) {
        expectMore();
        onLines(lines);
      }
    } catch (error) {
      if ([400, 401, 403].includes(error.status)) return onState("refused", error);
    } finally {
      clearTimeout(silence);
      stop();
    }
    if (signal?.aborted) return;
    onState(isPaused() ? "paused" : "reconnecting");
    await pause(failures++);
  }
}
