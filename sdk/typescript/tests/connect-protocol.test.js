// The sidecar's Connect protocol, as Connect's own client sees it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";

import { ALICE, approve, portOf, startSidecar, THREAD, tokenFileOf } from "./common.js";

const descriptors = readFileSync(new URL("../../../proto/baseline.binpb", import.meta.url));
const registry = createFileRegistry(fromBinary(FileDescriptorSetSchema, descriptors));
const number = (kind, name) => registry.getEnum(`sayso.v1.${kind}`).values.find((value) => value.name === name).number;

const REQUEST = {
  tool: "delete_topic",
  argsJson: '{"id":9007199254740993}',
  requester: { case: "subject", value: ALICE },
  conversation: THREAD,
  declared: { level: number("Level", "LEVEL_DESTRUCTIVE"), reason: "deletes" },
  resumeState: Uint8Array.of(0, 255),
};

async function connect(t, options) {
  const sidecar = await startSidecar(t);
  const transport = createConnectTransport({ baseUrl: `http://127.0.0.1:${await portOf(sidecar)}`, ...options });
  const service = (name) => createClient(registry.getService(`sayso.v1.${name}Service`), transport);
  const token = (credential) => readFileSync(tokenFileOf(sidecar, credential), "utf8").trim();
  const using = (credential) => ({ headers: { authorization: `Bearer ${token(credential)}` } });
  return { sidecar, using, gate: service("Gate"), approvals: service("Approval"), admin: service("Admin") };
}

const first = (stream) => stream[Symbol.asyncIterator]().next();

for (const httpVersion of ["1.1", "2"]) {
  for (const useBinaryFormat of [false, true]) {
    test(`a call, errors and streams, in ${useBinaryFormat ? "protobuf" : "JSON"} over HTTP/${httpVersion}`, async (t) => {
      const { sidecar, using, gate, approvals, admin } = await connect(t, { httpVersion, useBinaryFormat });
      const { verdict, approval } = await gate.checkTool(REQUEST, using("agent"));
      assert.equal(verdict, number("Verdict", "VERDICT_APPROVAL_REQUIRED"));
      assert.deepEqual([approval.argsJson, [...approval.resumeState]], [REQUEST.argsJson, [0, 255]]);

      await assert.rejects(gate.checkTool({ ...REQUEST, tool: "" }, using("agent")), {
        code: Code.InvalidArgument,
        message: /tool/,
      });
      await assert.rejects(approvals.getApproval({ approvalId: "ap_unknown" }, using("agent")), {
        code: Code.NotFound,
      });
      await assert.rejects(first(admin.streamAudit({ last: 1001 }, using("admin"))), { code: Code.InvalidArgument });

      const stop = new AbortController();
      const changes = approvals.watchApprovals({}, { ...using("agent"), signal: stop.signal })[Symbol.asyncIterator]();
      assert.equal((await changes.next()).value.approval.id, approval.id);
      await approve(sidecar);
      assert.equal((await changes.next()).value.approval.state, number("ApprovalState", "APPROVAL_STATE_APPROVED"));
      stop.abort();

      const sequences = [];
      for await (const { event } of admin.streamAudit({}, using("admin"))) sequences.push(event.sequence);
      assert.deepEqual(sequences.slice(0, 3), [1n, 2n, 3n]);
    });
  }

  // The client is still sending when the refusal is ready, and loses it if the connection is closed at once.
  test(`a refused credential is told as such over HTTP/${httpVersion}`, async (t) => {
    const { using, gate, admin } = await connect(t, { httpVersion, useBinaryFormat: false });
    for (let round = 0; round < 10; round++) {
      await assert.rejects(gate.checkTool(REQUEST), { code: Code.Unauthenticated });
      await assert.rejects(first(admin.streamAudit({}, using("agent"))), { code: Code.PermissionDenied });
    }
  });
}
