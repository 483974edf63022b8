// Drives `repld bridge` with the TypeScript SDK, which throws on whatever it rejects. Takes a JSON
// list of [method, params], and prints each message from the bridge and the method that it answers.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main(steps) {
  const transport = new StdioClientTransport({ command: "repld", args: ["bridge"] });
  const methods = new Map();
  const send = transport.send.bind(transport);
  transport.send = (message) => {
    if (message.method) methods.set(message.id, message.method);
    return send(message);
  };
  transport.onmessage = (message) => {
    console.log(JSON.stringify({ answers: !message.method && methods.get(message.id), message }));
  };

  const client = new Client({ name: "sdk", version: "1" }, { capabilities: { elicitation: {} } });
  client.onerror = fail;
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "decline" }));
  await client.connect(transport);
  for (const [method, params] of steps) {
    const options = { onprogress() {}, timeout: 90_000 };
    if (method === "callTool") await client.callTool(params, undefined, options);
    else await client[method](params);
  }
  client.onerror = undefined;
  await client.close();
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

main(JSON.parse(process.argv[2])).catch(fail);
