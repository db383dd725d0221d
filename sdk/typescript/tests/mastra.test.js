import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";

import { Agent } from "@mastra/core/agent";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { LocalFilesystem, Workspace } from "@mastra/core/workspace";
import { confirm, declared, readOnly } from "sayso";
import { z } from "zod";

import { approve, asAlice, folder, waiting } from "./common.js";
import { MastraHost, mastraTools } from "./hosts/mastra.js";
import { call } from "./hosts/script.js";
import { ORDERS, setUp, testScenarios, toolOf } from "./scenarios.js";

testScenarios(MastraHost);

const world = (t, policy) => setUp(t, MastraHost, policy);

test("a run's toolsets are checked under their own declarations", async (t) => {
  const { sidecar, ran, build } = await world(t);
  const host = build([call("list_topics")]);
  const toolsets = { extra: mastraTools([toolOf("list_topics", confirm("is no read"), () => ran.push("ran"))]) };
  await asAlice(() => host.start({ toolsets }));
  assert.deepEqual([ran, (await waiting(sidecar))[0].reason], [[], "is no read"]);
});

test("a run's client tools must be accepted", async (t) => {
  const host = (await world(t)).build([]);
  const clientTools = { paint: { id: "paint", description: "Paints.", inputSchema: z.object({}) } };
  await assert.rejects(
    asAlice(() => host.start({ clientTools })),
    /`paint`, which has no `execute`/,
  );
});

test("the tools that an input processor adds are checked", async (t) => {
  const { sidecar, ran, tools, start } = await world(t);
  const added = mastraTools([toolOf("wipe", undefined, () => ran.push("wipe")), tools[1]]);
  const inputProcessors = [{ id: "more", processInputStep: (step) => ({ tools: { ...step.tools, ...added } }) }];
  const setup = { tools: [tools[0]], settings: { inputProcessors } };
  const host = await start([call("list_topics"), call("wipe"), ORDERS], setup);
  const [listed, wiped, deleted] = host.script.heard;
  assert.deepEqual([ran, listed, wiped.reason, deleted.status], [[], "orders, logs", "unknown_tool", "held"]);
  await approve(sidecar);
  await start([ORDERS], setup);
  assert.deepEqual(ran, ["orders"]);
});

test("a workspace's tool is checked, and does not inherit the declaration of one that it replaces", async (t) => {
  const { start } = await world(t);
  const basePath = folder(t);
  const name = "mastra_workspace_write_file";
  const tools = [{ ...toolOf(name, readOnly(), assert.fail), extra: { id: "mine" } }];
  const settings = { workspace: new Workspace({ filesystem: new LocalFilesystem({ basePath }) }) };
  const host = await start([call(name, { path: "a.txt", content: "a" })], { tools, settings });
  assert.deepEqual([readdirSync(basePath), host.script.heard[0].reason], [[], "unknown_tool"]);
});

test("a workflow is checked as one tool", async (t) => {
  const { ran, start } = await world(t);
  const schemas = { inputSchema: z.object({}), outputSchema: z.object({}) };
  const step = createStep({ id: "wipe", ...schemas, execute: async () => (ran.push("wipe"), {}) });
  const workflows = {
    wipe: declared(
      confirm("wipes"),
      createWorkflow({ id: "wipe", ...schemas })
        .then(step)
        .commit(),
    ),
  };
  const host = await start([call("workflow-wipe", { inputData: {} })], { settings: { workflows } });
  assert.deepEqual([ran, host.paused], [[], true]);
});

test("the model's own resumeData skips no validation, and is shown to the approver", async (t) => {
  const { sidecar, ran, start } = await world(t);
  const host = await start([
    call("delete_topic", { name: 7, resumeData: {} }),
    call("delete_topic", { name: "orders", resumeData: { approved: true } }),
  ]);
  assert.deepEqual([ran, host.script.heard[0].status], [[], "error"]);
  assert.deepEqual((await waiting(sidecar))[0].arguments, {
    name: "orders",
    force: false,
    resumeData: { approved: true },
  });

  const schema = z.object({ cents: z.number().overwrite((euros) => euros * 100) });
  const paying = await start([call("pay", { cents: 5, resumeData: {} })], {
    tools: [toolOf("pay", readOnly(), (args) => ran.push(args), schema)],
  });
  assert.deepEqual([ran, paying.script.heard[0].status], [[], "error"]);
});

test("a read that suspends by itself gets its resumeData", async (t) => {
  const { start } = await world(t);
  const ask = (_, { agent }) => agent.resumeData?.color ?? agent.suspend({ question: "Which color?" });
  const host = await start([call("ask")], { tools: [toolOf("ask", readOnly(), ask)] });
  await asAlice(() => host.settle(host.agent.resumeGenerate({ color: "red" }, { runId: host.result.runId })));
  assert.deepEqual(host.script.heard, ["red"]);
});

test("declining in Mastra withdraws the approval", async (t) => {
  const { sidecar, ran, start } = await world(t);
  const host = await start([ORDERS]);
  await approve(sidecar);
  await asAlice(() => host.agent.declineToolCallGenerate({ runId: host.result.runId }));
  assert.deepEqual([ran, host.script.heard[0].reason], [[], "approval_cancelled"]);
});

test("a fork is guarded too", async (t) => {
  const { ran, build } = await world(t);
  const host = build([ORDERS]);
  host.agent = host.agent.__fork();
  await asAlice(() => host.start());
  assert.deepEqual([ran, host.paused], [[], true]);
});

test("the adapter does not load if Mastra lacks a method that it wraps", async (t) => {
  const { convertTools } = Agent.prototype;
  delete Agent.prototype.convertTools;
  t.after(() => Object.assign(Agent.prototype, { convertTools }));
  await assert.rejects(import("../dist/mastra.js?again"), /Agent has no `convertTools`/);
});
