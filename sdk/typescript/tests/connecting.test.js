import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Client, readOnly, SidecarError } from "sayso";

import { Connection } from "../dist/connection.js";
import { Endpoint } from "../dist/endpoint.js";
import { asAlice, folder, portOf, rejection, standIn, startSidecar, tokenFileOf } from "./common.js";

const read = (client) => asAlice(client.guard("list", readOnly(), () => "ran"));

test("over TCP the token is read for each request", async (t) => {
  const sidecar = await startSidecar(t);
  const tokenFile = join(folder(t), "token");
  const client = new Client({ address: `127.0.0.1:${await portOf(sidecar)}`, tokenFile });
  await assert.rejects(read(client), /cannot read a token/);
  writeFileSync(tokenFile, "two secrets");
  await assert.rejects(read(client), /one token and nothing else/);
  writeFileSync(tokenFile, "wrong");
  await assert.rejects(read(client), { code: "unauthenticated" });
  copyFileSync(tokenFileOf(sidecar, "agent"), tokenFile);
  assert.equal(await read(client), "ran");
});

test("TLS trusts the named certificates and no others, in calls and streams", async (t) => {
  const [cert, key, empty] = ["cert", "key", "empty"].map((name) => join(folder(t), name));
  const subject = ["-subj", "/CN=sayso", "-addext", "subjectAltName=IP:127.0.0.1"];
  const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
  execFileSync("openssl", ["req", "-x509", ...newKey, ...subject, "-keyout", key, "-out", cert], { stdio: "pipe" });
  writeFileSync(empty, "");
  const sidecar = await startSidecar(t, {}, [`--tls-cert=${cert}`, `--tls-key=${key}`]);
  const options = { address: `127.0.0.1:${await portOf(sidecar)}`, tokenFile: tokenFileOf(sidecar, "agent") };
  assert.equal(await read(new Client({ ...options, tlsCa: cert })), "ran");
  await assert.rejects(read(new Client({ ...options, tls: true })), /self.signed/);
  await assert.rejects(read(new Client({ ...options, tlsCa: empty })), /holds no certificate/);
  await assert.rejects(read(new Client(options)), SidecarError);

  const stream = new Connection({ ...options, tlsCa: cert }).stream(
    "AdminService/StreamAudit",
    {},
    "agent",
    new AbortController().signal,
  );
  await assert.rejects(stream.next(), { code: "permission_denied" });
});

test("the address and TLS follow the command line's rules", () => {
  const tls = (env) => new Endpoint({}, { SAYSO_TOKEN_FILE: "token", ...env }).tls;
  assert.deepEqual(
    ["127.0.0.9:1", "[::1]:1", "localhost:1", "sayso.example:1"].map((SAYSO_ADDRESS) => tls({ SAYSO_ADDRESS })),
    [false, false, false, true],
  );
  assert.equal(tls({ SAYSO_ADDRESS: "sayso.example:1", SAYSO_ALLOW_PLAINTEXT: "true" }), false);
  assert.throws(() => tls({ SAYSO_ADDRESS: "localhost:1", SAYSO_TLS: "yes" }), /true or false/);
  assert.throws(
    () => tls({ SAYSO_ADDRESS: "https://me:hunter2@sayso.example" }),
    /^TypeError: the sidecar's address must be host:port or unix:...path$/,
  );
  assert.throws(() => new Endpoint({ address: "127.0.0.1:1" }, {}), /pass tokenFile/);
  const address = (env) => new Endpoint({}, env).address;
  assert.equal(address({ XDG_STATE_HOME: "/x" }), "unix:///x/sayso/sayso.sock");
  assert.equal(address({ XDG_STATE_HOME: "/x", SAYSO_STATE_DIR: "/y" }), "unix:///y/sayso.sock");
  assert.equal(address({ SAYSO_STATE_DIR: "/y", SAYSO_SOCKET: "/z" }), "unix:///z");
});

test("calls share a connection, and a client outlives a restart", async (t) => {
  const { server, address } = await standIn(t, (_, response) => response.end('{"verdict": "VERDICT_ALLOW"}'));
  let connections = 0;
  server.on("connection", () => connections++);
  const client = new Client({ address });
  assert.deepEqual([await read(client), await read(client), connections], ["ran", "ran", 1]);

  const sidecar = await startSidecar(t);
  const lasting = new Client({ address: sidecar.address });
  await read(lasting);
  await sidecar.restart();
  assert.equal(await read(lasting), "ran");
});

test("nothing but an ALLOW runs a tool, and no check is sent twice", async (t) => {
  const allow = '{"verdict": "VERDICT_ALLOW"}';
  const answers = [
    ["unknown", (response) => response.end("{}")],
    ["unknown", (response) => response.end('{"verdict": "VERDICT_WOULD_ALLOW"}')],
    ["unknown", (response) => response.end('{"verdict": "VERDICT_APPROVAL_REQUIRED"}')],
    ["unknown", (response) => response.end("<html>")],
    ["unknown", (response) => response.writeHead(500).end(allow)],
    ["unavailable", (response) => response.writeHead(502).end("Bad gateway")],
    ["unavailable", (response) => response.destroy()],
    [
      "unavailable",
      (response) => response.writeHead(200, { "content-length": 99 }).write(allow, () => response.destroy()),
    ],
    ["deadline_exceeded", (response) => response.write(allow)],
  ];
  for (const [code, answer] of answers) {
    let requests = 0;
    const { address } = await standIn(t, (_, response) => (requests++, answer(response)));
    const client = new Client({ address, timeoutMs: code === "deadline_exceeded" ? 100 : 15_000 });
    assert.equal((await rejection(read(client), SidecarError)).code, code, String(answer));
    assert.ok(requests <= 1);
  }
});

test("a stream may arrive in pieces, and one without its end is an error", async (t) => {
  const { address } = await standIn(t, (_, response) => {
    for (const byte of Buffer.from('\0\0\0\0\x0a{"n":"é"}')) response.write(Buffer.of(byte));
    response.end();
  });
  const stream = new Connection({ address }).stream(
    "ApprovalService/WatchApprovals",
    {},
    "agent",
    new AbortController().signal,
  );
  assert.deepEqual((await stream.next()).value, { n: "é" });
  await assert.rejects(stream.next(), /cut short/);
});
