// `--version`, or `RECORDINGS OUTPUT` for what gemini-cli's own loader returns for each file.
import { readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";

const require = createRequire(join(process.cwd(), "index.js"));
const manifest = require.resolve("@google/gemini-cli-core/package.json");
// The package's index would load the whole agent.
const service = join(dirname(manifest), "dist/src/services/chatRecordingService.js");
const { loadConversationRecord } = await import(pathToFileURL(service));

const [recordings, output] = process.argv.slice(2);
if (recordings === "--version") {
  console.log(require(manifest).version);
} else {
  const files = readdirSync(recordings, { recursive: true }).filter((name) => /\.jsonl?$/.test(name));
  for (const [index, name] of files.sort().entries()) {
    const record = await loadConversationRecord(join(recordings, name));
    if (record) writeFileSync(join(output, `${index + 1}.json`), JSON.stringify(record, null, 2));
  }
}
