// Thinks twice with the TypeScript SDK, and prints the replies.
// Usage: node think.js http URL | sse URL | stdio COMMAND...
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [kind, target, ...args] = process.argv.slice(2);
const requestInit = { headers: { Authorization: `Bearer ${process.env.THOUGHTLINE_TOKEN}` } };
const transports = {
  http: () => new StreamableHTTPClientTransport(new URL(target), { requestInit }),
  sse: () => new SSEClientTransport(new URL(target), { requestInit }),
  stdio: () => new StdioClientTransport({ command: target, args, env: process.env }),
};

const client = new Client({ name: "interop", version: "1" });
await client.connect(transports[kind]());
// Listing makes the SDK check each result against the tool's output schema.
const { tools } = await client.listTools();
const replies = [];
for (const thoughtNumber of [1, 2]) {
  const result = await client.callTool({
    name: "sequentialthinking",
    arguments: {
      thought: `Step ${thoughtNumber} over ${kind}.`,
      thoughtNumber,
      totalThoughts: 2,
      nextThoughtNeeded: thoughtNumber < 2,
    },
  });
  replies.push(result.structuredContent);
}
const { resources } = await client.listResources();
const { prompts } = await client.listPrompts();
await client.close();
console.log(JSON.stringify({ tools, replies, resources, prompts }));
