"""Decide whether a run passes, given a baseline of known failures and minimum fidelities."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from msgspec import Struct

from gemini_conformance.findings import Finding, Rule, has_no_errors
from gemini_conformance.judge.verdict import Tally, Verdict
from gemini_conformance.suite.baseline.ratchet import Baseline
from gemini_conformance.suite.cases import Corpora
from gemini_conformance.suite.runner import CaseResult, Run
from gemini_conformance.util.errors import SetupError

FIDELITY = Rule(
    "gate/fidelity",
    "The percentage of facts kept is at least `--min-fidelity`.",
    "Keep more of what the converter declares as lost. `--forbid-loss NAME` shows each such fact.",
)
_ALL_AREAS = "all"


class Decision(Struct):
    findings: list[Finding]
    """New failures, warnings, and the gate's own findings."""
    known: list[Finding]
    """The failures that the baseline lists."""
    new: list[str] = []
    """The cases that are not in the baseline. Their findings are not regressions."""

    @property
    def passed(self) -> bool:
        return has_no_errors(self.findings)


class Gate:
    """Construct it before the run, so that an invalid `baseline` or `min_fidelity` raises SetupError early."""

    def __init__(
        self,
        baseline: str | Path | None = None,
        *,
        write: bool = False,
        min_fidelity: Iterable[str | float] | float = (),
        corpus: Corpora = None,
        write_to: str | Path | None = None,
    ) -> None:
        """With `write`, `decide` first updates the baseline. A `min_fidelity` is `PERCENT` or `AREA=PERCENT`.

        `decide` also records the run in the file `write_to`. If that is not `baseline`, the decision is unaffected.
        """
        if write_to and (baseline is None or Path(write_to).resolve() == Path(baseline).resolve()):
            baseline, write, write_to = write_to, True, None
        self._output = Baseline(write_to, corpus, writes=True) if write_to else None
        self._baseline = None if baseline is None else Baseline(baseline, corpus, writes=write)
        thresholds = [min_fidelity] if isinstance(min_fidelity, str | int | float) else min_fidelity
        self._thresholds = [_parse_threshold(str(value)) for value in thresholds]

    def knows(self, result: CaseResult) -> bool:
        """Return whether `result` is no worse than the baseline. Pass this method to `run` as `is_known`."""
        return self._baseline.is_known(result) if self._baseline else result.verdict.passed

    def decide(self, run: Run) -> Decision:
        verdict = run.verdict
        tallies = _get_tallies(verdict)
        fidelity_findings = list(_check_fidelity(tallies, self._thresholds))
        if (baseline := self._baseline) is None:
            return Decision(verdict.findings + fidelity_findings, [])
        cases = [result.case for result in run.results]
        if baseline.writes:
            baseline.write(run.results)
        if self._output:
            self._output.write(run.results, template=baseline)
        # The cases that an upgrade added must not push the fidelity below a threshold.
        earlier_run = Run([result for result in run.results if not baseline.is_added_by_upgrade(result.case)])
        if fidelity_findings:
            fidelity_findings = list(_check_fidelity(tallies | _get_tallies(earlier_run.verdict), self._thresholds))
        is_working = any(map(baseline.shows_working_converter, run.results))
        new = [case.name for case in cases if baseline.is_new(case)]
        findings = [*baseline.check_stale_entries(cases), *baseline.check_version(cases), *fidelity_findings]
        decision = Decision(findings, [], new)
        for result in run.results:
            reported, known = baseline.classify_findings(result, is_working=is_working)
            decision.findings += reported
            decision.known += known
        return decision


def _parse_threshold(value: str) -> tuple[str, Fraction]:
    match = re.fullmatch(r"(?:([a-z]+)=)?([0-9]{1,3}(?:\.[0-9]{1,20})?)(%?)", value)
    if not match or (percent := Fraction(match[2])) > 100:
        raise SetupError(f"The fidelity {value} is not PERCENT or AREA=PERCENT, from 0 to 100.")
    if 0 < percent <= 1 and not match[3]:
        raise SetupError(f"A fidelity is in percent. For {value}, write {float(percent * 100):g}, or {match[2]}%.")
    return match[1] or _ALL_AREAS, percent


def _get_tallies(verdict: Verdict) -> dict[str, Tally]:
    return {area: tally for area, tally in {**verdict.areas, _ALL_AREAS: verdict.total}.items() if tally.expected}


def _check_fidelity(tallies: dict[str, Tally], thresholds: Sequence[tuple[str, Fraction]]) -> Iterator[Finding]:
    for area, percent in thresholds:
        if area not in tallies:
            raise SetupError(f"The cases that ran have no facts in the area {area}. They have: {', '.join(tallies)}.")
        tally = tallies[area]
        if tally.kept * 100 < percent * tally.expected:
            kept = f"{tally.kept} of {tally.expected} facts" + ("" if area == _ALL_AREAS else f" in the area {area}")
            yield Finding(FIDELITY, f"The converter kept {kept}, which is less than {float(percent):g}%.")
