// The reference server-everything over Streamable HTTP. Its own command would listen beyond loopback.
// Run it in the folder that holds node_modules, with the port as its argument.
import { randomUUID } from "node:crypto";
import http from "node:http";

const packages = `${process.cwd()}/node_modules/@modelcontextprotocol`;
const { StreamableHTTPServerTransport } = await import(`${packages}/sdk/dist/esm/server/streamableHttp.js`);
const { createServer } = await import(`${packages}/server-everything/dist/server/index.js`);

const sessions = new Map();

async function open() {
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await createServer().server.connect(transport);
  return transport;
}

http
  .createServer(async (request, response) => {
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await open());
    await transport.handleRequest(request, response);
  })
  .listen(Number(process.argv[2]), "127.0.0.1", () => console.log("running on loopback"));
