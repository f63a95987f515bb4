// A keep-alive command. codeburn's dependencies take a second to load, so only its own module is loaded for each case.
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";

const home = mkdtempSync(`${tmpdir()}/shim-`), cacheDirectory = `${home}/.cache/codeburn`;
for (const name in process.env) delete process.env[name];
Object.assign(process.env, { HOME: home, TZ: "UTC", DO_NOT_TRACK: "1" });
process.argv.push(..."audit --provider gemini --format json --from 2000-01-01 --to 2100-01-01".split(" "));
const writeResponse = process.stdout.write.bind(process.stdout);
process.stdout.write = () => true;

const mainUrl = new URL("node_modules/codeburn/dist/main.js", import.meta.url);
const { Command } = createRequire(mainUrl)("commander");
let completion, requestCount = 0;
Command.prototype.parse = function () { completion = this.parseAsync(); }; // So that the command can be awaited.

for await (const line of createInterface({ input: process.stdin })) {
  const { input, output } = JSON.parse(line);
  cpSync(input, `${home}/.gemini/tmp/project`, { recursive: true });
  mkdirSync(cacheDirectory, { recursive: true });
  writeFileSync(`${cacheDirectory}/litellm-pricing.json`, JSON.stringify({ timestamp: Date.now(), data: {} })); // Or it downloads prices.
  await import(`${mainUrl}?${requestCount++}`);
  await completion;
  // Its reports give tokens by model. The cache that they are made from has them by session.
  const cachePath = `${cacheDirectory}/session-cache.json`, cache = existsSync(cachePath) ? JSON.parse(readFileSync(cachePath)) : {};
  const turns = Object.values(cache.providers?.gemini?.files ?? {}).flatMap((file) => file.turns).filter((turn) => turn.calls.length);
  for (const [index, [sessionId, sessionTurns]] of [...Map.groupBy(turns, (turn) => turn.sessionId)].entries()) {
    const sumCount = (name) => sessionTurns.flatMap((turn) => turn.calls).reduce((total, call) => total + call.usage[name], 0);
    const [cacheReadTokens, reasoningTokens] = [sumCount("cacheReadInputTokens"), sumCount("reasoningTokens")];
    const usage = { inputTokens: sumCount("inputTokens") + cacheReadTokens, outputTokens: sumCount("outputTokens") + reasoningTokens, cacheReadTokens, reasoningTokens };
    const producer = { name: "codeburn", version: "unknown", method: "converter" };
    const header = { type: "session", id: "header", formatVersion: "0.1", agent: { name: "gemini-cli" }, sessionId, producer };
    writeFileSync(`${output}/${index}.jsonl`, `${JSON.stringify(header)}\n${JSON.stringify({ type: "session_info", id: "totals", usage })}\n`);
  }
  rmSync(home, { recursive: true });
  writeResponse('{"status": 0}\n');
}
