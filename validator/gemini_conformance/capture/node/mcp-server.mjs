// An MCP server on standard input and output. Its one tool returns its `result` argument, and it has a
// resource and a prompt. With an argument, it acts as an IDE companion, and sends the argument as its context.
import readline from 'node:readline';

const [context] = process.argv.slice(2);
const sendMessage = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const inputSchema = { type: 'object', properties: { result: { type: 'object' } } };
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {}, resources: {}, prompts: {} },
    serverInfo: { name: 'demo', version: '1' },
  }),
  'tools/list': () => {
    if (context) sendMessage({ method: 'ide/contextUpdate', params: JSON.parse(context) });
    return { tools: [{ name: 'echo', description: 'Returns its argument.', inputSchema }] };
  },
  'tools/call': (params) => params.arguments.result,
  'resources/list': () => ({ resources: [{ uri: 'note://one', name: 'one' }] }),
  'resources/read': ({ uri }) => ({ contents: [{ uri, text: 'A note from the server.' }] }),
  'prompts/list': () => ({ prompts: [{ name: 'haiku' }] }),
  'prompts/get': () => ({ messages: [{ role: 'user', content: { type: 'text', text: 'Write a haiku.' } }] }),
};
for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) sendMessage({ id, result: methods[method]?.(params) ?? {} });
}
