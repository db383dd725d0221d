// Calls to the sidecar. A session travels in a header and nowhere else.

const LONGEST_RETRY_MS = 5000;

const failure = (status, message) => Object.assign(new Error(message), { status });

function parse(line) {
  const value = JSON.parse(line);
  if (!value?.error) return value;
  if (value.error.status === 401) dispatchEvent(new Event("unauthenticated"));
  throw failure(value.error.status, value.error.message);
}

async function post(session, name, body, signal) {
  const headers = { "content-type": "application/json" };
  if (session) headers.authorization = `Bearer ${session.token}`;
  // Under `no-referrer`, some browsers would send `Origin: null`.
  const options = { method: "POST", headers, body: JSON.stringify(body), referrerPolicy: "same-origin", signal };
  const response = await fetch(`/console/api/${name}`, options).catch(() => {
    throw failure(0, "the sidecar cannot be reached");
  });
  if (response.ok) return response;
  if (response.headers.get("content-type") === "application/json") parse(await response.text());
  throw failure(response.status, `the sidecar answered with status ${response.status}`);
}

export async function call(session, name, body = {}, signal = undefined) {
  return parse(await (await post(session, name, body, signal)).text());
}

async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  try {
    for (let chunk; !(chunk = await reader.read()).done;) {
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
 * connection's first lines, "reconnecting", or "refused" and the error.
 *
 * A hidden tab lets go of it: a browser has six connections for all of a site's tabs, and each link opens another.
 */
export async function follow(session, name, { request = () => ({}), onState, onLines, signal }) {
  for (let wait = 250; !signal?.aborted;) {
    if (document.hidden) await next(document, "visibilitychange");
    const attempt = new AbortController();
    const stop = () => attempt.abort();
    next(document, "visibilitychange", attempt.signal).then(stop);
    if (signal?.aborted) return;
    if (signal) next(signal, "abort", attempt.signal).then(stop);
    try {
      const response = await post(session, name, request(), attempt.signal);
      onState("live");
      wait = 250;
      for await (const lines of batches(response)) onLines(lines);
    } catch (error) {
      if ([400, 401, 403].includes(error.status)) return onState("refused", error);
    } finally {
      stop();
    }
    if (signal?.aborted) return;
    onState("reconnecting");
    await new Promise((resolve) => setTimeout(resolve, wait));
    wait = Math.min(wait * 2, LONGEST_RETRY_MS);
  }
}
