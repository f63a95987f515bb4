// Replay logged calls on gemini-cli's own recorder, then load every file with its own loader.
// Usage: node replay.mjs CORE_MODULE LEGACY_MODULE JOBS RESULTS
// A job is {directory, log, files}. With an empty log, it only loads the files.
import crypto from 'node:crypto';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import path from 'node:path';
import readline from 'node:readline';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';

const [coreModule, legacyModule, jobsFile, resultsFile] = process.argv.slice(2);
const core = await import(pathToFileURL(coreModule));
const legacyCore = await import(pathToFileURL(legacyModule));
const { projectRoot, jobs } = JSON.parse(fs.readFileSync(jobsFile, 'utf8'));

// The clock and the new IDs come from the log, so that the files can be compared byte for byte.
let logEntry = {};
globalThis.Date = class extends Date {
  constructor(...args) {
    super(...(args.length || !logEntry.now ? args : [logEntry.now]));
  }
};
crypto.randomUUID = () => logEntry.id;

// Node.js's readline also splits at U+2028 and U+2029, so the loader drops valid JSON lines that contain them. The kit
// keeps such lines on purpose. Split only at line feeds, to compare the loader's logic on every sequence.
readline.createInterface = async function* ({ input }) {
  yield* (await text(input)).split('\n');
};
syncBuiltinESMExports();

async function startRecorder(directory, { session, parent, resumes, legacy, dies_after: linesLeft }) {
  const recorder = new (legacy ? legacyCore : core).ChatRecordingService({
    promptId: session,
    parentSessionId: parent,
    toolRegistry: { getTool: () => undefined },
    config: {
      getProjectRoot: () => projectRoot,
      storage: { getProjectTempDir: () => directory },
      getWorkspaceContext: () => ({ getDirectories: () => [projectRoot] }),
    },
  });
  if (linesLeft) {
    const append = recorder.appendRecord.bind(recorder);
    recorder.appendRecord = (record) => linesLeft-- > 0 && append(record);
  }
  const filePath = resumes && path.join(directory, resumes);
  const resumed = resumes && { filePath, conversation: await core.loadConversationRecord(filePath) };
  await recorder.initialize(resumed || undefined, parent ? 'subagent' : 'main');
  return recorder;
}

const toTurn = ({ id, type, parts }) => ({ id, content: { role: type === 'user' ? 'user' : 'model', parts } });
const fromTurn = ({ id, content }) => ({ id, type: content.role === 'user' ? 'user' : 'gemini', parts: content.parts });

const handlers = {
  message: (recorder, { id, type, content, model, typed }) =>
    recorder.recordMessage({
      id,
      type,
      content,
      model: model ?? undefined,
      displayContent: typed ? [{ text: typed }] : undefined,
    }),
  thought: (recorder, { fields }) => recorder.recordThought(fields),
  tokens: (recorder, { tokens }) =>
    recorder.recordMessageTokens({
      promptTokenCount: tokens.input,
      candidatesTokenCount: tokens.output,
      cachedContentTokenCount: tokens.cached,
      thoughtsTokenCount: tokens.thoughts,
      toolUsePromptTokenCount: tokens.tool,
      totalTokenCount: tokens.total,
    }),
  tool_calls: (recorder, { model, entries }) => recorder.recordToolCalls(model, entries),
  summary: (recorder, { text }) => recorder.saveSummary(text),
  directories: (recorder, { paths }) => recorder.recordDirectories(paths),
  rewind: (recorder, { id }) => recorder.rewindTo(id),
  sync: (recorder, { history }) => recorder.updateMessagesFromHistory(history.map(toTurn)),
  tear: (recorder, { hex }) => fs.appendFileSync(recorder.getConversationFilePath(), Buffer.from(hex, 'hex')),
};

const results = [];
for (const { directory, log, files } of jobs) {
  const recorders = new Map();
  const result = { restored: [], loaded: {} };
  for (logEntry of log) {
    const recorder = recorders.get(logEntry.session);
    if (logEntry.call === 'initialize') {
      recorders.set(logEntry.session, await startRecorder(directory, logEntry));
    } else if (logEntry.call === 'restore') {
      const { messages } = logEntry.file
        ? await core.loadConversationRecord(path.join(directory, logEntry.file))
        : recorder.getConversation();
      result.restored.push(core.convertSessionToClientHistory(messages).map(fromTurn));
    } else if (logEntry.call === 'copy') {
      fs.cpSync(path.join(directory, logEntry.file), path.join(directory, logEntry.to));
    } else {
      handlers[logEntry.call](recorder, logEntry);
    }
  }
  for (const file of files) {
    const conversation = await core.loadConversationRecord(path.join(directory, file));
    result.loaded[file] = conversation && (conversation.messages ?? []).map((message) => message?.id ?? null);
  }
  results.push(result);
}
fs.writeFileSync(resultsFile, JSON.stringify(results));
