"""The adapters of installed tools, with fake tools."""

import json
import sqlite3
from contextlib import closing

import pytest

from gemini_conformance import SetupError, load_adapter, run
from tests.support.files import CASES

ALL_COUNTS = CASES["authored/usage/all-counts"]


def list_errors(name, case=ALL_COUNTS, **options):
    findings = run(load_adapter(name, **options), [case]).verdict.findings
    return [(finding.rule.id, finding.message) for finding in findings if finding.severity == "error"]


def test_correct_totals_pass_and_are_the_only_usage_facts(ccusage):
    ccusage()
    result = run(load_adapter("ccusage"), [ALL_COUNTS])
    assert result.verdict.findings == []
    assert {rule: tally.kept for rule, tally in result.verdict.rules.items() if tally.expected} == {
        "identity/session-present": 1,
        "identity/session-id": 1,
        "usage/totals": 4,
    }


def test_cached_tokens_counted_twice_are_not_repaired(ccusage):
    ccusage(inputTokens=1007, totalTokens=1887)
    ((rule, message),) = list_errors("ccusage")
    assert rule == "usage/totals"
    assert "is 1807; expected 1000" in message


@pytest.mark.parametrize(("reasoning_tokens", "error_count"), [(30, 0), (29, 2)])
def test_tokscale_rows_of_one_session_are_summed(install_fake_tool, reasoning_tokens, error_count):
    rows = [
        {"sessionId": "session-a", "input": 200, "cacheRead": 800, "output": 1, "reasoning": 0},
        {"sessionId": "session-a", "input": 7, "cacheRead": 0, "output": 49, "reasoning": reasoning_tokens},
    ]
    install_fake_tool(
        "tokscale", f"assert os.environ['TOKSCALE_PRICING_CACHE_ONLY']\nprint(json.dumps({{'entries': {rows!r}}}))"
    )
    assert len(list_errors("tokscale")) == error_count


def test_tool_gets_the_case_and_a_minimal_environment(install_fake_tool, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_DATA_DIR", "/the/users/own")
    dump_path = tmp_path / "seen.json"
    files = "[path.relative_to(home).as_posix() for path in home.rglob('*.jsonl')]"
    install_fake_tool("ccusage", f"json.dump([dict(os.environ), argv, {files}], open({str(dump_path)!r}, 'w'))")
    run(load_adapter("ccusage"), [ALL_COUNTS])
    environment, arguments, recording_paths = json.loads(dump_path.read_text())
    assert "GEMINI_DATA_DIR" not in environment
    assert environment["DO_NOT_TRACK"] == "1"
    assert "gemini-conformance-" in environment["HOME"]
    assert "--offline" in arguments
    assert recording_paths == [".gemini/tmp/project/chats/session-2027-01-01T10-00-a.jsonl"]


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        ("print('Loading...')", "cannot read the output"),
        ("print('{\"sessions\": [3]}')", "cannot read the output"),
        ("sys.exit('no good')", "no good"),
        ("import time; time.sleep(60)", "did not end"),
    ],
)
def test_a_broken_tool_fails_the_case(install_fake_tool, body, expected_message):
    install_fake_tool("ccusage", body)
    adapter = load_adapter("ccusage")
    adapter.command.timeout = 0.2 if "sleep" in body else 60
    (finding,) = run(adapter, [ALL_COUNTS]).verdict.findings
    assert finding.rule.id == "run/finishes"
    assert expected_message in finding.full_message


def test_setup_errors(ccusage, monkeypatch, tmp_path):
    ccusage()
    with pytest.raises(SetupError, match="takes no command"):
        load_adapter("ccusage", ["x", "{input}"])
    with pytest.raises(SetupError, match="Give the command"):
        load_adapter("atif")
    with pytest.raises(SetupError, match="There are: agentsview, atif"):
        load_adapter("nothing")
    with pytest.raises(SetupError, match="None of these cases"):
        run(load_adapter("ccusage"), [CASES["authored/identity/header-only"]])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="pip install harbor"):
        load_adapter("harbor")


def install_fake_loader(install_fake_tool, change):
    """Install a fake `node` that loads one simple journal as gemini-cli does, and then runs the code `change`."""
    install_fake_tool(
        "node",
        "(file,) = pathlib.Path(argv[1]).rglob('*.json*')\n"
        "record, *lines = map(json.loads, file.read_text().splitlines())\n"
        f"record['messages'] = [line for line in lines if 'id' in line]\n{change}\n"
        "pathlib.Path(argv[2], '1.json').write_text(json.dumps(record, indent=2))",
    )


def test_the_loader_gets_one_file_of_a_session(install_fake_tool):
    install_fake_loader(install_fake_tool, "")
    assert list_errors("gemini-cli-core", CASES["captured/resume/legacy-migration"]) == []
    assert list_errors("gemini-cli-core", CASES["authored/snapshots/empty-stub"]) == []


def test_loader_losses_are_not_restored_from_the_recording(install_fake_tool):
    install_fake_loader(install_fake_tool, "del record['messages'][1]['tokens']")
    assert [rule for rule, _ in list_errors("gemini-cli-core")] == ["usage/report-kept"]


def test_agentsview_markup_and_continuations(install_fake_tool, tmp_path):
    tables = {
        "sessions": (
            "id, parent_session_id, relationship_type, started_at, session_name, file_path",
            ("gemini:s", None, "", "2027-01-01T10:05:00Z", None, "b"),
            ("gemini:s_alt-1", "gemini:s", "continuation", "2027-01-01T10:00:00Z", "Title", "a"),
        ),
        "messages": (
            "id, session_id, ordinal, role, content, timestamp, is_system, has_thinking, model, token_usage, "
            "has_context_tokens, context_tokens, has_output_tokens, output_tokens",
            (1, "gemini:s", 0, "user", "[Read: typed]", "", 0, 0, "", "", 0, 0, 0, 0),
            (
                *(2, "gemini:s_alt-1", 0, "assistant"),
                "[Thinking]\nPlan\n[/Thinking]\n\nSee\n\n[1].\n\n[Read: a]\n\n[Bash]\n$ x\n\n[ y ]",
                *("", 0, 1, "m", '{"cache_read_input_tokens": 20}', 1, 120, 1, 12),
            ),
        ),
        "tool_calls": (
            "id, message_id, tool_use_id, tool_name, input_json, result_content, subagent_session_id",
            (1, 2, "c1", "read_file", "{}", "alpha", None),
            (2, 2, "c2", "run_shell_command", json.dumps({"command": "x\n\n[ y ]"}), None, None),
        ),
    }
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as archive, archive:
        for name, (columns, *rows) in tables.items():
            archive.execute(f"CREATE TABLE {name} ({columns})")
            archive.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    install_fake_tool(
        "agentsview",
        "assert '= []' in (home / '.agentsview/config.toml').read_text() and os.environ['AGENTSVIEW_NO_DAEMON']\n"
        f"import shutil; shutil.copy({str(tmp_path / 'sessions.db')!r}, home / '.agentsview')",
    )
    ALL_COUNTS.copy_input(tmp_path / "input")
    (raw := tmp_path / "raw").mkdir()
    adapter = load_adapter("agentsview")
    assert adapter.produce(tmp_path / "input", raw) is None
    ((header, inference, reply, _, _, result, prompt),) = adapter.read(raw)
    assert (header["sessionId"], header["startedAt"], header["title"]) == ("s", "2027-01-01T10:00:00Z", "Title")
    assert inference["usage"] == {"inputTokens": 120, "outputTokens": 12, "cacheReadTokens": 20}
    assert [part.get("text") or part["summary"] for part in reply["content"]] == [["Plan"], "See\n\n[1]."]
    assert (result["callId"], result["content"][0]["text"]) == ("c1", "alpha")
    assert prompt["content"][0]["text"] == "[Read: typed]"


def test_entry_point_adds_an_adapter(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import gemini_conformance as kit\n"
        "class Mine(kit.Adapter):\n"
        "    scope = kit.Scope((kit.Limit('Sessions only.', ('*',), but=('identity/session-present',)),))\n"
        "    def read(self, raw):\n        return []\n"
    )
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gemini_conformance.adapters]\nmine = mine:Mine\nbroken = mine:Gone\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert [rule for rule, _ in list_errors("mine", command=["true", "{input}"])] == ["identity/session-present"]
    with pytest.raises(SetupError, match="Cannot load the adapter broken"):
        load_adapter("broken")
