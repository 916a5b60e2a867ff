// Lists the tools and makes one call with an official TypeScript client, and prints what it got.
// Arguments: MODE URL TOOL ARGUMENTS. MODE is `v1` for the 1.x SDK, or `legacy` or `auto` for 2.x.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [mode, url, name, json] = process.argv.slice(2);
const info = { name: "typescript-peer", version: "1.0.0" };
const options = { requestInit: { headers: { Authorization: `Bearer ${process.env.USER_TOKEN}` } } };
const [client, Transport] =
  mode === "v1"
    ? [new ClientV1(info), TransportV1]
    : [new Client(info, { versionNegotiation: { mode } }), StreamableHTTPClientTransport];

const transport = new Transport(new URL(url), options);
await client.connect(transport);
const { tools } = await client.listTools();
const result = await client.callTool({ name, arguments: JSON.parse(json) });
console.log(JSON.stringify({ revision: transport.protocolVersion, tools, result }));
await client.close();
