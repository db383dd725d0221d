// Takes the official TypeScript client through the steps on standard input, and prints what it saw.
// Run it in the folder that holds node_modules.
import { readFileSync } from "node:fs";

const dist = `${process.cwd()}/node_modules/@modelcontextprotocol/client/dist`;
const { Client, StreamableHTTPClientTransport } = await import(`${dist}/index.mjs`);
const { StdioClientTransport } = await import(`${dist}/stdio.mjs`);

const { target, env, mode, steps } = JSON.parse(readFileSync(0, "utf8"));
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
client.setRequestHandler("elicitation/create", () => ({ action: "decline" }));
await client.connect(
  typeof target === "string"
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target[0], args: target.slice(1), env }),
);

const take = {
  tools: () => client.listTools(),
  prompts: () => client.listPrompts(),
  read: (uri) => client.readResource({ uri }),
  call: (name, args) => client.callTool({ name, arguments: args }, { onprogress() {} }),
};
const results = [];
for (const [step, ...args] of steps) results.push(await take[step](...args));
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), results }));
await client.close();
