import { readdirSync } from "node:fs";
import { parseGeminiSession } from "./node_modules/@spool-lab/core/dist/parsers/gemini.js"; // Its index loads slowly.

const print = (record) => console.log(JSON.stringify(record));
const chats = `${process.argv[2]}/chats`, files = readdirSync(chats, { recursive: true });
const live = files.filter((name) => !files.includes(`${name}l`)); // Spool reads x.jsonl in place of x.json.
for (const session of live.map((name) => parseGeminiSession(`${chats}/${name}`)).filter(Boolean)) {
  const ids = { session_id: session.sessionUuid, trajectory_id: session.sessionUuid };
  print({ type: "meta", meta: { schema_version: "ATIF-v2.0", document_type: "trajectories" } });
  print({ type: "trajectory", ...ids, trajectory: { agent: { name: "gemini-cli" } } });
  for (const [index, { role, contentText: text }] of session.messages.entries())
    print({ type: "step", ...ids, step: { step_id: index + 1, source: role.replace("assistant", "agent"), content: [{ type: "text", text }] } });
}
