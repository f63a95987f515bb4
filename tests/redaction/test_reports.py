"""No report shows a secret that `convert` removes, and redaction causes no error."""

import html
import json
import string
import sys
from random import Random
from urllib.parse import quote

import pytest

from gemini_conformance import Report, cases_from, check, convert, drift_in, run
from gemini_conformance.redaction.session_secrets import SessionSecrets
from gemini_conformance.report.drift_report import build_drift_report
from gemini_conformance.report.formats import render
from gemini_conformance.report.model import run_report
from gemini_conformance.suite.converters import Function
from tests.conversion.test_known_secrets import (
    make_recognizable_lines,
    make_shell_reply,
    make_unrecognizable_lines,
    write_family,
)
from tests.support.files import read_records, write_lines
from tests.support.native import make_call_entry, make_reply, make_user_message

SECRET = "madeUp9k" + "Q2mP7vLwRt5Y"
OUTPUT_FORMATS = ["asr", "atif"]
TRANSFORMS = {
    "exact": lambda text: text,
    "drop-start": lambda text: text[len(text) // 2 :],
    "drop-end": lambda text: text[:-6],
    "escape-json": lambda text: json.dumps(json.dumps(text)),
    "escape-html": lambda text: html.escape(text) + "&nbsp;",
    "escape-url": lambda text: quote(text, safe=""),
    "escape-all": lambda text: "".join(f"\\u{ord(character):04x}" for character in text),
    "uppercase": str.upper,
}


def generate_recordings(seed, directory):
    """Return the recordings, and the alphanumeric substrings of their secret that no report may contain."""
    random = Random(seed)
    halves = ["".join(random.sample(string.ascii_letters + string.digits, 8)) for _ in range(2)]
    secret = f"7{random.choice(['', '!', '+', 'é', '&'])}".join(halves)
    lines = [make_recognizable_lines(secret)[seed % 3], *make_unrecognizable_lines(secret, 12)]
    lines.append(make_user_message("long", f"{'x ' * 30}{secret} {'y ' * 50}"))
    sessions = [[make_user_message("first", "Hi")] for _ in range(1 + seed % 2)]
    for line in random.sample(lines, len(lines)):
        random.choice(sessions).append(line)
    return write_family(directory, *sessions), [half[i : i + 6].lower() for half in halves for i in range(3)]


def transform_strings(value, transform, fragments):
    if isinstance(value, dict):
        return dict(transform_strings(list(item), transform, fragments) for item in value.items())
    if isinstance(value, list):
        return [transform_strings(item, transform, fragments) for item in value]
    has_secret = isinstance(value, str) and any(fragment in value.lower() for fragment in fragments)
    return transform(value) if has_secret else value


def assert_no_fragment(report, fragments):
    report.show_lost = True
    texts = {
        name: render(report, name, verbose=True) for name in ("text", "github", "json", "junit", "markdown", "html")
    }
    texts["findings"] = repr(report.verdict)
    for name, text in texts.items():
        text = text.replace("\\\\", "\\").lower()
        spellings = [*fragments, *map(TRANSFORMS["escape-all"], fragments)]
        assert [(name, text[max(text.find(s) - 150, 0) :][:200]) for s in spellings if s in text] == []


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
@pytest.mark.parametrize(("seed", "transform_name"), list(enumerate(TRANSFORMS)))
def test_planted_secret_is_in_no_report(seed, transform_name, output_format, tmp_path):
    source, fragments = generate_recordings(seed, tmp_path)

    def convert_and_transform(input_directory, output_directory):
        for path in convert(
            input_directory, output_directory, output_format=output_format, redact=False
        ).files.values():
            write_lines(path, transform_strings(read_records(path), TRANSFORMS[transform_name], fragments))

    convert_and_transform(source, tmp_path / "out")
    verdict = check(source, tmp_path / "out")
    assert verdict.findings
    assert_no_fragment(Report("check", verdict.findings, "", verdict), fragments)
    with cases_from(source) as cases:
        assert_no_fragment(run_report(run(Function(convert_and_transform), cases)), fragments)


def test_secret_is_in_no_drift_report(tmp_path):
    lines = [*make_recognizable_lines(SECRET), make_user_message("u", f"Is {SECRET} right?", **{SECRET: 1})]
    report = build_drift_report(drift_in(write_family(tmp_path, lines)))
    assert "New field `message.[REDACTED:" in render(report)
    assert_no_fragment(report, [SECRET[-6:].lower()])


@pytest.mark.parametrize("seed", range(3))
def test_logged_secret_is_in_no_report(seed, tmp_path):
    source, fragments = generate_recordings(seed, tmp_path)
    script = (
        "import sys, pathlib\n"
        "lines = [line for path in pathlib.Path(sys.argv[1]).rglob('*.jsonl') for line in path.open('rb')]\n"
        "sys.exit(str([line[-60:-8] for line in lines]))"
    )

    def raise_input(input_directory, _output_directory):
        raise ValueError([path.read_bytes() for path in input_directory.rglob("*.jsonl")])

    with cases_from(source) as cases:
        for converter in ([sys.executable, "-c", script, "{input}"], Function(raise_input)):
            report = run_report(run(converter, cases))
            assert "[REDACTED:" in report.findings[0].log
            assert_no_fragment(report, fragments)


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
@pytest.mark.parametrize(
    "lines",
    [
        [make_reply("g", "Hi", thoughts=[{"subject": "Password:", "description": SECRET}])],
        [make_reply("g", "Hi", thoughts=[{"subject": "Your API key:", "description": f"{SECRET}\nis used"}])],
        [make_shell_reply("g", "printenv DB_PASSWORD", "pw12")],
        [make_shell_reply("g", "printenv DB_PASSWORD", "postgres"), make_user_message("u", "Restart postgres")],
        [make_reply("g", toolCalls=[make_call_entry("c", args={"password": 90817263})])],
        [*make_recognizable_lines(SECRET)[2:], *make_unrecognizable_lines(SECRET, 7)],
    ],
)
def test_exact_copy_has_at_most_the_credential_warning(lines, output_format, tmp_path):
    source = write_family(tmp_path, lines)
    for path in convert(source, tmp_path / "out", output_format=output_format, redact=False).files.values():
        records = read_records(path)
        for part in (part for record in records for part in record.get("content", ()) if "summary" in part):
            subject = next(iter(part["_meta"].values())).pop("subject")
            part["summary"] = [f"{subject}\n{part['summary'][0]}"]  # The other permitted layout
        write_lines(path, records)
    verdict = check(source, tmp_path / "out")
    assert [finding.message for finding in verdict.findings if finding.rule.id != "secrets/redacted"] == []
    assert verdict.total.fidelity == 1


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ("hunter2", "rd=hunter2", "rd=[REDACTED:password]"),
        ("a1&b2<c3>d4", "is a1&amp;b2&lt;c3&gt;d4.", "is [REDACTED:password]."),
        ("!@#$%^", "is !@#$%^", "is [REDACTED:password]"),
        ("password1", "[REDACTED:password] 1", "[REDACTED:password] 1"),
        (SECRET, "It is made of steel", "It is made of steel"),
    ],
)
def test_fragments_are_masked(secret, text, expected):
    assert SessionSecrets({secret: "password"}).mask(text) == expected
