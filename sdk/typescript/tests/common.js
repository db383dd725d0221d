// The people and the moves that most tests share.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { actingFor, ApprovalRequired } from "sayso";
import { Sidecar } from "sayso/testing";

import { gateOf } from "../dist/client.js";

process.env.MASTRA_TELEMETRY_DISABLED = "1";

export const ALICE = "alice@example.com";
export const BOB = "bob@example.com";
export const THREAD = "thread-1";

export const as = (subject, run) => actingFor({ subject, conversation: THREAD }, run);
export const asAlice = (run) => as(ALICE, run);

/** Alice is an admin, Bob an operator, and anyone else a viewer. */
export async function startSidecar(t, sections = {}, flags = []) {
  const policy = JSON.stringify({ version: 1, roles: { admin: [ALICE], operator: [BOB] }, ...sections });
  const sidecar = await Sidecar.start({ policy, flags });
  t.after(() => sidecar.close());
  return sidecar;
}

/** A server that is not a working sidecar. */
export async function standIn(t, respond) {
  const socket = join(folder(t), "s");
  const server = createServer(respond).listen(socket);
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return { server, address: `unix://${socket}` };
}

export function folder(t) {
  const path = mkdtempSync(join(tmpdir(), "sayso-test-"));
  t.after(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export async function rejection(promise, kind) {
  const error = await promise.then(
    () => assert.fail("it was not refused"),
    (error) => error,
  );
  if (!(error instanceof kind)) throw error;
  return error;
}

export const held = async (promise) => (await rejection(promise, ApprovalRequired)).approval;

export async function waiting(sidecar) {
  return (await sidecar.client.approvals()).filter((approval) => approval.state === "pending");
}

/** The requester answers the one pending call. */
export async function answer(sidecar, decision) {
  const [approval, ...others] = await waiting(sidecar);
  assert.deepEqual(others, []);
  const recorded = await sidecar.client.recordDecision({
    subject: approval.requester,
    approvalIds: [approval.id],
    ...decision,
  });
  assert.equal(recorded.outcome, "recorded", recorded.message);
  return approval;
}

export const approve = (sidecar, more) => answer(sidecar, { approve: true, ...more });

export async function events(sidecar, kind) {
  const request = { kinds: [`EVENT_KIND_${kind}`] };
  const found = [];
  const { connection } = gateOf(sidecar.client);
  for await (const { event } of connection.stream(
    "AdminService/StreamAudit",
    request,
    "admin",
    AbortSignal.timeout(30_000),
  )) {
    found.push(event);
  }
  return found;
}

export const questions = async (sidecar) => (await events(sidecar, "APPROVAL_REQUESTED")).length;

export async function results(sidecar) {
  return (await events(sidecar, "RESULT_REPORTED")).map((event) => [event.succeeded, event.message ?? ""]);
}

export async function eventually(what, condition) {
  for (const deadline = Date.now() + 20_000; !(await condition()); await sleep(10)) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
  }
}

/** A policy's `identity` that requires JWTs, and a way to sign Alice's. */
export function issuer(t) {
  const secret = "0123456789abcdef".repeat(4);
  const file = join(folder(t), "secret");
  writeFileSync(file, secret, { mode: 0o600 });
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  return {
    identity: {
      require_verified: true,
      issuers: [{ issuer: "https://idp.example.com", hmac_secret_file: file, requester_audience: "agent" }],
    },
    sign(secondsLeft) {
      const exp = Math.floor(Date.now() / 1000) + secondsLeft;
      const claims = { iss: "https://idp.example.com", aud: "agent", sub: ALICE, exp };
      const signed = `${encode({ alg: "HS256", typ: "JWT" })}.${encode(claims)}`;
      return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
    },
  };
}

/** The sidecar's port, from its log. */
export async function portOf(sidecar) {
  const find = () =>
    /(?:listen|grpc)\D*127\.0\.0\.1:(\d+)/i.exec(readFileSync(join(sidecar.stateDir, "../log"), "utf8"));
  await eventually("the port", find);
  return Number(find()[1]);
}

export const tokenFileOf = (sidecar, credential) => join(sidecar.stateDir, "tokens", `${credential}.token`);
