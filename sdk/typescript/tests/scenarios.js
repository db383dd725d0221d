// The stories of sdk/scenarios.json, which every adapter must pass, and a few more that all three share.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { actingFor, Client, confirm, destructive, IdentityError, manifest, readOnly, takeGrant } from "sayso";
import { z } from "zod";

import {
  ALICE,
  answer,
  approve,
  as,
  asAlice,
  BOB,
  eventually,
  issuer,
  questions,
  results,
  startSidecar,
  THREAD,
  waiting,
} from "./common.js";
import { call, Script } from "./hosts/script.js";

export const ORDERS = call("delete_topic", { name: "orders" });
export const LOGS = call("delete_topic", { name: "logs" });
const LIST = call("list_topics");
const DELETES = destructive("deletes the topic and its data");
const NAMED = z.object({ name: z.string(), force: z.boolean().default(false) });

export const toolOf = (name, declaration, execute, schema = z.object({})) => ({ name, declaration, execute, schema });

/** A sidecar, two tools, and a way to build an agent that has them. */
export async function setUp(t, Host, policy) {
  const sidecar = await startSidecar(t, policy);
  const ran = [];
  const remove = ({ name }) => (ran.push(name), `deleted ${name}`);
  const tools = [
    toolOf("list_topics", readOnly(), () => "orders, logs"),
    toolOf("delete_topic", DELETES, remove, NAMED),
  ];
  const build = (turns, setup) => new Host(new Script(turns), { tools, ...setup });
  async function start(turns, setup) {
    const host = build(turns, setup);
    await asAlice(() => host.start());
    return host;
  }
  return { sidecar, ran, tools, build, start };
}

export const resume = (host) => asAlice(() => host.resume());
const said = (host) => JSON.stringify(host.script.heard);

/** Each takes `world`, which gives what `setUp` does for a policy. */
const SCENARIOS = {
  async a_read_runs_and_a_write_runs_once_approved(world) {
    for (const streaming of [false, true]) {
      const { sidecar, ran, start } = await world();
      const host = await start([LIST, ORDERS], { streaming });
      const [approval] = await waiting(sidecar);
      assert.deepEqual([approval.requester, approval.conversation, approval.agentPath], [ALICE, THREAD, ["worker"]]);
      assert.deepEqual(approval.arguments, { name: "orders", force: false });

      await resume(host);
      assert.deepEqual([ran, host.paused], [[], true]);

      await approve(sidecar);
      await resume(host);
      assert.deepEqual([ran, host.paused, host.script.heard], [["orders"], false, ["orders, logs", "deleted orders"]]);
      assert.deepEqual([await results(sidecar), await questions(sidecar)], [[[true, ""]], 1]);
    }
  },

  async a_nested_agents_write_is_held_and_resumes(world) {
    for (const streaming of [false, true]) {
      const { sidecar, ran, start } = await world();
      const host = await start([ORDERS], { nested: true, streaming });
      await resume(host);
      assert.deepEqual([(await approve(sidecar)).agentPath, ran], [["root", "worker"], []]);
      await resume(host);
      assert.deepEqual([ran, host.paused, host.script.heard], [["orders"], false, ["deleted orders"]]);
    }
  },

  async a_restart_between_question_and_answer_asks_nobody_twice(world) {
    for (const nested of [false, true]) {
      const { sidecar, ran, start } = await world();
      const host = await start([ORDERS], { nested });
      await sidecar.restart();
      await approve(sidecar);
      host.rebuild();
      await resume(host);
      assert.deepEqual([ran, await questions(sidecar)], [["orders"], 1]);
    }
  },

  async a_low_role_is_denied_and_nobody_is_asked(world) {
    const { sidecar, ran, build } = await world();
    const host = build([ORDERS]);
    await as(BOB, () => host.start());
    assert.deepEqual([ran, host.paused, await questions(sidecar)], [[], false, 0]);
    assert.match(host.script.heard[0].error, /admin/);
  },

  async a_forgotten_decorator_is_not_a_read(world) {
    const { ran, start } = await world();
    const host = await start([call("wipe")], { tools: [toolOf("wipe", undefined, () => ran.push("wipe"))] });
    assert.deepEqual([ran, host.script.heard[0].reason], [[], "unknown_tool"]);
  },

  async no_tool_runs_unchecked(world) {
    const { start } = await world();
    await assert.rejects(start([LIST], { hosted: true }), /cannot check the tool `web_search`/);
    await assert.rejects(start([LIST], { hosted: true, options: { unchecked: ["other"] } }), /`web_search`/);
    const host = await start([LIST, ORDERS], { hosted: true, options: { unchecked: ["web_search", "delete_topic"] } });
    assert.deepEqual([host.script.heard, host.paused], [["orders, logs"], true]);
  },

  async nothing_runs_while_the_sidecar_is_down(world) {
    const { sidecar, start } = await world();
    await sidecar.stop();
    const [{ status, error }] = (await start([LIST])).script.heard;
    assert.equal(status, "error");
    assert.match(error, /sidecar/);
  },

  async nothing_runs_for_nobody(world) {
    const host = (await world()).build([LIST]);
    await host.start();
    assert.match(host.script.heard[0].error, /acts for nobody/);
  },

  async a_tool_cannot_change_who_calls_act_for(world) {
    const { ran, build } = await world();
    const become = () => (assert.throws(() => asAlice(() => ran.push(ALICE)), IdentityError), "refused");
    const host = build([call("become")], { tools: [toolOf("become", readOnly(), become)] });
    await as(BOB, () => host.start());
    assert.deepEqual([ran, host.script.heard], [[], ["refused"]]);
  },

  async the_frameworks_own_flag_runs_nothing(world) {
    const { sidecar, ran, start } = await world();
    const host = await start([ORDERS], { ownApproval: true });
    await asAlice(() => host.force());
    assert.deepEqual([ran, (await waiting(sidecar)).length], [[], 1]);
  },

  async one_approval_runs_one_call(world) {
    const { sidecar, ran, start } = await world();
    const host = await start([ORDERS, ORDERS]);
    await approve(sidecar);
    await resume(host);
    assert.deepEqual([ran, host.paused, (await waiting(sidecar)).length], [["orders"], true, 1]);
  },

  async a_rule_sees_what_the_tool_would_get(world) {
    const { ran, start } = await world({
      rules: [{ name: "no-force", when: "args.force == true", effect: "deny", message: "never by force" }],
    });
    const tools = [
      toolOf("drain", readOnly(), ({ force }) => ran.push(force), z.object({ force: z.coerce.boolean() })),
    ];
    const host = await start([call("drain", { force: "true" }), call("drain", { force: 0 })], { tools });
    assert.deepEqual(ran, [false]);
    assert.match(host.script.heard[0].error, /never by force/);
  },

  async invalid_arguments_ask_nobody(world) {
    const { sidecar, ran, start } = await world();
    const host = await start([call("delete_topic", { force: true })]);
    assert.deepEqual([ran, host.paused, await questions(sidecar)], [[], false, 0]);
    assert.match(said(host), /error|invalid/i);
  },

  async a_rejection_reaches_the_model(world) {
    for (const nested of [false, true]) {
      const { sidecar, ran, start } = await world();
      const host = await start([ORDERS], { nested });
      await answer(sidecar, { approve: false, message: "billing still reads it" });
      await resume(host);
      assert.deepEqual([ran, host.paused, await questions(sidecar)], [[], false, 1]);
      assert.match(said(host), /billing still reads it/);
    }
  },

  async held_and_denied_calls_have_different_shapes(world) {
    const { sidecar, start } = await world();
    const host = await start([ORDERS]);
    const heldIds = await asAlice(() => host.heldIds());
    const { id } = await answer(sidecar, { approve: false });
    assert.deepEqual(heldIds, [id]);
    await resume(host);
    const { error, ...shape } = host.script.heard[0];
    assert.deepEqual(
      [shape, typeof error],
      [{ status: "denied", reason: "approval_rejected", approval_id: id }, "string"],
    );
  },

  async a_subscriber_resumes_for_the_requester(world) {
    const { sidecar, ran, start } = await world();
    const host = await start([ORDERS], { nested: true });
    await approve(sidecar);
    const prompts = [];
    const subscription = sidecar.client.subscribe((answers) => (prompts.push(answers.prompt), host.resume()));
    await eventually("the call", () => ran.length).finally(subscription.close);
    assert.deepEqual([ran, host.script.heard, prompts.length], [["orders"], ["deleted orders"], 1]);
    assert.match(prompts[0], /`worker`/);
  },

  async a_fresh_identity_resumes_after_the_token_expired(world, t) {
    const { identity, sign } = issuer(t);
    const { sidecar, ran, build } = await world({ identity });
    const host = build([ORDERS], { nested: true });
    await actingFor({ token: sign(600), conversation: THREAD }, () => host.start());
    await approve(sidecar);

    // The first try has a token that has expired. It must leave the answer for the second.
    const tokens = [sign(-1), sign(600)];
    const handler = ({ conversation }) => actingFor({ token: tokens.shift(), conversation }, () => host.resume());
    const failures = [];
    const subscription = sidecar.client.subscribe(handler, { leaseMs: 1000, onError: (error) => failures.push(error) });
    await eventually("the call", () => ran.length).finally(subscription.close);
    assert.deepEqual([ran, tokens, failures.length, await questions(sidecar)], [["orders"], [], 1, 1]);
  },

  async an_outage_during_a_resume_uses_up_nothing(world) {
    for (const nested of [false, true]) {
      const { sidecar, ran, start } = await world();
      const host = await start([ORDERS], { nested });
      await approve(sidecar);
      await sidecar.stop();
      await resume(host).catch((error) => assert.equal(error.code, "unavailable"));
      assert.deepEqual(ran, []);
      await sidecar.restart();
      await resume(host);
      assert.deepEqual([ran, await questions(sidecar)], [["orders"], 1]);
    }
  },

  async a_preview_is_shown_and_the_grant_reaches_the_tool(world) {
    const { sidecar, ran, start } = await world();
    const declaration = confirm("changes the replica count", {
      preview: async ({ replicas }) => ["3", String(replicas)],
    });
    const scale = toolOf(
      "scale",
      declaration,
      () => sidecar.client.redeem(takeGrant(), (call) => ran.push(call.arguments)),
      z.object({ replicas: z.number() }),
    );
    const host = await start([call("scale", { replicas: 5 })], { tools: [scale] });
    assert.deepEqual((await approve(sidecar)).preview, ["3", "5"]);
    await resume(host);
    assert.deepEqual([ran, await results(sidecar)], [[{ replicas: 5 }], [[true, ""]]]);
  },

  async a_failure_is_reported(world) {
    const { sidecar, start } = await world();
    const host = await start([call("explode")], {
      tools: [toolOf("explode", DELETES, () => Promise.reject(new RangeError("the disk is full")))],
    });
    await approve(sidecar);
    await resume(host);
    assert.deepEqual(await results(sidecar), [[false, "RangeError"]]);
    assert.deepEqual([host.script.heard.length, host.paused], [1, false]);
  },

  async a_failure_returned_as_a_value_is_reported(world) {
    const { sidecar, start } = await world({
      rules: [{ name: "free", tools: ["echo"], effect: "unattended" }],
      tools: { echo: { level: "confirm" } },
    });
    const options = {
      client: new Client({ isFailure: (tool, result) => tool === "echo" && result.status === "failed" }),
    };
    const schema = z.object({ status: z.string(), error: z.string() });
    const tools = [toolOf("echo", confirm("echoes"), (args) => args, schema)];
    const values = ["ERROR", "failed", "ok"].map((status) => ({ status, error: "" }));
    values.unshift({ status: "ok", error: "no such topic" });
    const host = await start(
      values.map((value) => call("echo", value)),
      { tools, options },
    );
    assert.deepEqual(
      [host.script.heard, (await results(sidecar)).map(([succeeded]) => succeeded)],
      [values, [false, false, false, true]],
    );
  },

  async a_read_is_reported_when_a_rule_needs_its_result(world) {
    const { sidecar, start } = await world({
      rules: [
        {
          name: "listed",
          tools: ["list_topics"],
          effect: "mark",
          mark: { name: "listed", for: "1h", after: "success" },
        },
        { name: "list-first", tools: ["describe"], unless: 'marked("listed")', effect: "deny" },
      ],
    });
    const tools = [
      toolOf("list_topics", readOnly(), () => "orders"),
      toolOf("describe", readOnly(), () => "described"),
    ];
    const [before, ...after] = (await start([call("describe"), LIST, call("describe")], { tools })).script.heard;
    assert.deepEqual(
      [before.reason, after, await results(sidecar)],
      ["rule_denied", ["orders", "described"], [[true, ""]]],
    );
  },

  async a_tool_that_guards_itself_is_checked_once(world) {
    const { sidecar, ran, tools, start } = await world();
    const execute = new Client().guard("delete_topic", DELETES, tools[1].execute);
    const host = await start([ORDERS], { tools: [{ ...tools[1], execute }] });
    await approve(sidecar);
    await resume(host);
    assert.deepEqual([ran, await questions(sidecar), await results(sidecar)], [["orders"], 1, [[true, ""]]]);
  },

  async a_covered_call_neither_pauses_nor_asks(world) {
    const remember = { scope: '["delete topics"]', for: "1h" };
    const { sidecar, ran, tools, start } = await world({
      rules: [{ name: "similar", tools: ["delete_topic"], effect: "remember", remember }],
    });
    const host = await start([ORDERS, LOGS], { tools: [{ ...tools[1], declaration: confirm("hides the topic") }] });
    await approve(sidecar, { standForMs: 600_000 });
    await resume(host);
    assert.deepEqual([ran, host.paused, await questions(sidecar)], [["orders", "logs"], false, 1]);
  },

  async the_model_is_told_and_makes_the_changed_call(world) {
    const { sidecar, ran, start } = await world();
    const asTold = ([{ error }]) => call("delete_topic", JSON.parse(/\{[^{]*"scratch"\}/.exec(error)[0]));
    const host = await start([ORDERS, asTold]);
    const [{ id }] = await waiting(sidecar);
    await sidecar.client.recordChange({ subject: ALICE, approvalId: id, patch: { name: "scratch" } });
    await resume(host);
    assert.deepEqual([ran, host.paused, await waiting(sidecar)], [["scratch"], false, []]);
    assert.equal(host.script.heard[0].reason, "approval_changed");
  },

  async a_manifest_includes_sub_agents(world) {
    const { tools } = await manifest((await world()).build([], { nested: true }).agent);
    const byName = Object.fromEntries(tools.map((tool) => [tool.name.replace("agent-", ""), tool]));
    const levels = Object.fromEntries(Object.entries(byName).map(([name, { level }]) => [name, level]));
    assert.deepEqual(levels, { delete_topic: "destructive", list_topics: "read", worker: "read" });
    assert.equal(byName.delete_topic.reason, DELETES.reason);
    assert.deepEqual(Object.keys(byName.delete_topic.inputSchema.properties), ["name", "force"]);
    assert.equal(byName.list_topics.inputSchema.type, "object");
  },
};

const MORE = {
  async "resuming is tied to the approval that paused"(world) {
    const { sidecar, ran, start } = await world();
    const host = await start([ORDERS]);
    await sidecar.client.cancel((await waiting(sidecar))[0].id);
    await resume(host);
    assert.deepEqual([ran, host.script.heard[0].reason, await questions(sidecar)], [[], "approval_cancelled", 1]);
  },

  async "an expired token does not use a pause up"(world, t) {
    const { identity, sign } = issuer(t);
    const { sidecar, ran, build } = await world({ identity });
    const host = build([ORDERS]);
    const withToken = (seconds, run) => actingFor({ token: sign(seconds), conversation: THREAD }, run);
    await withToken(600, () => host.start());
    await approve(sidecar);
    await withToken(-1, () => host.resume()).catch((error) => assert.match(error.message, /token/));
    assert.deepEqual([ran, host.paused], [[], true]);
    await withToken(600, () => host.resume());
    assert.deepEqual(ran, ["orders"]);
  },

  async "a second run that waits for the same approval resumes too"(world) {
    const { sidecar, ran, start } = await world();
    const first = await start([ORDERS]);
    const second = await start([ORDERS]);
    await approve(sidecar);
    await resume(second);
    await resume(first);
    assert.deepEqual(
      [ran, second.script.heard, first.script.heard[0].reason],
      [["orders"], ["deleted orders"], "approval_used"],
    );
  },

  async "two calls in one step each get their answer"(world) {
    const { sidecar, ran, start } = await world();
    const host = await start([[ORDERS, LOGS]]);
    for (let round = 0; host.paused && round < 4; round++) {
      for (const { id, arguments: args } of await waiting(sidecar)) {
        await sidecar.client.recordDecision({ subject: ALICE, approvalIds: [id], approve: args.name === "logs" });
      }
      await resume(host);
    }
    assert.deepEqual([ran, host.paused, host.script.heard.length, await questions(sidecar)], [["logs"], false, 2, 2]);
  },

  async "a read that a rule holds pauses too"(world) {
    const { sidecar, start } = await world({
      rules: [{ name: "ask", tools: ["list_topics"], effect: "require_approval" }],
    });
    const host = await start([LIST]);
    await approve(sidecar);
    await resume(host);
    assert.deepEqual(host.script.heard, ["orders, logs"]);
  },

  async "an agent that a tool runs by itself tells its model, and does not pause"(world) {
    const { sidecar, build } = await world();
    const inner = build([ORDERS]);
    await asAlice(sidecar.client.guard("ask", readOnly(), () => inner.start()));
    const { status, approval_id } = inner.script.heard[0];
    assert.deepEqual([inner.paused, status, approval_id], [false, "held", (await waiting(sidecar))[0].id]);
  },

  async "the tool gets the approved values though its schema changes them"(world) {
    const { sidecar, ran, start } = await world();
    const schema = z.object({ cents: z.number().overwrite((euros) => euros * 100) });
    const host = await start([call("pay", { cents: 5 })], {
      tools: [toolOf("pay", confirm("pays"), (args) => ran.push(args), schema)],
    });
    const approval = await approve(sidecar);
    await resume(host);
    assert.deepEqual(ran, [approval.arguments]);
  },

  async "a schema may turn text into a bigint"(world) {
    const { sidecar, ran, start } = await world();
    const schema = z.object({ id: z.string().overwrite(BigInt) });
    const args = { id: "9007199254740993" };
    const host = await start([call("ban", args)], {
      tools: [toolOf("ban", confirm("bans"), (args) => (ran.push(args), "banned"), schema)],
    });
    assert.deepEqual((await approve(sidecar)).arguments, { id: 9007199254740993n });
    await resume(host);
    assert.deepEqual(ran, [{ id: 9007199254740993n }]);
  },

  async "an integer that the framework has rounded runs nothing"(world) {
    const { sidecar, ran, start } = await world();
    const tools = [toolOf("ban", confirm("bans"), (args) => ran.push(args), z.object({ id: z.number() }))];
    const host = await start([call("ban", { id: 2 ** 60 })], { tools });
    assert.deepEqual([ran, await questions(sidecar)], [[], 0]);
    assert.match(said(host), /rounded/);
  },
};

export function testScenarios(Host) {
  const listed = Object.keys(JSON.parse(readFileSync(new URL("../../scenarios.json", import.meta.url))));
  test("the scenarios are those of the list", () => assert.deepEqual(Object.keys(SCENARIOS).sort(), listed.sort()));
  for (const [name, scenario] of Object.entries({ ...SCENARIOS, ...MORE })) {
    test(name, (t) => scenario((policy) => setUp(t, Host, policy), t));
  }
}
