import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import {
  actingFor,
  ApprovalRequired,
  ArgumentError,
  CallChanged,
  Client,
  confirm,
  declared,
  Denied,
  destructive,
  IdentityError,
  parseJson,
  readOnly,
  SidecarError,
  stringifyJson,
  takeGrant,
} from "sayso";

import { Checker } from "../dist/adapter.js";
import { ALICE, approve, as, asAlice, BOB, held, rejection, results, startSidecar, THREAD, waiting } from "./common.js";

const echo = (args) => args;
const write = (tool = echo, declaration = destructive("deletes")) =>
  new Client().guard("delete_topic", declaration, tool);

test("a write is held, and then runs once", async (t) => {
  const { client } = await startSidecar(t);
  const call = () => asAlice(() => write()({ name: "orders" }));
  const approval = await held(call());
  assert.deepEqual(
    [approval.state, approval.level, approval.reason, approval.waitingFor],
    ["pending", "destructive", "deletes", [ALICE]],
  );
  assert.ok(approval.expireTime > new Date());
  const reply = { subject: ALICE, conversation: THREAD, text: "approve", sent: new Date(Date.now() + 1) };
  assert.equal((await client.recordReply({ ...reply, shown: [] })).outcome, "refused");
  assert.deepEqual((await client.recordReply(reply)).approvals[0].approvers, [ALICE]);
  assert.deepEqual(await call(), { name: "orders" });
  assert.notEqual((await held(call())).id, approval.id);
});

test("a denial has its reason, and a limit says when to retry", async (t) => {
  const sidecar = await startSidecar(t, {
    rules: [{ name: "slow", tools: ["delete_topic"], effect: "limit", limit: { calls: 1, per: "1h" } }],
  });
  await assert.rejects(as(BOB, write(assert.fail, confirm("scales", { role: "admin" }))), {
    name: "Denied",
    reason: "role_too_low",
  });
  await held(asAlice(write()));
  await approve(sidecar);
  await asAlice(write());
  const { reason, retryAfterMs } = await rejection(asAlice(write()), Denied);
  assert.ok(reason === "rate_limited" && retryAfterMs > 60_000, `${reason} ${retryAfterMs}`);
});

test("the tool runs on a copy of what was checked, and gets the host's own parameters as they are", async (t) => {
  await startSidecar(t);
  let reads = 0;
  const args = {
    list: [1],
    at: new Date(0),
    absent: undefined,
    get count() {
      return ++reads;
    },
    ...JSON.parse('{"__proto__": {"admin": true}}'),
  };
  const context = new Map();
  const running = asAlice(() => write((...all) => all, readOnly())(args, context));
  args.list.push(2);
  args.at.setTime(1);
  const [got, own] = await running;
  assert.equal(
    JSON.stringify(got),
    '{"list":[1],"at":"1970-01-01T00:00:00.000Z","count":1,"__proto__":{"admin":true}}',
  );
  assert.equal(own, context);
});

test("large integers stay exact, to the approver, through a change and in a grant", async (t) => {
  const { client } = await startSidecar(t);
  const args = {
    id: 2n ** 53n + 1n,
    low: -(2n ** 63n),
    small: 7,
    text: 'a "12345678901234567890" \\',
    ratio: 0.1234567890123456,
  };
  const call = (args) => asAlice(() => write(() => takeGrant().arguments)(args));
  const approval = await held(call(args));
  assert.deepEqual(approval.arguments, args);
  assert.notEqual((await held(call({ ...args, id: 2n ** 53n }))).id, approval.id);
  await client.recordChange({ subject: ALICE, approvalId: approval.id, patch: { id: 2n ** 64n - 1n } });
  const changed = await rejection(call(args), CallChanged);
  assert.deepEqual(await call(changed.arguments), { ...args, id: 2n ** 64n - 1n });
});

test("parseJson and stringifyJson agree, and refuse what is not JSON", () => {
  const text = '[123456789012345678901234567890,9007199254740991,1.2345678901234568e+30,{"12345678901234567890":null}]';
  assert.deepEqual(
    parseJson(text).map((item) => typeof item),
    ["bigint", "number", "number", "object"],
  );
  assert.equal(stringifyJson(parseJson(text)), text);
  for (const bad of ["012345678901234567890", "{12345678901234567890:1}"])
    assert.throws(() => parseJson(bad), SyntaxError);
});

test("an argument with no faithful form asks nobody, and is not quoted", async (t) => {
  const sidecar = await startSidecar(t);
  const cycle = {};
  cycle.cycle = cycle;
  const hidden = { secret: "hunter2", toJSON: () => "harmless" };
  for (const value of [
    NaN,
    2 ** 53,
    "hunter2\ud800",
    new Map(),
    Buffer.from("hunter2"),
    [undefined],
    new Date(NaN),
    cycle,
    hidden,
  ]) {
    const { message } = await rejection(
      asAlice(() => write()({ value })),
      ArgumentError,
    );
    assert.match(message, /^`value` holds (?!.*hunter2)/);
  }
  await rejection(
    asAlice(() => write()("orders")),
    ArgumentError,
  );
  assert.deepEqual(await waiting(sidecar), []);
});

test("logging an error does not print the arguments", async (t) => {
  await startSidecar(t);
  const error = await rejection(
    asAlice(() => write()({ password: "hunter2" })),
    ApprovalRequired,
  );
  assert.doesNotMatch(inspect(error) + JSON.stringify(error), /hunter2/);
  assert.equal(error.approval.arguments.password, "hunter2");
});

test("each of many concurrent calls keeps its own identity and labels", async (t) => {
  const { client } = await startSidecar(t, { roles: { default: "admin" } });
  const names = Array.from({ length: 110 }, (_, n) => `p${n}@example.com`);
  const tool = write();
  const ask = (name) =>
    actingFor({ subject: name, conversation: name, labels: { name } }, async () => (await 0, held(tool({ name }))));
  await Promise.all(names.map(ask));
  const approvals = await client.approvals();
  assert.equal(approvals.length, names.length);
  for (const each of approvals)
    assert.deepEqual([each.requester, each.labels.name], [each.arguments.name, each.conversation]);
});

test("neither a tool nor its preview can change the identity", async (t) => {
  await startSidecar(t);
  const become = () => asAlice(() => ["", ""]);
  await rejection(as(BOB, write(become, readOnly())), IdentityError);
  await rejection(as(BOB, write(echo, readOnly({ preview: become }))), IdentityError);
  assert.deepEqual(await asAlice(write(become, readOnly())), ["", ""]);
  await rejection(write()(), IdentityError);
});

test("a call is judged by its content", async (t) => {
  await startSidecar(t);
  const bash = new Client().guard("bash", confirm("runs a command", { shell: "command" }), () => "ran");
  assert.equal(await asAlice(() => bash({ command: "git diff | head" })), "ran");
  const { level, effects } = await held(asAlice(() => bash({ command: "git push --force" })));
  assert.deepEqual([level, effects.length > 0], ["destructive", true]);
});

test("a grant works once, for its own call, and the executor reports", async (t) => {
  const sidecar = await startSidecar(t);
  const { client } = sidecar;
  await held(asAlice(() => write(takeGrant)({ name: "orders" })));
  await approve(sidecar);
  const grant = await asAlice(() => write(takeGrant)({ name: "orders" }));
  assert.deepEqual(await results(sidecar), []);
  await assert.rejects(client.redeem({ ...grant, arguments: { name: "logs" } }, assert.fail), {
    reason: "grant_mismatch",
  });
  const run = ({ requester, approvers }) => Promise.reject(new RangeError(`${requester} ${approvers}`));
  await assert.rejects(client.redeem(grant, run), { message: `${ALICE} ${ALICE}` });
  await assert.rejects(client.redeem(grant, assert.fail), { reason: "grant_used" });
  assert.deepEqual(await results(sidecar), [[false, "RangeError"]]);
  await assert.rejects(asAlice(write(takeGrant, readOnly())), /no grant here/);
});

test("a read's result is withheld if a rule needs it and it cannot be reported, and a write's is not", async (t) => {
  const mark = { name: "untrusted", for: "1h", after: "success" };
  const sidecar = await startSidecar(t, { rules: [{ name: "outside", tools: ["fetch"], effect: "mark", mark }] });
  const crash = async () => (await sidecar.stop(), "done");
  await rejection(asAlice(new Client().guard("fetch", readOnly(), crash)), SidecarError);

  await sidecar.restart();
  await held(asAlice(write(crash)));
  await approve(sidecar);
  const warned = t.mock.method(process, "emitWarning", () => {});
  assert.equal(await asAlice(write(crash)), "done");
  assert.match(warned.mock.calls[0].arguments[0], /result of `delete_topic` .* was not recorded/);
});

test("an adapter's check covers one guarded call, and only the same one", async (t) => {
  const sidecar = await startSidecar(t);
  const toolCall = { tool: "delete_topic", declaration: destructive("deletes"), args: { name: "orders" } };
  const checker = new Checker("worker", {});
  await held(asAlice(() => checker.run(toolCall, assert.fail)));
  await approve(sidecar);
  const inside = async (args) => {
    await held(write()({ name: "logs" }));
    await held(new Client().guard("other", toolCall.declaration, echo)(args));
    await held(write(echo, destructive("deletes", { preview: () => ["a", "b"] }))(args));
    assert.deepEqual(await write()(args), args);
    await held(write()(args));
  };
  await asAlice(() => checker.run(toolCall, inside));
});

test("mistakes are refused where they are made", async () => {
  const client = new Client();
  const mistakes = [
    [() => confirm(" "), /needs a reason/],
    [() => readOnly({ writes: ["path"] }), /not readOnly/],
    [() => readOnly({ reads: "path" }), /take a list/],
    [() => confirm("x", { rol: "admin" }), /no option `rol`/],
    [() => confirm("x", { role: "root" }), /`role` must/],
    [() => confirm("x", { sql: "query" }), /`dialect`/],
    [() => confirm("x", { program: "git" }), /needs `argv`/],
    [() => declared(readOnly(), declared(confirm("x"), {})), /already declared/],
    [() => client.guard("x", readOnly, echo), /expected a declaration/],
    [() => client.guard("x", readOnly(), write()), /guarded already/],
    [() => client.guard("x", readOnly(), async function* () {}), /generator/],
    [() => actingFor({ subject: ALICE, token: "t", conversation: THREAD }, assert.fail), /not both/],
    [() => actingFor({ subject: "", conversation: THREAD }, assert.fail), /subject must/],
    [() => actingFor({ subject: ALICE }, assert.fail), /conversation must/],
    [() => actingFor({ conversation: THREAD, labels: { n: 1 } }, assert.fail), /must be text/],
    [() => new Client("unix:///run/sayso.sock"), /object of options/],
    [() => new Client({ timeoutMs: 0 }), /timeoutMs/],
    [() => client.subscribe(echo, { leaseMs: 30 }), /leaseMs/],
    [() => client.recordDecision({ subject: ALICE, approvalIds: [], approve: "false" }), /true or false/],
    [
      () => client.recordDecision({ subject: ALICE, approvalIds: [], approve: true, standForMs: 1, standCalls: 0 }),
      /at least 1/,
    ],
    [() => asAlice(write(echo, readOnly({ preview: () => "after" }))), /two strings/],
  ];
  for (const [mistake, message] of mistakes) await assert.rejects(async () => mistake(), message);
});
