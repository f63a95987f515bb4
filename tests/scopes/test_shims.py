"""The README's shim and settings, with a fake Spool parser. `nox -s scoreboard` runs the real tools."""

import re
import shutil
from pathlib import Path

import pytest

from gemini_conformance import all_rules, named_scope
from tests import scoreboard
from tests.support.files import ALL_CASES

REPOSITORY_ROOT = Path(__file__).parents[2]
SECTION = (
    (REPOSITORY_ROOT / "README.md").read_text(encoding="utf-8").partition("## Gate a tool that does not write ATIF")[2]
)
BLOCKS = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", SECTION, re.DOTALL)))
PARSER = """
import { readFileSync } from "node:fs";
export function parseGeminiSession(file) {
  const [header, ...lines] = readFileSync(file, "utf8").trim().split("\\n").map((line) => JSON.parse(line));
  const messages = lines.filter((line) => line.id).map(({ type, content }, seq) =>
    ({ seq, role: type === "user" ? "user" : "assistant", contentText: content[0].text ?? content }));
  return { sessionUuid: header.sessionId, messages: messages.filter((message) => message.role !== process.env.LOSE) };
}
"""


def test_readme_shim_equals_scoreboard_shim():
    assert BLOCKS["js"] == (REPOSITORY_ROOT / "docs/shims/spool.mjs").read_text(encoding="utf-8")
    assert str(scoreboard.READERS["spool"]["scope"]).replace("'", '"') in BLOCKS["toml"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_readme_gate_fails_and_reports_the_lost_fact(command, tmp_path, monkeypatch):
    (package := tmp_path / "node_modules/@spool-lab/core/dist/parsers").mkdir(parents=True)
    (package / "package.json").write_text('{"type": "module"}')
    (package / "gemini.js").write_text(PARSER)
    (tmp_path / "spool.mjs").write_text(BLOCKS["js"])
    (tmp_path / "gemini-conformance.toml").write_text(BLOCKS["toml"] + 'case = ["all-counts"]\n')
    record_arguments, gate_arguments = (line.partition("#")[0].split()[1:] for line in BLOCKS["sh"].splitlines())
    assert (command(*record_arguments).returncode, command(*gate_arguments).returncode) == (0, 0)
    monkeypatch.setenv("LOSE", "assistant")
    result = command(*gate_arguments)
    assert result.returncode == 1
    assert 'Reply "g1" is not in the output.' in result.stdout


@pytest.mark.parametrize("name", scoreboard.READERS)
def test_reader_has_shim_scope_and_valid_causes(name):
    assert (REPOSITORY_ROOT / "docs/shims" / scoreboard.READERS[name]["shim"][0]).is_file()
    assert named_scope(scoreboard.READERS[name]["scope"]).limits
    reproductions = [pair for cause in scoreboard.load_shim_causes(name) for pair in cause.shown_by.items()]
    assert reproductions
    assert [(rule, case) for rule, case in reproductions if rule not in all_rules() or case not in ALL_CASES] == []
