// The sidecar's JSON, as Connect's own client sees it. None of this package's transport is used for the calls under test.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport, Http2SessionManager } from "@connectrpc/connect-node";

import { ALICE, approve, portOf, startSidecar, THREAD, tokenFileOf } from "./common.js";

const registry = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, readFileSync(new URL("../../../proto/baseline.binpb", import.meta.url))),
);
const number = (kind, name) => registry.getEnum(`sayso.v1.${kind}`).values.find((value) => value.name === name).number;

for (const httpVersion of ["1.1", "2"]) {
  for (const useBinaryFormat of [false, true]) {
    test(`a call, errors and streams, in ${useBinaryFormat ? "protobuf" : "JSON"} over HTTP/${httpVersion}`, async (t) => {
      const sidecar = await startSidecar(t);
      const baseUrl = `http://127.0.0.1:${await portOf(sidecar)}`;
      const sessionManager = httpVersion === "2" ? new Http2SessionManager(baseUrl) : undefined;
      // The sidecar closes an HTTP/1.1 connection whose request it has refused unread, so none is used twice.
      const nodeOptions = httpVersion === "2" ? undefined : { agent: false };
      const transport = createConnectTransport({ baseUrl, httpVersion, useBinaryFormat, sessionManager, nodeOptions });
      const [gate, approvals, admin] = ["Gate", "Approval", "Admin"].map((name) =>
        createClient(registry.getService(`sayso.v1.${name}Service`), transport),
      );
      const using = (credential) => ({
        headers: { authorization: `Bearer ${readFileSync(tokenFileOf(sidecar, credential), "utf8").trim()}` },
      });
      const request = {
        tool: "delete_topic",
        argsJson: '{"id":9007199254740993}',
        requester: { case: "subject", value: ALICE },
        conversation: THREAD,
        declared: { level: number("Level", "LEVEL_DESTRUCTIVE"), reason: "deletes" },
        resumeState: Uint8Array.of(0, 255),
      };

      const { verdict, approval } = await gate.checkTool(request, using("agent"));
      assert.equal(verdict, number("Verdict", "VERDICT_APPROVAL_REQUIRED"));
      assert.deepEqual([approval.argsJson, [...approval.resumeState]], [request.argsJson, [0, 255]]);

      await assert.rejects(gate.checkTool(request), { code: Code.Unauthenticated });
      await assert.rejects(gate.checkTool({ ...request, tool: "" }, using("agent")), {
        code: Code.InvalidArgument,
        message: /tool/,
      });
      await assert.rejects(approvals.getApproval({ approvalId: "ap_unknown" }, using("agent")), {
        code: Code.NotFound,
      });
      await assert.rejects(admin.streamAudit({}, using("agent"))[Symbol.asyncIterator]().next(), {
        code: Code.PermissionDenied,
      });

      const stop = new AbortController();
      const changes = approvals.watchApprovals({}, { ...using("agent"), signal: stop.signal })[Symbol.asyncIterator]();
      assert.equal((await changes.next()).value.approval.id, approval.id);
      await approve(sidecar);
      assert.equal((await changes.next()).value.approval.state, number("ApprovalState", "APPROVAL_STATE_APPROVED"));
      stop.abort();

      const sequences = [];
      for await (const { event } of admin.streamAudit({}, using("admin"))) sequences.push(event.sequence);
      assert.deepEqual(sequences.slice(0, 3), [1n, 2n, 3n]);
      sessionManager?.abort();
    });
  }
}
