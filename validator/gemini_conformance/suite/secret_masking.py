"""Keep the secrets that `convert` removes out of findings, also if a converter drops their context."""

from collections.abc import Callable

from msgspec.structs import replace

from gemini_conformance.conversion.families import group_families
from gemini_conformance.findings import Finding
from gemini_conformance.judge.outputs import Task
from gemini_conformance.judge.verdict import Verdict
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.redaction import redact_text
from gemini_conformance.redaction.session_secrets import SessionSecrets, use_secrets
from gemini_conformance.suite.cases import Case
from gemini_conformance.util.jsonio import decode


def find_case_secrets(case: Case) -> dict[str, SessionSecrets]:
    """Return the secrets by redacted session ID. Only a family whose expected output has a redaction is converted."""
    redacted_ids = set()
    for path in case.expected.glob("*.jsonl"):
        with path.open("rb") as file:
            if b'"redacted_content"' in (header := file.readline()):
                redacted_ids.add(decode(header).get("sessionId"))
    secrets: dict[str, SessionSecrets] = {}
    for family in group_families(discover_sessions([case.recordings_directory]).sessions) if redacted_ids else ():
        session_ids = [redact_text(session.id) for session in family.sessions]
        if not redacted_ids.isdisjoint(session_ids):
            secrets |= dict.fromkeys(session_ids, family.find_secrets())
    return secrets


def judge_with_secrets(judge: Callable[[Task], Verdict], task: Task) -> Verdict:
    """Loading the expected session finds the secrets, so a session with secrets and findings is judged twice."""
    with use_secrets(SessionSecrets()):
        verdict = judge(task)
    if (secrets := task.expectation.load_secrets()).values:
        if verdict.findings:
            with use_secrets(secrets):
                verdict = judge(task)
        verdict.secrets = [secrets]
    return verdict


def mask_findings(findings: list[Finding], secrets: SessionSecrets) -> list[Finding]:
    """Mask what `quote_value` could not: another session's secret, a JSON pointer, or a custom converter's failure."""
    return [_mask_finding(finding, secrets) for finding in findings] if secrets.values else findings


def _mask_finding(finding: Finding, secrets: SessionSecrets) -> Finding:
    def mask_prose(text: str | None) -> str | None:
        return text and secrets.mask(text, keep_words=True)

    texts = {name: mask_prose(getattr(finding, name)) for name in ("message", "log_quote", "advice", "field")}
    output = finding.output and replace(finding.output, json_pointer=mask_prose(finding.output.json_pointer))
    return replace(finding, output=output, **texts)
