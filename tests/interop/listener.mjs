// Prints the names of a server's tools with the official TypeScript client, and once more when they change.
//
// Usage: listener.mjs REVISION (URL | PROGRAM [ARGUMENT...])

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [revision, target, ...args] = process.argv.slice(2);
const transport = target.startsWith("http")
  ? new StreamableHTTPClientTransport(new URL(target))
  : new StdioClientTransport({ command: target, args });

/** @param {{ name: string }[]} tools */
function print(tools) {
  console.log(tools.map((tool) => tool.name).join(" "));
}

const client = new Client(
  { name: "listener", version: "1" },
  {
    versionNegotiation: { mode: revision >= "2026" ? { pin: revision } : "legacy" },
    listChanged: {
      tools: {
        onChanged: (error, tools) => {
          if (error || !tools) throw error;
          print(tools);
          void client.close();
        },
      },
    },
  },
);
// A client that is never told must not hang its test.
setTimeout(() => process.exit(1), 60_000).unref();
await client.connect(transport);
print((await client.listTools()).tools);
