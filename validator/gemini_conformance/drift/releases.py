"""Capture with a release, and compare each scenario with the pinned writer's capture of it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from gemini_conformance.capture.provenance import LOADER_RESULT
from gemini_conformance.capture.recording import Capture, capture_writer
from gemini_conformance.capture.releases import Release
from gemini_conformance.capture.scenarios import load_scenarios
from gemini_conformance.capture.script import Scenario
from gemini_conformance.conversion.serializer import serialize_to_records
from gemini_conformance.drift.changes import Change, Drift
from gemini_conformance.drift.rules import LOADER, TEXT
from gemini_conformance.drift.schema_drift import Deviation, SchemaScan
from gemini_conformance.drift.semantic_diff import find_semantic_changes
from gemini_conformance.findings import Finding, Place, format_count, quote_value
from gemini_conformance.formats.asr.history import surviving_history
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.native.markers import MARKERS
from gemini_conformance.native.releases import parse_minor_version
from gemini_conformance.suite.baseline.known import get_waivable_rules, partition_findings, read_known_rules
from gemini_conformance.suite.cases import Case, load_cases
from gemini_conformance.suite.converters import Converter
from gemini_conformance.suite.runner import DEFAULT_TIMEOUT, run, to_converter
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import decode
from gemini_conformance.util.temporary import create_temporary_directory
from gemini_conformance.version import PINNED_WRITER

_ESCAPABLE_CHARACTER = re.compile(r"""[^ -~]|[`"'\\]""")
"""A bundler may escape these, so a marker is searched for in fragments that contain none."""
_MIN_FRAGMENT_LENGTH = 8
_LINE_SEPARATOR_WARNING = replace(
    LOADER,
    severity="warning",
    hint="This is not drift: Node.js ends a line at a raw U+2028 or U+2029, so the loader drops such lines.",
)


def drift_of_writer(
    writer: str | Path,
    command: Sequence[str] | Converter = (),
    scenarios: Iterable[Scenario] | None = None,
    *,
    output: str | Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    baseline: str | Path | None = None,
    jobs: int | None = None,
    on_done: Callable[[Scenario], None] | None = None,
) -> Drift:
    """Capture `scenarios` with the release `writer`, report its drift, and judge the converter `command` on them.

    The recordings are saved in `output`. A failure is known if `baseline` lists its rule for the same scenario.
    Raises SetupError as `capture_writer` and `run` do, and for a scenario with no pinned capture.
    """
    scenarios = load_scenarios() if scenarios is None else list(scenarios)
    if missing := {scenario.name for scenario in scenarios} - _load_pinned_captures().keys():
        raise SetupError(f"The corpus has no capture of {min(missing)} by {PINNED_WRITER} to compare with.")
    converter = to_converter(command, timeout)  # Reject an invalid command or baseline before the slow capture.
    corpus, names = load_cases(), [scenario.name for scenario in scenarios]
    case_names = {name: [case.name for case in corpus if case.manifest.script == name] for name in names}
    known_rules = {name: read_known_rules(baseline, case_names[name]) for name in names}
    with create_temporary_directory() as temporary_directory:
        capture = capture_writer(writer, output or temporary_directory, scenarios, jobs=jobs, on_done=on_done)
        drift = compare_captures(capture)
        if command:
            results = run(converter, capture.cases, jobs=jobs).results if capture.cases else []
            drift.verdicts = {result.case.name: result.verdict for result in results}
            for result in results:
                waived_rules = known_rules[result.case.name] & get_waivable_rules(result)
                new_findings, known_findings = partition_findings(result.verdict.findings, waived_rules)
                drift.others += new_findings
                drift.known += known_findings
    return replace(drift, scenarios=names)


def compare_captures(capture: Capture) -> Drift:
    pinned = _load_pinned_captures()
    scans = {case.name: SchemaScan(sorted(case.folder.glob("chats/**/*.json*")), case.folder) for case in capture.cases}
    totals: Counter[Deviation] = sum((scan.counts for scan in scans.values()), Counter())
    changes = [*scan.build_changes(totals, name) for name, scan in scans.items()]
    for case in capture.cases:
        changes += find_semantic_changes(case.name, pinned[case.name].folder, case.folder)
        changes += _compare_with_loader(case, capture.writer)
    if capture.release and capture.cases:
        changes += find_missing_texts(capture.release)
    records = sum(scan.record_count for scan in scans.values())
    return Drift(changes, list(capture.findings), records, capture.writer, list(scans))


def find_missing_texts(release: Release) -> Iterator[Change]:
    """Yield a change for each marker that is expected in `release` and absent from its code."""
    modules = [code for _, code in release.read_modules()]
    version = parse_minor_version(release.version)
    for marker in MARKERS:
        since, until = parse_minor_version(marker.since), parse_minor_version(marker.until or release.version)
        fragments = [*map(str.strip, _ESCAPABLE_CHARACTER.split(literal)) for literal in marker.literals]
        for fragment in fragments if since <= version <= until else ():
            if len(fragment) >= _MIN_FRAGMENT_LENGTH and not any(fragment.encode() in code for code in modules):
                message = f"The code of {release.version} no longer contains {quote_value(fragment)}, which identifies"
                finding = Finding(TEXT, f"{message} {marker.kind.value}. It was in {marker.source}.")
                yield Change(f"{TEXT.id} {marker.name}", finding)
                break


def _load_pinned_captures() -> dict[str, Case]:
    cases = (case for case in load_cases() if case.manifest.writer == PINNED_WRITER)
    return {case.manifest.script: case for case in cases if case.manifest.script}


def _compare_with_loader(case: Case, writer: str) -> Iterator[Change]:
    """Yield a change for each file of `case` whose history differs between the reference and the loader of `writer`."""
    if not (result_path := case.folder / LOADER_RESULT).exists():  # The capture has reported that.
        return
    histories: dict[str, list[str]] = {}
    for session in discover_sessions([case.folder / "chats"]).sessions:
        histories |= surviving_history(serialize_to_records(session))
    conversations = decode(result_path.read_bytes())
    for name, conversation in conversations.items():
        loader_ids = [message.get("id") for message in (conversation or {}).get("messages", ())]
        reference_ids, is_migrated = histories.get(name, []), f"{name}l" in conversations
        if is_migrated or loader_ids == reference_ids:
            continue
        rule, difference = LOADER, "has the same messages as the reference, in another order"
        if ids := [message_id for message_id in loader_ids if message_id not in reference_ids]:
            difference = f"keeps {format_count(len(ids), 'message')} that the reference does not"
        elif ids := [message_id for message_id in reference_ids if message_id not in loader_ids]:
            difference = f"lacks {format_count(len(ids), 'message')} that the reference keeps"
            if set(ids) <= _find_ids_with_line_separator(case.folder / name):
                rule = _LINE_SEPARATOR_WARNING
        message = f"The loader of {writer} {difference}{f', first {quote_value(ids[0])}' if ids else ''}."
        yield Change(f"{LOADER.id} {case.name}", Finding(rule, message, recording=Place(name), case=case.name))


def _find_ids_with_line_separator(path: Path) -> set[str]:
    """Return the IDs of the messages in `path` whose lines contain U+2028 or U+2029."""
    lines = (line for line in path.read_bytes().split(b"\n") if "\u2028".encode() in line or "\u2029".encode() in line)
    return {decode(line).get("id") for line in lines if line.startswith(b'{"id"') and line.endswith(b"}")}
