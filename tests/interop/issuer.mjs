// A real OAuth authorization server on loopback. It prints its URL, and gives the client `agent`
// JWT access tokens for whichever resource it asks. Those of the client `brief` last one second.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
const url = `http://127.0.0.1:${port}`;

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(url, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  scopes: ["tools"],
  clients: ["agent", "brief"].map((name) => ({
    client_id: name,
    client_secret: `${name}-secret`,
    grant_types: ["client_credentials"],
    redirect_uris: [],
    response_types: [],
  })),
  ttl: { ClientCredentials: (_context, _token, client) => (client.clientId === "brief" ? 1 : 600) },
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_context, audience) => ({ scope: "tools", audience, accessTokenFormat: "jwt" }),
    },
  },
});
server.on("request", provider.callback());
console.log(`${url}/`);
