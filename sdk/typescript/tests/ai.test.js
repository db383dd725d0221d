import assert from "node:assert/strict";
import { test } from "node:test";

import { generateText, streamText, ToolLoopAgent } from "ai";
import { confirm, declared, IdentityError, readOnly } from "sayso";
import { applyAnswers, asTool, guard } from "sayso/ai";
import { z } from "zod";

import { approve, as, asAlice, BOB, questions, results } from "./common.js";
import { AiHost } from "./hosts/ai.js";
import { call, languageModel, Script } from "./hosts/script.js";
import { ORDERS, resume, setUp, testScenarios, toolOf } from "./scenarios.js";

testScenarios(AiHost);

const world = (t, policy) => setUp(t, AiHost, policy);

test("streamText and generateText take guarded settings, and guarding twice checks once", async (t) => {
  for (const generate of [generateText, streamText]) {
    const { sidecar, ran, tools } = await world(t);
    const { declaration, schema: inputSchema, execute } = tools[1];
    const settings = guard(
      guard({
        model: languageModel(new Script([ORDERS])),
        tools: { delete_topic: declared(declaration, { inputSchema, execute }) },
      }),
    );
    const messages = [{ role: "user", content: "Go." }];
    const run = () =>
      asAlice(async () => messages.push(...(await (await generate({ ...settings, messages })).responseMessages)));
    await run();
    await approve(sidecar);
    assert.deepEqual(await asAlice(() => applyAnswers(messages)), []);
    await run();
    assert.deepEqual([ran, await questions(sidecar)], [["orders"], 1]);
  }
});

test("guard refuses an agent, whose tools it could not change", () => {
  const agent = new ToolLoopAgent({ model: languageModel(new Script([])), tools: {} });
  assert.throws(() => guard(agent), /takes settings/);
  assert.throws(() => asTool(agent, "Works."), /went through guard/);
});

test("a tool with no execute, and one that the SDK binds to other tools, must be accepted", () => {
  const caller = { inputSchema: z.object({}), execute() {}, experimental_toolCaller: { type: "local" } };
  assert.throws(() => guard({ tools: { caller } }), /`caller`, which calls other tools/);
  assert.throws(
    () => guard({ tools: { ask_user: { inputSchema: z.object({}) } } }),
    /`ask_user`, which has no `execute`/,
  );
});

test("the tools that prepareCall adds are checked", async (t) => {
  const { ran, start } = await world(t);
  const prepareCall = (call) => ({
    ...call,
    tools: { ...call.tools, wipe: { inputSchema: z.object({}), execute: () => ran.push("wipe") } },
  });
  const host = await start([call("wipe"), ORDERS], { settings: { prepareCall } });
  assert.deepEqual([ran, host.script.heard[0].reason, host.paused], [[], "unknown_tool", true]);
});

test("the host's own toolApproval still denies and pauses, and cannot approve", async (t) => {
  const { sidecar, ran, tools, start } = await world(t);
  await start([ORDERS], { settings: { toolApproval: () => "denied" } });
  assert.equal(await questions(sidecar), 0);

  const own = await start([call("list_topics")], { tools: [{ ...tools[0], extra: { needsApproval: () => true } }] });
  assert.deepEqual(await asAlice(() => applyAnswers(own.messages)), []);
  assert.deepEqual([own.paused, own.messages.at(-1).role], [true, "assistant"]);

  const host = await start([ORDERS], { settings: { toolApproval: { delete_topic: "approved" } } });
  assert.deepEqual([ran, host.paused], [[], true]);
});

test("a tool that yields is checked before it starts, and reported when it ends", async (t) => {
  const { sidecar, ran, start } = await world(t);
  async function* execute() {
    yield "starting";
    assert.throws(() => as(BOB, () => {}), IdentityError);
    ran.push(await results(sidecar));
    yield { status: "error" };
  }
  const host = await start([call("deploy")], {
    tools: [toolOf("deploy", confirm("deploys"), execute)],
    streaming: true,
  });
  assert.deepEqual(ran, []);
  await approve(sidecar);
  await resume(host);
  assert.deepEqual(
    [ran, host.script.heard, await results(sidecar)],
    [[[]], [{ status: "error" }], [[false, "returned an error"]]],
  );
});

test("a stream that a plain function returns runs inside its check", async (t) => {
  const { start } = await world(t);
  async function* steps() {
    assert.throws(() => as(BOB, () => {}), IdentityError);
    yield* ["first", "last"];
  }
  const host = await start([call("tail")], { tools: [toolOf("tail", readOnly(), () => steps())] });
  assert.deepEqual(host.script.heard, ["last"]);
});

test("a denial does not go through toModelOutput", async (t) => {
  const { start } = await world(t);
  const extra = { toModelOutput: ({ output }) => ({ type: "text", value: output.rows.join() }) };
  const tools = [readOnly(), undefined].map((declaration, n) => ({
    ...toolOf(`query${n}`, declaration, () => ({ rows: [1, 2] })),
    extra,
  }));
  const [allowed, denied] = (await start([call("query0"), call("query1")], { tools })).script.heard;
  assert.deepEqual([allowed, denied.status], ["1,2", "denied"]);
});
