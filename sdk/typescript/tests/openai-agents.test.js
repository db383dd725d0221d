import assert from "node:assert/strict";
import { test } from "node:test";

import * as sdk from "@openai/agents";
import { confirm, declared } from "sayso";
import { guard, tool } from "sayso/openai-agents";
import { z } from "zod";

import { approve, asAlice, results } from "./common.js";
import { model, OpenAiHost } from "./hosts/openai-agents.js";
import { call, Script } from "./hosts/script.js";
import { ORDERS, resume, setUp, testScenarios } from "./scenarios.js";

testScenarios(OpenAiHost);

const world = (t, policy) => setUp(t, OpenAiHost, policy);
const LISTED = { tools: { delete_topic: { level: "destructive" } } };
const plain = (execute) =>
  sdk.tool({ name: "delete_topic", description: "Deletes.", parameters: z.object({ name: z.string() }), execute });

test("a tool that the SDK made is checked too, and its exception is audited as a failure", async (t) => {
  const { sidecar, start } = await world(t, LISTED);
  const host = await start([ORDERS], { settings: { tools: [plain(() => Promise.reject(new Error("full")))] } });
  await approve(sidecar);
  await resume(host);
  assert.deepEqual(await results(sidecar), [[false, "returned an error"]]);
});

test("an MCP server's tool pauses and resumes", async (t) => {
  const { sidecar, ran, start } = await world(t, LISTED);
  const inputSchema = {
    type: "object",
    properties: { name: { type: "string" } },
    required: ["name"],
    additionalProperties: false,
  };
  const server = {
    name: "kafka",
    listTools: async () => [{ name: "delete_topic", inputSchema }],
    callTool: async (_, args) => (ran.push(args.name), [{ type: "text", text: "deleted" }]),
  };
  const host = await start([ORDERS], { tools: [], settings: { mcpServers: [server] } });
  assert.deepEqual([ran, host.paused], [[], true]);
  await approve(sidecar);
  await resume(host);
  assert.deepEqual(ran, ["orders"]);
});

test("handoffs, clones and tools that are added later are checked", async (t) => {
  const { ran } = await world(t);
  const unguarded = (script) =>
    new sdk.Agent({ name: "worker", model: model(script), tools: [plain(() => ran.push("ran"))] });
  const builders = [
    (script) =>
      guard(
        new sdk.Agent({
          name: "root",
          model: model(new Script([call("transfer_to_worker")])),
          handoffs: [sdk.handoff(unguarded(script))],
        }),
      ),
    (script) => guard(unguarded(script)).clone({ name: "copy" }),
    (script) =>
      Object.assign(guard(new sdk.Agent({ name: "late", model: model(script) })), { tools: unguarded(script).tools }),
  ];
  for (const build of builders) {
    const script = new Script([ORDERS, ORDERS]);
    await asAlice(() => sdk.run(build(script), "Go."));
    assert.deepEqual([ran, script.heard.at(-1).reason], [[], "unknown_tool"]);
  }
});

test("a declared tool checks itself in an agent that guard has missed", async (t) => {
  const { ran } = await world(t);
  const tools = [
    tool(confirm("deletes"), {
      name: "delete_topic",
      description: "Deletes.",
      parameters: z.object({ name: z.string() }),
      execute: () => ran.push("ran"),
    }),
  ];
  const result = await asAlice(() =>
    sdk.run(new sdk.Agent({ name: "worker", model: model(new Script([ORDERS])), tools }), "Go."),
  );
  assert.deepEqual([ran, result.interruptions.length], [[], 1]);
});

test("an unguarded agent as a tool, a computer, a hosted shell and a hosted MCP server must be accepted", () => {
  const tools = {
    worker: new sdk.Agent({ name: "worker" }).asTool({}),
    computer_use_preview: sdk.computerTool({ computer: () => assert.fail() }),
    shell: sdk.shellTool({ environment: { type: "container_auto" } }),
    docs: sdk.hostedMcpTool({ serverLabel: "docs" }),
  };
  for (const [name, each] of Object.entries(tools)) {
    const agent = new sdk.Agent({ name: "root", tools: [each] });
    assert.throws(() => guard(agent), new RegExp(`cannot check the tool \`${name}\``));
    guard(agent, { unchecked: [name] });
  }
});

test("a shell command and a patch pause, and run once approved", async (t) => {
  const { sidecar, ran, start } = await world(t);
  const shell = { run: async ({ commands }) => (ran.push(...commands), { output: [] }) };
  const editor = { deleteFile: async ({ path }) => (ran.push(path), { status: "failed" }) };
  const tools = [
    declared(confirm("runs commands"), sdk.shellTool({ shell })),
    declared(confirm("edits files"), sdk.applyPatchTool({ editor })),
  ];
  const toItem = ({ id, name, input }) => ({ type: name, callId: id, status: "completed", ...JSON.parse(input) });
  const turns = [
    call("shell_call", { action: { commands: ["make"] } }),
    call("apply_patch_call", { operation: { type: "delete_file", path: "a.txt" } }),
  ];
  const host = await start(turns, { settings: { tools }, toItem });
  for (const expected of [["make"], ["make", "a.txt"]]) {
    await approve(sidecar);
    await resume(host);
    assert.deepEqual(ran, expected);
  }
  assert.deepEqual(
    (await results(sidecar)).map(([succeeded]) => succeeded),
    [true, false],
  );

  for (const turn of turns) {
    const forced = await start([turn], { settings: { tools }, toItem });
    await asAlice(() => forced.force());
    assert.match(JSON.stringify(forced.script.heard), /held/);
  }
  assert.equal(ran.length, 2);
});

test("applyAnswers leaves a tool's own interruption to the host", async (t) => {
  const { start } = await world(t);
  const host = await start([call("list_topics")], { ownApproval: true });
  await resume(host);
  assert.deepEqual([host.paused, host.script.heard], [true, []]);
});

test("a tool with an output schema hands a denial to its errorFunction", async (t) => {
  const { tools, start } = await world(t, { rules: [{ name: "no", effect: "deny" }] });
  const extra = { outputSchema: z.object({ why: z.string() }), errorFunction: (_, error) => ({ why: error.reason }) };
  const host = await start([call("list_topics")], { tools: [{ ...tools[0], extra }] });
  assert.deepEqual(host.script.heard, [{ why: "rule_denied" }]);
});
