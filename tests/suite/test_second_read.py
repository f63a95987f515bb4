"""`--incremental` catches converters with index bugs, and passes correct ones."""

import json
import shutil
import subprocess
import sys

import pytest

from gemini_conformance import Gate, convert, load_converter, run, select_cases
from gemini_conformance.suite.converters import Function
from gemini_conformance.suite.second_read import CHANGES
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES, PROJECT, encode_jsonl, read_records

JOURNAL = CASES["authored/metadata/project-root"]
(DOCUMENT,) = select_cases(["homes/trusted"])
REWOUND = select_cases(["authored/rewind"], features=["rewind"])[0]


def make_indexing_converter(update_copy):
    """Convert a private copy of each recording. `update_copy(old, new)` returns the contents of a known one."""

    def convert_copies(source, output):
        for path in source.glob("**/chats/*"):
            copy = output / "raw" / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(update_copy(copy.read_bytes(), path.read_bytes()) if copy.exists() else path.read_bytes())
        convert(output / "raw", output)

    return Function(convert_copies)


SKIPS_KNOWN_FILE = make_indexing_converter(lambda old, _: old)
RESUMES_FROM_OFFSET = make_indexing_converter(lambda old, new: old + new[len(old) :])
SKIPS_UNLESS_LONGER = make_indexing_converter(lambda old, new: new if len(new) > len(old) else old)


def append_duplicates(source, output):
    old_records = {path: read_records(path)[1:] for path in output.glob("*.jsonl")}
    convert(source, output)
    for path, records in old_records.items():
        path.write_bytes(path.read_bytes() + encode_jsonl(record | {"id": f"{record['id']}-2"} for record in records))


def convert_if_modified(source, output):
    mtimes = json.dumps([int(path.stat().st_mtime) for path in sorted(source.glob("**/chats/*"))])
    if not (output / "index").exists() or (output / "index").read_text() != mtimes:
        convert(source, output)
        (output / "index").write_text(mtimes)


@pytest.mark.parametrize(
    ("converter", "case", "expected_changes"),
    [
        (SKIPS_KNOWN_FILE, JOURNAL, {"grown", "rewritten"}),
        (SKIPS_KNOWN_FILE, REWOUND, {"grown", "rewound", "rewritten"}),
        (RESUMES_FROM_OFFSET, JOURNAL, {"rewritten"}),
        (SKIPS_UNLESS_LONGER, DOCUMENT, {"rewound", "rewritten"}),
        (Function(append_duplicates), JOURNAL, {"grown", "rewritten"}),
        (Function(convert_if_modified), JOURNAL, set()),
        (Function(convert_if_modified), DOCUMENT, set()),
    ],
)
def test_index_bug_fails_only_on_a_second_read(converter, case, expected_changes):
    assert run(converter, [case], whole_home=True).passed
    findings = run(converter, [case], whole_home=True, incremental=True).verdict.findings
    messages = "".join(finding.message for finding in findings if finding.rule.id == "run/second-read")
    assert {change.name for change in CHANGES if f"were {change.name}," in messages} == expected_changes


def test_failure_of_a_fresh_read_is_not_attributed_to_a_second_read():
    converter = Function(make_mutant_converter("wrong-count"))
    assert run(converter, [JOURNAL], incremental=True).verdict.findings == run(converter, [JOURNAL]).verdict.findings


@pytest.mark.parametrize("command", [(), [sys.executable, str(PROJECT / "docs/example_converter.py"), "--serve"]])
def test_reference_and_example_converter_pass(command, request):
    cases = select_cases(() if request.config.getoption("--whole-corpus") else ["homes", "authored/rewind"])
    converter = load_converter(command, keep_alive=bool(command), whole_home=True, incremental=True)
    assert [finding for finding in run(converter, cases).verdict.findings if finding.severity == "error"] == []


def test_kept_inputs_reproduce_the_failure(tmp_path):
    (result,) = run(RESUMES_FROM_OFFSET, [JOURNAL], incremental=True, keep=tmp_path / "kept").results
    kept = result.kept / "rewritten"
    for name in ("first-input", "input"):
        shutil.copytree(kept / name, tmp_path / "input", dirs_exist_ok=True)
        RESUMES_FROM_OFFSET.convert(tmp_path / "input", tmp_path / "output")
    assert read_records(tmp_path / "output/session-a.jsonl") == read_records(kept / "output/session-a.jsonl")
    assert b"question 1" in (kept / "output/session-a.jsonl").read_bytes()


def test_baseline_waives_a_known_index_bug_and_not_a_worse_one(tmp_path):
    def decide(converter, **options):
        return Gate(tmp_path / "baseline.toml", **options).decide(run(converter, [JOURNAL], incremental=True))

    decide(RESUMES_FROM_OFFSET, write=True)
    assert decide(RESUMES_FROM_OFFSET).passed
    assert not decide(SKIPS_KNOWN_FILE).passed


def test_setting_applies_and_the_rerun_command_repeats_it(command, tmp_path):
    script = "import os, sys, gemini_conformance as kit; os.listdir(sys.argv[2]) or kit.convert(*sys.argv[1:])"
    (tmp_path / "gemini-conformance.toml").write_text("incremental = true")
    process = command("run", "--case", JOURNAL.name, "--", sys.executable, "-c", script, "{input}", "{output}")
    assert process.returncode == 1
    assert "run/second-read" in process.stdout
    assert " --incremental -- " in process.stdout


def test_pytest_marker_enables_features_homes_and_second_reads(tmp_path):
    (tmp_path / "test_converter.py").write_text("""import pytest, gemini_conformance as kit
@pytest.mark.gemini_conformance(case="homes", feature="equal-file-names", whole_home=True, incremental=True)
def test_converter(gemini_case):
    gemini_case.check(lambda home, output: any(output.iterdir()) or kit.convert(home / ".gemini", output))
""")
    process = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert "run/second-read" in process.stdout
    assert " 3 failed in " in process.stdout
