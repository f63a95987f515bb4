"""Compare a run with a baseline, and record it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cached_property
from pathlib import Path

from gemini_conformance.findings import Finding, Place, downgrade_errors, format_count
from gemini_conformance.suite.baseline import file, rules
from gemini_conformance.suite.baseline.comparison import CaseComparison, make_finding, summarize_result
from gemini_conformance.suite.baseline.contents import BaselineContents, compute_name_digest
from gemini_conformance.suite.baseline.identity import CaseIndex, build_case_index
from gemini_conformance.suite.baseline.known import partition_result_findings
from gemini_conformance.suite.cases import Case, Corpora, list_corpus_directories, load_cases
from gemini_conformance.suite.runner import CaseResult, count_errors_by_rule
from gemini_conformance.util.errors import SetupError


class Baseline:
    def __init__(self, path: str | Path, corpus: Corpora = None, *, writes: bool = False) -> None:
        """Raises SetupError if `path` is not a baseline, or if it is missing and `writes` is false."""
        self.path, self.writes = Path(path), writes
        self._contents = file.read_baseline(self.path, may_be_empty=writes)
        self._corpus_directories = [directory for directory in list_corpus_directories(corpus) if directory]
        self._directory = self.path.resolve().parent
        self._case_indexes: dict[Path, CaseIndex] = {}

    def is_new(self, case: Case) -> bool:
        return case.name not in self._contents.cases

    def is_added_by_upgrade(self, case: Case) -> bool:
        """Return whether the kit gained `case` after the baseline was created, and no run has recorded it since."""
        contents = self._contents
        if not (case.is_builtin and contents.kit_cases and contents.kit_cases < len(self._builtin_names)):
            return False
        return self.is_new(case) and compute_name_digest(case.name) not in contents.unjudged

    def shows_working_converter(self, result: CaseResult) -> bool:
        """Return whether `result` has kept facts, and breaks no rule other than those that the baseline lists."""
        if result.failure or not result.verdict.total.kept:
            return False
        listed_rules = {*recorded.failed_rules for recorded in self._contents.cases.values()}
        return count_errors_by_rule(result.verdict).keys() <= listed_rules

    def is_known(self, result: CaseResult) -> bool:
        """Return whether `result` is no worse than the baseline."""
        if self.is_new(result.case):
            adds_losses = self.writes and result.verdict.lost
            return (result.verdict.passed or self.is_added_by_upgrade(result.case)) and not adds_losses
        errors = {finding.rule.id for finding in self.classify_findings(result)[0] if finding.severity == "error"}
        return errors <= {rules.UNEXPECTED_PASS.id}

    def classify_findings(self, result: CaseResult, *, is_working: bool = True) -> tuple[list[Finding], list[Finding]]:
        """Return `(reported, known)` for `result`. `reported` includes the findings of the `baseline/` rules.

        `is_working` is whether any result of the run satisfies `shows_working_converter`.
        """
        if self.is_new(result.case):
            return self._check_new_case(result, is_working), []
        recorded = self._contents.cases[result.case.name]
        if result.failure:  # The other rules were not judged.
            reported, known = partition_result_findings(result, recorded.failed_rules)
            messages = (f"Known to crash. {finding.full_message}" for finding in known)
            return reported + [make_finding(result, rules.NOT_JUDGED, message) for message in messages], known
        if result.verdict.passed and not (result.verdict.lost or recorded.findings or recorded.lost):
            return result.verdict.findings, []
        return CaseComparison(result, recorded, self._get_case_index(result.case)).classify_findings(self.path)

    def check_stale_entries(self, judged_cases: Iterable[Case] = ()) -> Iterator[Finding]:
        """Yield a finding for each known failure whose case no longer exists."""
        failing_names = {name for name, recorded in self._contents.cases.items() if recorded.findings}
        existing_names = {case.name for case in judged_cases} | self._list_case_names()
        for name in sorted(failing_names - existing_names):
            yield Finding(rules.STALE, f"The corpus has no case {name}.", Place(str(self.path)))

    def check_version(self, judged_cases: Iterable[Case]) -> Iterator[Finding]:
        """Yield a warning for the `judged_cases` that were last recorded in version 1, and one for version 2."""
        entries = [entry for case in judged_cases if (entry := self._contents.cases.get(case.name))]
        limitations = Counter(
            "no counts, as in version 1, so a new loss there passes"
            if entry.facts is None
            else "only counts, as in version 2, so a new finding or loss passes if it replaces a known one"
            for entry in entries
            if not entry.digest
        )
        for limitation, count in limitations.items():
            message = f"For {format_count(count, 'case')} it has {limitation}."
            yield Finding(rules.OUTDATED, message, Place(str(self.path)))

    def write(self, results: list[CaseResult], template: Baseline | None = None) -> None:
        """Update the entries of `results`, delete those of cases that no longer exist, and keep the others.

        A new file starts as a copy of `template`.
        """
        failures = [result.failure for result in results if result.failure]
        if failures and len(failures) == len(results):
            cause = failures[0].full_message
            raise SetupError(f"The converter finished no case, so {self.path} was not written. {cause}")
        for result in results:  # Fill the cache before taking the lock.
            self._get_case_index(result.case)

        def apply_results(contents: BaselineContents) -> BaselineContents:
            if template and not contents.source:
                contents = deepcopy(template._contents)
                contents.corpora = {self._format_corpus_path(template._directory / name) for name in contents.corpora}
            self._contents = contents
            judged_names = {result.case.name for result in results}
            added_names = {case.name for case in load_cases() if self.is_added_by_upgrade(case)} - judged_names
            existing_names = self._list_case_names()
            contents.cases = {name: recorded for name, recorded in contents.cases.items() if name in existing_names}
            for result in results:
                self.record_result(result)
            contents.corpora |= set(map(self._format_corpus_path, self._corpus_directories))
            contents.corpora = {directory for directory in contents.corpora if (self._directory / directory).is_dir()}
            contents.kit_cases = len(self._builtin_names - added_names)
            contents.unjudged = set(map(compute_name_digest, self._builtin_names - added_names - contents.cases.keys()))
            return contents

        file.update_baseline(self.path, apply_results)

    def record_result(self, result: CaseResult) -> None:
        """Record `result` in memory. A case that did not finish keeps its items, because it was not judged."""
        cases, name = self._contents.cases, result.case.name
        summary = summarize_result(result, self._get_case_index(result.case))
        if result.failure and name in cases:
            new_rules = summary.failed_rules - cases[name].failed_rules
            cases[name].findings.update(item for item in summary.findings if item.rule in new_rules)
        elif summary.findings or not result.failure:
            cases[name] = summary

    def _check_new_case(self, result: CaseResult, is_working: bool) -> list[Finding]:
        """Downgrade errors to warnings if a kit upgrade added the case: it must not block an unrelated merge."""
        findings, message = result.verdict.findings, "The kit has gained this case since the baseline was written."
        if not self.is_added_by_upgrade(result.case):
            message = "The baseline has never seen this case."
        elif not result.verdict.passed and is_working:
            findings = downgrade_errors(findings, count_errors_by_rule(result.verdict))
            message += " Its failures are only warnings."
        elif not result.verdict.passed:
            message += " Its failures are errors, because the converter fails every case of this run."
        return [*findings, make_finding(result, rules.NEW_CASE, message)]

    @cached_property
    def _builtin_names(self) -> set[str]:
        return {case.name for case in load_cases()}

    def _get_case_index(self, case: Case) -> CaseIndex:
        if case.folder not in self._case_indexes:
            self._case_indexes[case.folder] = build_case_index(case)
        return self._case_indexes[case.folder]

    def _list_case_names(self) -> set[str]:
        """Return the case names of all the baseline's corpora, so that another corpus's entries are not stale."""
        directories = [self._directory / name for name in self._contents.corpora]
        corpora = [path for path in directories if any(path.rglob("case.toml", recurse_symlinks=True))]
        return {
            case.name for corpus in (None, *self._corpus_directories, *corpora) for case in load_cases(corpus=corpus)
        }

    def _format_corpus_path(self, directory: Path) -> str:
        """Return `directory` relative to the baseline, or absolute if it is on another Windows drive."""
        path = directory.resolve()
        is_same_drive = path.anchor == self._directory.anchor
        return (path.relative_to(self._directory, walk_up=True) if is_same_drive else path).as_posix()
