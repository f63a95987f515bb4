import pytest

from gemini_conformance import Finding, Gate, Place, Report, explain, run, run_report
from gemini_conformance.report.model import FailureArtifacts
from gemini_conformance.suite.converters import Function
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES

UNSAFE_TEXT = (
    "\x1b[2J\x00\ud800\uffff\u202e\r\n::error::a \xa0::stop-commands::b ##[error]c ##vso[d] %0A ]]> ``` \n```\n"
    '</pre></script><img src=x onerror="document.title=1"> [[ATTACHMENT|e]] AKIAIOSFODNN7EXAMPLE, end'
)


@pytest.fixture
def gated_report(tmp_path):
    """A run with a case that passes, one that is known to fail, and one with a new failure."""
    names = ["authored/identity/header-only", "authored/usage/all-counts", "authored/messages/typed-twice"]
    cases = [CASES[name] for name in names]
    completed_run = run(Function(make_mutant_converter("doubled-usage")), cases)
    Gate(tmp_path / "known.toml", write=True).decide(completed_run)
    completed_run.results[2:] = run(Function(make_mutant_converter("doubled-usage", "wrong-prompt")), cases[2:]).results
    return run_report(completed_run, Gate(tmp_path / "known.toml").decide(completed_run))


@pytest.fixture
def unsafe_report(gated_report):
    """A report with control characters, markup and a credential in every field that accepts untrusted text."""
    location = Place(UNSAFE_TEXT, 1, text=UNSAFE_TEXT)
    findings = [
        Finding(
            explain("messages/text-exact"),
            UNSAFE_TEXT,
            location,
            location,
            UNSAFE_TEXT,
            case,
            UNSAFE_TEXT,
            log=UNSAFE_TEXT,
        )
        for case in (UNSAFE_TEXT, None)
    ]
    cases = {UNSAFE_TEXT: gated_report.verdict}
    kept = {UNSAFE_TEXT: FailureArtifacts(UNSAFE_TEXT, UNSAFE_TEXT)}
    return Report(
        "run", findings, UNSAFE_TEXT, gated_report.verdict, cases, kept=kept, scope=[UNSAFE_TEXT], converter=UNSAFE_TEXT
    )
