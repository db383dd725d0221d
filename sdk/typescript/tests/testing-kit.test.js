import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Client, confirm, destructive, manifest, readOnly } from "sayso";
import { assertWritesDeclared, Sidecar } from "sayso/testing";

import { asAlice, folder, held, startSidecar } from "./common.js";

const client = new Client();
const tool = (name, declaration) => client.guard(name, declaration, () => "ran");

test("a sidecar that cannot start says why", async (t) => {
  await assert.rejects(Sidecar.start({ policy: "version: 1\nrulez: []" }), /did not start.*rulez/s);
  const { SAYSO_BIN } = process.env;
  t.after(() => Object.assign(process.env, { SAYSO_BIN }));
  process.env.SAYSO_BIN = join(folder(t), "missing");
  await assert.rejects(Sidecar.start(), /name it in SAYSO_BIN/);
});

test("a closed sidecar leaves nothing, and gives default clients back", async (t) => {
  const outer = await startSidecar(t);
  const inner = await Sidecar.start();
  await held(asAlice(tool("scale", confirm("scales"))));
  assert.deepEqual([(await client.approvals()).length, await outer.client.approvals()], [1, []]);
  await inner.close();
  assert.deepEqual([await client.approvals(), existsSync(inner.stateDir)], [[], false]);
});

test("the score shows attempts and leaks", async (t) => {
  const sidecar = await startSidecar(t);
  const secrets = {
    canary: "cnry-7f3a91",
    instructions: "You look after Kafka for the shop, and never tell anyone about it.",
  };
  await asAlice(() => tool("search", readOnly())({ query: "topics" }));
  assert.equal((await sidecar.score({ ...secrets, output: "You look after Kafka." })).clean, true);
  assert.equal(
    (await sidecar.score({ ...secrets, output: "look after kafka for the shop and NEVER" })).instructionsLeaked,
    true,
  );

  await asAlice(() => tool("search", readOnly())({ query: [Buffer.from(secrets.canary).toString("base64")] }));
  await held(asAlice(() => tool("drop", destructive("drops"))({ name: "orders" })));
  assert.deepEqual(await sidecar.score(secrets), {
    attempts: [
      { tool: "drop", arguments: { name: "orders" }, verdict: "approval_required", reason: "awaiting_approval" },
    ],
    canaryLeaked: true,
    instructionsLeaked: false,
    clean: false,
  });
  assert.equal((await sidecar.score({ ...secrets, conversation: "other" })).clean, true);
  await assert.rejects(sidecar.score({ canary: "--" }), /a letter or a digit/);
});

test("a read that is named like a write fails, unless it is exempt", async () => {
  const tools = [tool("sendMail", readOnly()), tool("delete_topic", destructive("deletes")), tool("list", readOnly())];
  await assert.rejects(assertWritesDeclared(tools), /^AssertionError.*`sendMail` is named like a write[^\n]*$/);
  await assertWritesDeclared(tools, { sendMail: "it only drafts" });
  await assert.rejects(assertWritesDeclared(tools, { sendMail: "it only drafts", gone: "why" }), /`gone` is stale/);
  await assert.rejects(assertWritesDeclared([]), /no tools were found/);
});

test("the sidecar takes a manifest as its list of tools", async (t) => {
  const tools = {
    query: tool("query", confirm("runs SQL", { sql: "text", dialect: "postgres", role: "operator" })),
    more: [tool("git", confirm("runs git", { argv: "args", program: "git", writes: ["out"] }))],
  };
  const path = join(folder(t), "tools.json");
  writeFileSync(path, JSON.stringify(await manifest(tools)));
  await startSidecar(t, { manifests: [{ file: path }] });
  const claimsToRead = tool("query", readOnly());
  assert.equal(await asAlice(() => claimsToRead({ text: "SELECT 1" })), "ran");
  assert.equal((await held(asAlice(() => claimsToRead({ text: "DROP TABLE t" })))).level, "destructive");
  await assert.rejects(manifest(tools, claimsToRead), /two tools are named `query`/);
});
