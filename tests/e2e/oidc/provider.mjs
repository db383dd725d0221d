// An OpenID provider on loopback: node provider.mjs FOLDER_WITH_NODE_MODULES [CLIENTS]
// CLIENTS is a JSON list of further clients' metadata, such as their redirect URIs and secrets.
// SIGUSR2 rotates its signing key and still publishes the old one. SIGHUP rotates it and withdraws the old one.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const entry = createRequire(resolve(process.argv[2], "package.json")).resolve("oidc-provider");
const { default: Provider } = await import(pathToFileURL(entry));

const GROUPS = { "alice@example.com": ["sre"], "bob@example.com": ["sre"], "carol@example.com": ["sales"] };
const CLIENTS = ["ops-agent", "sayso-approvals"];
const FURTHER_CLIENTS = JSON.parse(process.argv[3] ?? "[]");

let handler;
let keys = [];
const server = createServer((request, response) => {
  // The library's own pages would have a browser fetch a font from the internet.
  response.setHeader("content-security-policy", "default-src 'none'; style-src 'unsafe-inline'");
  handler(request, response);
}).listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

// The library takes its keys at construction, and signs with the first.
function useNewKey(kept) {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  keys = [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID(), use: "sig", alg: "RS256" }, ...kept];
  const provider = new Provider(issuer, {
    jwks: { keys },
    cookies: { keys: [randomUUID()] },
    clients: CLIENTS.map((id) => ({
      client_id: id,
      token_endpoint_auth_method: "none",
      redirect_uris: [`${issuer}/callback`],
    })).concat(FURTHER_CLIENTS),
    pkce: { required: () => true },
    claims: { openid: ["sub", "groups"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: GROUPS[sub] }) }),
    extraTokenClaims: (_, token) => ({ groups: GROUPS[token.accountId] }),
    features: {
      resourceIndicators: {
        defaultResource: () => "urn:example:sayso",
        useGrantedResource: () => true,
        getResourceServerInfo: (_, __, client) => ({
          audience: client.clientId,
          scope: "tools",
          accessTokenFormat: "jwt",
        }),
      },
    },
  });
  // Okta refuses this, where the library would not.
  provider.use(async (context, next) => {
    await next();
    if (context.oidc?.route !== "token" || !context.get("authorization") || !context.oidc.body?.client_id) return;
    context.status = 401;
    context.body = { error: "invalid_request", error_description: "the client named itself in two ways" };
  });
  handler = provider.callback();
  console.log(JSON.stringify({ message: "ready", issuer, kid: keys[0].kid }));
}

process.on("SIGUSR2", () => useNewKey(keys));
process.on("SIGHUP", () => useNewKey([]));
useNewKey([]);
