"""corpus/manifest.json is current, and the documented Node.js test tells a correct reader from a wrong one."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.corpus.manifest import MANIFEST_PATH, build_manifest
from tests.support.files import ALL_CASES, PROJECT
from tests.support.pages import read_code_blocks

MANIFEST = json.loads(MANIFEST_PATH.read_bytes())
CASES = {case["name"]: case for case in MANIFEST["cases"]}
# It reads the ASR snapshots, so the test also compares the two expected formats.
READER = """
import { readFileSync } from "node:fs";
const readText = (path) => readFileSync(`${process.env.KIT}/${path}`, "utf8");
const { cases } = JSON.parse(readText("corpus/manifest.json"));
const getExtension = (record) => record._meta?.["com.google.gemini-cli"] ?? {};

function readSession(path) {
  const records = readText(path).trimEnd().split("\\n").map((line) => JSON.parse(line));
  const session = { prompts: [], replies: [], inputTokens: 0, outputTokens: 0 };
  const removedIds = new Set();
  for (const record of records) {
    if (record.type.endsWith("/rewind")) getExtension(record).removed?.forEach((id) => removedIds.add(id));
    if (record.type.endsWith("/members")) getExtension(record).ids.forEach((id) => removedIds.delete(id));
  }
  for (const record of records) {
    const { type, id, role, author, content = [], usage } = record;
    const text = content.map((part) => part.text ?? "").join("");
    if (type === "message" && text && author !== "harness" && !removedIds.has(id))
      session[role === "user" ? "prompts" : "replies"].push(text);
    if (type === "inference") {
      const toolTokens = getExtension(record).usage?.tool;
      if (usage?.inputTokens >= 0)
        session.inputTokens += usage.inputTokens + (Number.isSafeInteger(toolTokens) ? Math.max(toolTokens, 0) : 0);
      session.outputTokens += usage?.outputTokens ?? 0;
    }
  }
  /* MUTATION */
  return [records[0].sessionId, session];
}

export const readSessions = (directory) =>
  Object.fromEntries(cases.find(({ input }) => directory.endsWith(input)).expected.asr.map(readSession));
"""
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")


def run_documented_test(directory, mutation="", *options):
    (source,) = (body for _, body, name in read_code_blocks("docs/converters.md") if name == "corpus.test.mjs")
    (directory / "corpus.test.mjs").write_text(source, encoding="utf-8")
    (directory / "reader.mjs").write_text(READER.replace("/* MUTATION */", mutation))
    command = ["node", "--test", "--test-reporter=tap", *options, "corpus.test.mjs"]
    environment = os.environ | {"KIT": str(PROJECT)}
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, encoding="utf-8", check=False)


def test_manifest_is_current():
    assert build_manifest() == MANIFEST, "run `nox -s docs`"


def test_paths_exist_and_both_formats_have_each_session():
    for case in CASES.values():
        asr_paths, atif_paths = case["expected"]["asr"], case["expected"]["atif"]
        assert (PROJECT / case["input"] / (".gemini/tmp" if case["isHome"] else "chats")).is_dir()
        assert len(asr_paths) == len(atif_paths) > 0
        assert all((PROJECT / path).is_file() for path in asr_paths + atif_paths)
        assert set(case["features"]) <= MANIFEST["features"].keys()
    assert ALL_CASES.keys() - CASES.keys() == {name for name, case in ALL_CASES.items() if case.is_generated}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("authored/damage/torn-last-line", True),
        ("authored/revisions/tokens-change", True),
        ("captured/basics/plain", False),
    ],
)
def test_cases_with_several_answers_are_marked(name, expected):
    assert CASES[name]["hasSeveralAnswers"] is expected


@needs_node
def test_documented_test_passes_a_correct_reader(tmp_path):
    process = run_documented_test(tmp_path)
    assert process.returncode == 0, re.findall(r"^not ok.*", process.stdout, re.MULTILINE) or process.stderr
    case_count = sum(not (case["isHome"] or case["hasSeveralAnswers"]) for case in CASES.values())
    assert f"\n# pass {case_count}\n" in process.stdout


@needs_node
@pytest.mark.parametrize(
    "mutation",
    ["session.prompts.pop();", "session.replies[0] += ' ';", "session.inputTokens++;", "session.outputTokens--;"],
)
def test_documented_test_fails_a_wrong_reader(mutation, tmp_path):
    process = run_documented_test(tmp_path, mutation, "--test-name-pattern=^captured/basics/plain$")
    assert process.returncode == 1
    assert re.search(r"^not ok \d+ - captured/basics/plain$", process.stdout, re.MULTILINE)
    assert "ERR_ASSERTION" in process.stdout
