import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { actingFor, Client, confirm } from "sayso";

import {
  ALICE,
  answer,
  approve,
  as,
  asAlice,
  BOB,
  events,
  eventually,
  held,
  startSidecar,
  THREAD,
  waiting,
} from "./common.js";

const scaling = (options) => new Client().guard("scale", confirm("scales"), ({ replicas }) => replicas, options);
const scale = scaling();
const asked = (sidecar) => eventually("the question", async () => (await waiting(sidecar)).length);

/** Subscribes until the handler has returned for `times` conversations, and gives what it returned. */
async function handled(client, handler, { times = 1, ...options } = {}) {
  const outcomes = [];
  const subscription = client.subscribe(async (answers) => outcomes.push(await handler(answers)), options);
  await eventually("the handler", () => outcomes.length >= times).finally(subscription.close);
  return outcomes;
}

test("a call waits for its answer, even across a restart", async (t) => {
  const sidecar = await startSidecar(t);
  const running = asAlice(() => scaling({ waitMs: 60_000 })({ replicas: 5 }));
  await asked(sidecar);
  await sidecar.restart();
  await approve(sidecar);
  assert.equal(await running, 5);
});

test("a wait ends in a rejection, or held when its time is up", async (t) => {
  const sidecar = await startSidecar(t);
  const { id } = await held(asAlice(() => scaling({ waitMs: 30 })({ replicas: 5 })));
  const watching = sidecar.client.approval(id, { waitMs: 60_000 });
  await answer(sidecar, { approve: false, message: "no" });
  const { state, rejection } = await watching;
  assert.deepEqual([state, rejection], ["rejected", "no"]);
  await assert.rejects(sidecar.client.approval("ap_unknown", { waitMs: 60_000 }), { code: "not_found" });
});

test("a handler's call is tied to its answer, with its requester and labels", async (t) => {
  const { client } = await startSidecar(t);
  for (const [subject, replicas] of [
    [ALICE, 1],
    [BOB, 2],
  ]) {
    const { id } = await held(
      actingFor({ subject, conversation: THREAD, labels: { who: subject } }, () => scale({ replicas })),
    );
    await client.recordDecision({ subject, approvalIds: [id], approve: true });
  }
  const attempt = (replicas) => scale({ replicas }).catch((error) => error.reason);
  const [outcomes] = await handled(client, async () => [
    await attempt(1),
    await attempt(2),
    await attempt(1),
    await attempt(3),
  ]);
  assert.deepEqual(outcomes.slice(0, 3), [1, 2, "approval_used"]);
  // There were two requesters, so a new call acts for neither.
  assert.match(outcomes[3], /unknown_requester|role_too_low/);
});

test("other calls act for a lone requester, and a standing approval covers a repeat", async (t) => {
  const remember = { scope: '["scale"]', for: "1h", calls: 9 };
  const sidecar = await startSidecar(t, {
    rules: [{ name: "similar", tools: ["scale"], effect: "remember", remember }],
  });
  const { offer } = await held(as(BOB, () => scale({ replicas: 1 })));
  assert.deepEqual(offer, {
    rule: "similar",
    tools: ["scale"],
    scope: ["scale"],
    maxDurationMs: 3_600_000,
    maxCalls: 9,
  });
  await approve(sidecar, { standForMs: 60_000, standCalls: 1 });
  const handler = async () => [
    await scale({ replicas: 1 }),
    await scale({ replicas: 1 }),
    (await held(scale({ replicas: 2 }))).requester,
  ];
  assert.deepEqual(await handled(sidecar.client, handler), [[1, 1, BOB]]);
});

test("the prompt tells of a rejection and of a change", async (t) => {
  const sidecar = await startSidecar(t);
  await held(asAlice(() => scale({ replicas: 9 })));
  await answer(sidecar, { approve: false, message: "too many" });
  const { id } = await held(asAlice(() => scale({ replicas: 8 })));
  await sidecar.client.recordChange({ subject: ALICE, approvalId: id, patch: { replicas: 3 } });
  const [[prompt, ran]] = await handled(sidecar.client, async (answers) => [
    answers.prompt,
    await scale({ replicas: 3 }),
  ]);
  assert.match(prompt, /"replicas":9} was rejected.*too many.*"replicas":8} was changed.*"replicas":3/s);
  assert.equal(ran, 3);
});

test("a handler that throws, or that met an outage, is offered the answers again", async (t) => {
  const sidecar = await startSidecar(t);
  await held(asAlice(() => scale({ replicas: 5 })));
  await approve(sidecar);
  const tries = [
    () => Promise.reject(new RangeError("no model")),
    async () => {
      await sidecar.stop();
      await assert.rejects(scale({ replicas: 5 }));
      await sidecar.restart();
    },
    () => scale({ replicas: 5 }),
  ];
  t.mock.method(process, "emitWarning", () => {});
  const errors = [];
  const onError = (error, conversation) => errors.push([error.name, conversation]);
  assert.deepEqual(await handled(sidecar.client, () => tries.shift()(), { times: 2, leaseMs: 1000, onError }), [
    undefined,
    5,
  ]);
  assert.deepEqual(errors, [
    ["RangeError", THREAD],
    ["SidecarError", THREAD],
  ]);
  assert.equal((await events(sidecar, "CLAIM_FINISHED")).length, 1);
});

test("handlers are bounded, keep their leases, and see only their prefix", async (t) => {
  const sidecar = await startSidecar(t);
  for (const conversation of ["other", "chat/1", "chat/2"]) {
    await held(actingFor({ subject: ALICE, conversation }, () => scale({ replicas: 5 })));
    await approve(sidecar);
  }
  const claims = async (conversation) =>
    (await events(sidecar, "ANSWERS_CLAIMED")).filter((event) => event.conversation === conversation);
  const steps = [];
  async function handler({ conversation }) {
    steps.push(conversation);
    if (steps.length === 1)
      await eventually("a renewal", async () => (await sleep(50), (await claims(conversation)).length > 1));
    steps.push(conversation);
  }
  await handled(sidecar.client, handler, { times: 2, conversationPrefix: "chat/", concurrency: 1, leaseMs: 2000 });
  assert.deepEqual(steps, ["chat/1", "chat/1", "chat/2", "chat/2"]);
});
