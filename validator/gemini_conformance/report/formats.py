"""Select a report format by name."""

from importlib import import_module

from gemini_conformance.report.model import Report
from gemini_conformance.util.errors import SetupError
lazy from gemini_conformance.redaction.session_secrets import merge_secrets, use_secrets
lazy from gemini_conformance.report import github, text


def render(report: Report, name: str = "text", *, verbose: bool = False, colour: bool = False) -> str:
    """Render `report` in the format `name`. `verbose` and `colour` apply only to log and terminal formats."""
    if name == "text":
        return text.render(report, verbose=verbose, colour=colour)
    if name == "github":
        return github.render(report, verbose=verbose)
    if name in ("json", "junit", "markdown", "html"):
        # The HTML report reads excerpts from the recordings.
        with use_secrets(merge_secrets(report.verdict.secrets if report.verdict else report.secrets)):
            return str(import_module(f"gemini_conformance.report.{name}").render(report))
    raise SetupError(f"There is no report format {name}.")
