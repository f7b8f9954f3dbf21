// The benchmark's tool on the official TypeScript SDK: stateless, with JSON replies.

import { once } from "node:events";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const inputSchema = z.object({ a: z.number().int(), b: z.number().int() });

function build() {
  const server = new McpServer({ name: "peer", version: "1" });
  server.registerTool("add_0", { inputSchema }, ({ a, b }) => ({ content: [{ type: "text", text: String(a + b) }] }));
  return server;
}

const listener = createServer(toNodeHandler(createMcpHandler(build, { responseMode: "json" }))).listen(0, "127.0.0.1");
await once(listener, "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (listener.address());
console.log(`http://127.0.0.1:${port}/mcp`);
