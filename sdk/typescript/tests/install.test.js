// Installs the packed package outside the checkout, then compiles and runs the manual's examples there.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { folder, startSidecar } from "./common.js";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const MANUAL = readFileSync(join(PACKAGE, "../../docs/typescript.md"), "utf8");
const EXAMPLES = new Map(
  [...MANUAL.matchAll(/^```ts\n\/\/ (\S+)\.ts\n(.*?)^```/gms)].map(([, name, code]) => [name, code]),
);

/** The module from which an example takes its model and its approver. */
function standIn(project, name, type, host, maker) {
  const url = (file) => JSON.stringify(new URL(`hosts/${file}.js`, import.meta.url));
  const code = `
    import { Client } from "sayso";
    import { call, Script } from ${url("script")};
    import { ${maker} as make } from ${url(host)};
    export const model = make(new Script([call("delete_topic", { name: "orders" })]));
    export async function personAnswers() {
      const [{ id, requester }] = await new Client().approvals();
      await new Client().recordDecision({ subject: requester, approvalIds: [id], approve: true });
    }`;
  writeFileSync(join(project, `${name}.js`), code);
  writeFileSync(
    join(project, `${name}.d.ts`),
    `export const model: ${type};\nexport function personAnswers(): Promise<void>;`,
  );
}

test("the packed package", async (t) => {
  const project = folder(t);
  const sidecar = await startSidecar(t);
  const { PATH, SAYSO_BIN, MASTRA_TELEMETRY_DISABLED } = process.env;
  const env = { PATH, SAYSO_BIN, MASTRA_TELEMETRY_DISABLED, HOME: project, SAYSO_STATE_DIR: sidecar.stateDir };
  const attempt = (command, ...args) =>
    spawnSync(command, args, { cwd: project, env, encoding: "utf8", timeout: 300_000 });
  function run(...command) {
    const { status, stdout, stderr } = attempt(...command);
    assert.equal(status, 0, stdout + stderr);
    return stdout;
  }
  function link(name) {
    mkdirSync(dirname(join(project, "node_modules", name)), { recursive: true });
    symlinkSync(join(PACKAGE, "node_modules", name), join(project, "node_modules", name));
  }

  // Without its scripts, since other tests are reading what `prepack` would build again.
  const packed = execFileSync("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", project], {
    cwd: PACKAGE,
  });
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
  run("npm", "install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier", `./${String(packed).trim()}`);

  await t.test("needs no other package", () => {
    assert.deepEqual(
      readdirSync(join(project, "node_modules")).filter((name) => !name.startsWith(".")),
      ["sayso"],
    );
    run("node", "--input-type=module", "--eval", 'import "sayso"; import "sayso/testing";');
  });

  await t.test("has types that the examples satisfy", () => {
    assert.equal(EXAMPLES.size, MANUAL.match(/^```ts/gm).length);
    for (const [name, code] of EXAMPLES) writeFileSync(join(project, `${name}.ts`), code);
    standIn(project, "ai-model", 'import("ai/test").MockLanguageModelV4', "script", "languageModel");
    standIn(project, "openai-model", 'import("@openai/agents").Model', "openai-agents", "model");
    ["@types/node", "zod", "ai", "@openai/agents", "@mastra/core"].forEach(link);
    const flags = ["--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
    run(join(PACKAGE, "node_modules/.bin/tsc"), ...flags, ...[...EXAMPLES.keys()].map((name) => `${name}.ts`));
  });

  for (const [name, code] of EXAMPLES) {
    await t.test(`runs ${name}.ts`, () => {
      const printed = run("node", `${name}.js`);
      const promised = [...code.matchAll(/console\.log\(.*\); \/\/ (.*\n)/g)].map(([, line]) => line).join("");
      if (name.endsWith(".test")) assert.match(printed, /pass 2/);
      else assert.equal(printed, promised);
    });
  }

  await t.test("exports a manifest", () => {
    const command = "node_modules/.bin/sayso-manifest";
    run(command, "ops.js", "--output", "tools.json");
    assert.deepEqual(JSON.parse(readFileSync(join(project, "tools.json"))).tools, [
      { name: "delete_topic", level: "destructive", reason: "deletes the topic" },
      { name: "list_topics", level: "read" },
    ]);

    const noisy = 'console.log("hello"); setInterval(() => {}, 1000);';
    const agent = "export const agent = guard({ tools: { wipe: { inputSchema: z.object({}), execute() {} } } });";
    writeFileSync(
      join(project, "agent.js"),
      `import { guard } from "sayso/ai"; import { z } from "zod"; ${noisy} ${agent}`,
    );
    const { stdout, stderr } = attempt(command, "agent.js:agent", "ops.js:listTopics");
    assert.deepEqual(JSON.parse(stdout), { tools: [{ name: "list_topics", level: "read" }] });
    assert.match(stderr, /warning: `wipe` is not declared/);

    const missing = attempt(command, "ops.js:nothing");
    assert.deepEqual([missing.status, missing.stderr], [2, "error: ops.js does not export `nothing`\n"]);
  });
});
