// load.mjs MODULE CASE...: load each case's chats with the release's loader, and write the result to its loader.json.
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';

const [module, ...caseDirectories] = process.argv.slice(2);
const { loadConversationRecord } = await import(pathToFileURL(module));
for (const directory of caseDirectories) {
  const loaded = {};
  for (const name of fs.readdirSync(path.join(directory, 'chats'), { recursive: true }).sort()) {
    if (/\.jsonl?$/.test(name)) loaded[`chats/${name}`] = await loadConversationRecord(path.join(directory, 'chats', name));
  }
  fs.writeFileSync(path.join(directory, 'loader.json'), `${JSON.stringify(loaded, null, 1)}\n`);
}
process.exit(0);
