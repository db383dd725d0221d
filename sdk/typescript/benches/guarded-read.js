// Times a guarded read against a bare CheckTool over node:http with keep-alive, on the socket of the binary at SAYSO_BIN.
//
// Each runs in a process of its own, since Node 20 slows every promise in a process that has used AsyncLocalStorage.
// The two take turns in short batches, so that noise meets both alike. A bare call builds the same request from the same
// arguments, parses the answer, and has no deadline.
import { fork } from "node:child_process";
import { once } from "node:events";
import http from "node:http";

import { actingFor, Client, readOnly } from "sayso";
import { Sidecar } from "sayso/testing";

const TARGET = 1.3;
const BATCH = 100;
const WARM_UP_BATCHES = 50;
const BATCHES = 200;
const IDENTITY = { subject: "alice@example.com", conversation: "thread-1" };
const ARGS = { namespace: "web", selector: "app=shop", limit: 50 };

function bare(address) {
  const options = {
    socketPath: address.slice("unix://".length),
    method: "POST",
    path: "/sayso.v1.GateService/CheckTool",
    headers: { "content-type": "application/json" },
    agent: new http.Agent({ keepAlive: true }),
  };
  return () =>
    new Promise((resolve, reject) => {
      const request = http.request(options, (response) => {
        let text = "";
        response.setEncoding("utf8").on("data", (chunk) => (text += chunk));
        response.on("end", () => (JSON.parse(text).verdict === "VERDICT_ALLOW" ? resolve() : reject(new Error(text))));
      });
      request.end(
        JSON.stringify({
          tool: "list_pods",
          argsJson: JSON.stringify(ARGS),
          ...IDENTITY,
          declared: { level: "LEVEL_READ" },
        }),
      );
    });
}

function guarded(address) {
  const listPods = new Client({ address }).guard("list_pods", readOnly(), () => {});
  return () => listPods(ARGS);
}

async function timeBatch(call) {
  const times = [];
  while (times.length < BATCH) {
    const start = performance.now();
    await call();
    times.push(performance.now() - start);
  }
  return times;
}

async function compare() {
  const sidecar = await Sidecar.start();
  const sides = ["bare", "guarded"].map((name) => ({
    child: fork(new URL(import.meta.url), [name, sidecar.address]),
    times: [],
  }));
  for (let batch = -WARM_UP_BATCHES; batch < BATCHES; batch++) {
    for (const { child, times } of sides) {
      child.send("go");
      const [more] = await once(child, "message");
      if (batch >= 0) times.push(...more);
    }
  }
  for (const { child } of sides) child.disconnect();
  await sidecar.close();
  const [bareUs, guardedUs] = sides.map(({ times }) => times.sort((a, b) => a - b)[times.length / 2] * 1000);
  const ratio = guardedUs / bareUs;
  console.log(
    `bare ${bareUs.toFixed(0)} us  guarded ${guardedUs.toFixed(0)} us  ${ratio.toFixed(2)} times, ${ratio <= TARGET ? "within" : "OVER"} ${TARGET}`,
  );
}

const [side, address] = process.argv.slice(2);
if (side) {
  const call = { bare, guarded }[side](address);
  const batch = () => timeBatch(call);
  process.on("message", async () => process.send(await (side === "bare" ? batch() : actingFor(IDENTITY, batch))));
} else {
  await compare();
}
