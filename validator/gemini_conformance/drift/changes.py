"""The result of a drift check, and the file that lists accepted changes."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.drift.rules import STALE
from gemini_conformance.findings import Finding, Place, has_no_errors
from gemini_conformance.judge.verdict import Verdict
from gemini_conformance.redaction.session_secrets import SessionSecrets
from gemini_conformance.util.atomic_file import write_text_atomically
from gemini_conformance.util.errors import SetupError


class Change(Struct, frozen=True):
    key: str
    """Identifies the change in an accepted-drift file. Users store it, so it must be stable."""
    finding: Finding
    accepted: bool = False

    @property
    def reported_finding(self) -> Finding:
        if not self.accepted:
            return self.finding
        rule = replace(self.finding.rule, severity="warning")
        return replace(self.finding, rule=rule, message=f"Accepted: {self.finding.message}")


class Drift(Struct):
    changes: list[Change]
    others: list[Finding]
    """Findings that cannot be accepted: corrupt lines, failed scenarios and the converter's violations."""
    records: int
    writer: str | None = None
    scenarios: list[str] = []
    known: list[Finding] = []
    """The converter's failures that its baseline lists. They are not in `findings`."""
    verdicts: dict[str, Verdict] | None = None
    """The converter's verdict by scenario name, or None without a converter."""
    secrets: list[SessionSecrets] = []
    """Those of the user's sessions that the findings refer to."""

    @property
    def findings(self) -> list[Finding]:
        return [change.reported_finding for change in self.changes] + self.others

    @property
    def passed(self) -> bool:
        return has_no_errors(self.findings)

    def findings_in(self, scenario: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.case == scenario]

    def accept(self, file: str | Path, *, add_new: bool = False, is_whole: bool = False) -> None:
        """Downgrade the changes that `file` lists to warnings.

        `add_new` first appends the unlisted changes to `file`. `is_whole` says that all scenarios ran, so an unmatched
        key gets a warning. Raises SetupError if `file` is not an accepted-drift file.
        """
        path = Path(file)
        accepted_keys = read_accepted_changes(path) if path.exists() or not add_new else {}
        if add_new:
            _append_accepted_changes(path, [change for change in self.changes if change.key not in accepted_keys])
        self.changes = [replace(change, accepted=add_new or change.key in accepted_keys) for change in self.changes]
        current_keys = {change.key for change in self.changes}
        self.others += [
            Finding(STALE, f"No drift matches `{key}`.", output=Place(str(path), line))
            for key, line in accepted_keys.items()
            if is_whole and key not in current_keys
        ]


def read_accepted_changes(path: Path) -> dict[str, int]:
    """Return the line number of each key in the accepted-drift file at `path`."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise SetupError(f"Cannot read {path}: {cause}. `--accept-new` creates the file.") from None
    keys = {line: line_number for line_number, line in enumerate(map(str.strip, lines), 1) if line[:1] not in ("", "#")}
    for key, line_number in keys.items():
        if not key.startswith("drift/"):
            raise SetupError(f"{path} is not an accepted-drift file: line {line_number} is not a comment or a key.")
    return keys


def _append_accepted_changes(path: Path, changes: Iterable[Change]) -> None:
    keys_by_message: dict[str, dict[str, None]] = {}
    for change in changes:
        keys_by_message.setdefault(" ".join(change.finding.message.split()), {})[change.key] = None
    new_text = "".join("\n".join([f"\n# {message}", *keys, ""]) for message, keys in keys_by_message.items())
    try:
        write_text_atomically(path.resolve(), (path.read_bytes().decode() if path.exists() else "") + new_text)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None
