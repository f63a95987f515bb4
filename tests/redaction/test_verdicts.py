"""A converter that keeps a credential gets a warning, and no report shows the credential."""

import subprocess
import sys
from copy import deepcopy
from functools import reduce
from operator import getitem

import gemini_conformance as kit
from gemini_conformance.report.model import Report
from gemini_conformance.suite.excerpts import attach_excerpts
from tests.redaction.forms import load_forms
from tests.support.files import PROJECT, read_records, walk_paths, write_lines
from tests.support.native import (
    make_call_entry,
    make_header,
    make_reply,
    make_response,
    make_snapshot,
    make_user_message,
)

FORMATS = ("text", "json", "junit", "markdown", "html", "github")
FORMS = load_forms(seed=1)[::10]
PASSWORD = FORMS[0]


def make_turn(index, form):
    """Return a turn with the credential of `form` in every text field."""
    call = make_call_entry(f"c{index}", form.text, args={"command": form.text, "password": PASSWORD.secret})
    structured = {"functionResponse": {"id": f"d{index}", "name": "t", "response": {"secret": PASSWORD.secret}}}
    structured_call = {"id": f"d{index}", "name": "t", "args": {}, "status": "success", "result": [structured]}
    thoughts = [{"subject": "Plan", "description": f"See {form.text}".strip()}]
    return [
        make_user_message(f"u{index}", [{"text": form.text}], unknown={"api_secret": PASSWORD.secret}),
        make_reply(
            f"g{index}", form.text, thoughts=thoughts, toolCalls=[call | {"resultDisplay": form.text}, structured_call]
        ),
        make_user_message(f"r{index}", [make_response(f"c{index}", form.text)]),
    ]


def write_recording(directory, forms, *extra_lines):
    lines = [line for index, form in enumerate(forms) for line in make_turn(index, form)]
    write_lines(directory / "chats" / "session-1.jsonl", [make_header(), *lines, *extra_lines])
    return directory


def find_leaks_in_reports(verdict, forms):
    report = Report("check", attach_excerpts(verdict.findings, 1000), "", verdict)
    pages = [kit.render(report, name, verbose=True) for name in FORMATS]
    return [form.name for form in [*forms, PASSWORD] if any(map(form.is_leaked_in, pages))]


def convert_without_redaction(directory):
    """The example converter redacts nothing."""
    (output := directory / "output").mkdir()
    subprocess.run([sys.executable, PROJECT / "docs" / "example_converter.py", directory, output], check=True)
    return output


def test_converter_that_keeps_credentials_only_gets_warnings(tmp_path):
    verdict = kit.check(tmp_path / "chats", convert_without_redaction(write_recording(tmp_path, FORMS[::4])))
    assert {(finding.severity, finding.rule.id) for finding in verdict.findings} == {("warning", "secrets/redacted")}
    assert find_leaks_in_reports(verdict, FORMS[::8]) == []


def generate_mutations(value):
    yield from (None, [value])
    if value != PASSWORD.secret:  # Without its key, it cannot be recognized as a secret.
        yield {"other": value}
    if isinstance(value, str) and value != PASSWORD.secret:
        yield from (f"{value} more", f"more {value}")


def test_no_report_leaks_a_credential_from_a_mutated_output(tmp_path):
    rewritten = make_snapshot(make_user_message("u0", [{"text": f"{PASSWORD.text} and more"}]))
    (file,) = convert_without_redaction(
        write_recording(tmp_path, [PASSWORD], rewritten, b'{"id":"' + PASSWORD.text.encode())
    ).iterdir()
    original_records, leaks = read_records(file), []
    for *parents, key in walk_paths(original_records):
        for mutation in generate_mutations(value := getitem(reduce(getitem, parents, original_records), key)):
            if parents and PASSWORD.secret in str(value):
                reduce(getitem, parents, records := deepcopy(original_records))[key] = mutation
                if find_leaks_in_reports(kit.check(tmp_path / "chats", write_lines(file, records)), []):
                    leaks.append((*parents, key, mutation))
    assert leaks == []
