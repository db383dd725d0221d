// Calls server-everything's task tool with the official client of the 2025 revision, and prints how that ended.
// Run it in the folder that holds node_modules, with the server's command as its arguments.
const dist = `${process.cwd()}/node_modules/@modelcontextprotocol/sdk/dist/esm`;
const { Client } = await import(`${dist}/client/index.js`);
const { StdioClientTransport } = await import(`${dist}/client/stdio.js`);

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const call = { name: "simulate-research-query", arguments: { topic: "tides" } };
const seen = [];
for await (const message of client.experimental.tasks.callToolStream(call, undefined, { task: {} })) {
  seen.push({ type: message.type, error: message.error?.message });
}
console.log(JSON.stringify(seen));
await client.close();
