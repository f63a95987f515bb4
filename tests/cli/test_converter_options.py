"""Every command accepts the same converter options and settings."""

import json
import re
import shlex
import shutil

import pytest

import gemini_conformance as kit
from gemini_conformance import SetupError, export_cases, select_cases
from tests.support.converters import make_command, make_keep_alive_command, make_mutant_converter
from tests.support.files import CASES, convert_with_reference

CASE = "authored/messages/typed-twice"


@pytest.fixture
def write_settings(tmp_path):
    def write(**values):
        lines = (f"{key.replace('_', '-')} = {json.dumps(value)}\n" for key, value in values.items())
        (tmp_path / "gemini-conformance.toml").write_text("".join(lines))

    return write


@pytest.fixture
def get_json_report(command):
    return lambda name, *arguments: json.loads(command(name, "--format", "json", *arguments).stdout)


def get_error_rules(result):
    return {finding["rule"] for finding in result["findings"] if finding["severity"] == "error"}


def test_scope_is_an_option_and_a_setting(write_settings, get_json_report):
    write_settings(command=make_keep_alive_command("undeclared-usage"), keep_alive=True, case=CASE)
    assert not get_json_report("run")["passed"]
    scoped = get_json_report("run", "--scope", "no-usage")
    assert (scoped["passed"], scoped["partial"]) == (True, True)
    write_settings(command=make_keep_alive_command(), keep_alive=True, case=CASE, scope="no-usage")
    assert get_json_report("run", "--", *make_command("undeclared-usage"))["passed"]


def test_fuzz_takes_the_converter_of_the_settings_but_not_their_reports(write_settings, command, tmp_path):
    write_settings(
        command=make_keep_alive_command("doubled-usage"),
        keep_alive=True,
        report="junit=junit.xml",
        format="json",
    )
    process = command("fuzz", "--shrink-time", 0, "--examples", 10)
    assert (process.returncode, "usage/counted-once" in process.stdout) == (1, True)
    assert not (tmp_path / "junit.xml").exists()
    rerun = command(*shlex.split(re.search("`gemini-conformance (run .*)`", process.stdout)[1]))
    assert (rerun.returncode, "usage/counted-once" in rerun.stdout) == (1, True)


def test_fuzz_searches_past_only_the_named_rules(write_settings, command, get_json_report):
    write_settings(command=make_keep_alive_command("doubled-usage"), keep_alive=True, baseline="known.toml")
    assert command("run", "--case", CASE, "--write-baseline").returncode == 0
    fuzz_options = ["--shrink-time", 0, "--examples", 4]
    (finding, *_) = get_json_report("fuzz", *fuzz_options)["findings"]
    assert "`--known-rule usage/counted-once`" in finding["hint"]
    assert command("fuzz", *fuzz_options, "--known-rule", "usage/absent").returncode == 2
    assert command("fuzz", *fuzz_options, "--known-rule", "run/finishes", "--", "false", "{input}").returncode == 1
    fuzz_options += ["--known-rule", "usage/counted-once"]
    known_only = get_json_report("fuzz", *fuzz_options)
    assert (known_only["passed"], "known failures of usage/counted-once" in known_only["summary"]) == (True, True)
    new_errors = get_error_rules(
        get_json_report("fuzz", *fuzz_options, "--", *make_keep_alive_command("doubled-usage", "wrong-prompt"))
    )
    assert new_errors
    assert "usage/counted-once" not in new_errors


def test_compare_takes_the_settings_as_mine_and_scopes_by_name(write_settings, command):
    write_settings(command=make_keep_alive_command("undeclared-usage"), keep_alive=True)
    assert command("compare", "--case", CASE).returncode == 1
    assert command("compare", "--case", CASE, "--scope", "no-usage", "mine").returncode == 0
    assert "is not compared" in command("compare", "--case", CASE, "reference").stderr
    command_line = shlex.join(make_keep_alive_command("undeclared-usage"))
    assert command("compare", "--case", CASE, f"other={command_line}").returncode == 1
    assert command("compare", "--case", CASE, f"other:no-usage,no-media={command_line}").returncode == 0
    assert "one adapter" in command("compare", f"other:atif,no-usgae={command_line}").stderr


def test_corpus_can_be_repeated(tmp_path, write_settings, get_json_report):
    CASES[CASE].export(tmp_path / "own" / "mine")
    case_options = ["--case", CASE, "--case", "mine"]
    names = [
        case["name"]
        for case in get_json_report("run", "--corpus", "builtin", "--corpus", "own", *case_options)["cases"]
    ]
    assert names == [CASE, "mine"]
    write_settings(corpus=["builtin", "own", "./own"])
    assert [case["name"] for case in get_json_report("run", *case_options)["cases"]] == names


def test_two_cases_cannot_share_a_name(tmp_path):
    export_cases(tmp_path, [CASES[CASE]])
    with pytest.raises(SetupError, match=f"Two cases are called {CASE}"):
        select_cases(corpus=["builtin", tmp_path])


@pytest.fixture
def home(tmp_path):
    """Two projects, and a recording outside any project."""
    CASES[CASE].copy_input(tmp_path / "home" / "one")
    CASES["captured/lineage/subagent"].copy_input(tmp_path / "home" / "two")
    shutil.copy(next(CASES["captured/basics/plain"].folder.glob("chats/*")), tmp_path / "home" / "loose.jsonl")
    return tmp_path / "home"


def test_check_runs_the_converter_on_each_project(home, write_settings, get_json_report):
    assert get_json_report("check", home, "--", *make_command())["summary"] == "Judged 4 sessions."
    write_settings(command=make_keep_alive_command("doubled-usage"), keep_alive=True)
    failing = get_json_report("check", home)
    assert get_error_rules(failing) == {"usage/counted-once"}
    assert {finding["case"] for finding in failing["findings"]} == {str(home), str(home / "one"), str(home / "two")}
    assert get_json_report("check", next(home.glob("two/chats/*.jsonl")))["summary"] == "Judged 1 session."


def test_check_takes_the_scope_and_known_rules_for_existing_output(
    home, write_settings, command, get_json_report, tmp_path
):
    make_mutant_converter("undeclared-usage")(home, tmp_path / "-out")
    assert not get_json_report("check", home, "--", "-out")["passed"]
    assert get_json_report("check", "--scope", "no-usage", "--", home, "-out")["passed"]
    write_settings(command=make_command("undeclared-usage"), baseline="known.toml")
    command("run", "--case", "captured/lineage/subagent", "--write-baseline", "known.toml")
    rule_ids = get_error_rules(get_json_report("check", home, "./-out"))
    assert rule_ids
    known = get_json_report("check", home, "./-out", *(f"--known-rule={rule_id}" for rule_id in rule_ids))
    assert (known["passed"], "Known failures: " in known["summary"]) == (True, True)
    assert kit.check(home, tmp_path / "-out", known_rules=rule_ids).passed
    assert command("check", home, "--known-rule", "run/finishes", "--", "false", "{input}").returncode == 1


def test_check_reads_existing_output_through_an_adapter(home, get_json_report, tmp_path):
    (tmp_path / "listed.py").write_text(
        "import json, gemini_conformance as kit\n"
        "class Listed(kit.Adapter):\n"
        "    scope = kit.Scope()\n"
        "    def read(self, raw):\n"
        "        return json.loads((raw / 'all.json').read_bytes())\n"
    )
    (tmp_path / "all.json").write_text(json.dumps(list(convert_with_reference(home).values())))
    assert get_json_report("check", "--adapter", "listed.py", home, "all.json")["passed"]
    assert not get_json_report("check", home, "all.json")["passed"]


@pytest.mark.parametrize("arguments", [[], ["out", "--", "cat", "{input}"]], ids=["neither", "both"])
def test_check_needs_output_or_a_converter(arguments, home, command):
    assert command("check", home, *arguments).returncode == 2
