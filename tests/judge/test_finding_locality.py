"""One bug gives only its own findings, in the reference's output and in the example converter's."""

import json
import random
import runpy
from contextlib import suppress
from functools import lru_cache

import pytest
from msgspec.structs import replace

from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.converters.in_memory import judge_files
from tests.converters.kit import encode_reference_output, get_parts
from tests.converters.mutants import MUTANTS
from tests.support.files import ALL_CASES, CASES, HOME_CASES, PROJECT

convert_with_example = runpy.run_path(str(PROJECT / "docs" / "example_converter.py"))["convert"]
CASES_WITH_ALTERNATIVES = ("authored/damage/no-last-newline", "authored/legacy/stale-sibling")
DEFAULT_CASES = (*CASES_WITH_ALTERNATIVES, "authored/effects/first-commit", "captured/history/rewind")
DEFAULT_MUTANT_COUNT = 100
STRUCTURAL_RULES = ("extension/listed", "asr/unique-ids")
"""A record that a mutant adds to the example's output can violate these, by its type or by its ID."""


@lru_cache(4096)
def parse_line(line):
    with suppress(ValueError):
        return json.loads(line)
    return {}


def list_ids(data):
    return [parse_line(line).get("id") for line in data.split(b"\n")[:-1]]


def concerns_a_change(finding, original_files, files):
    """Whether `finding` is about a record that differs between `original_files` and `files`, or links to one."""
    if finding.output is None or len(files) != len(original_files):
        return len(files) != len(original_files)
    index = int(finding.output.file.removesuffix(".jsonl"))
    original_lines, lines = (data[index].splitlines(keepends=True) for data in (original_files, files))
    changed_records = list(map(parse_line, set(original_lines).symmetric_difference(lines)))
    if sorted(original_lines) == sorted(lines):
        changed_records = [parse_line(new) for old, new in zip(original_lines, lines, strict=True) if old != new]
    if finding.rule.id == "extension/listed" and any("/" in record.get("type", "") for record in changed_records):
        return True
    if (finding.undeclared_losses or finding.rule.id == "asr/model-declared") and original_lines[:1] != lines[:1]:
        return True
    if finding.output.after or finding.output.line is None or finding.rule.id == "order/source-order":
        return list_ids(original_files[index]) != list_ids(files[index]) or any(changed_records)
    line = lines[finding.output.line - 1] if lines else b""
    record = parse_line(line)
    is_linked = any(
        (record.get("callId", 0) == other.get("callId"))
        or record.get("inferenceId", 0) == other.get("id")
        or record.get("id", 0) in (other.get("inferenceId"), *map(get_extension(other).get, ("of", "call")))
        or get_extension(record).get("of", 0) == other.get("id")
        or record | {"id": None} == other | {"id": None}  # Either of two equal records may be the duplicate.
        or (finding.rule.area == "reasoning" and get_parts(other, "reasoning"))  # Thoughts may have their own record.
        for other in changed_records
    )
    has_removal = not set(list_ids(original_files[index])) <= set(list_ids(files[index]))
    is_absence = has_removal and (finding.undeclared_losses or "is not in the output" in finding.message)
    return line not in original_lines or lines.count(line) > 1 or is_linked or is_absence


def iter_unrelated_findings(case, source_case, mutants):
    """Apply each of `mutants` to the expected output of `source_case`, and judge it on `case`."""
    original_files = encode_reference_output(source_case)
    assert judge_files(case, original_files).passed
    findings_by_output = {tuple(original_files): []}
    for mutant in mutants:
        try:
            files = mutant.write(source_case)
        except LookupError, StopIteration:  # The output lacks the field or the record that the mutant changes.
            if source_case is case:
                raise
            continue
        if tuple(files) not in findings_by_output:
            findings_by_output[tuple(files)] = judge_files(case, files).findings
        for finding in findings_by_output[tuple(files)]:
            is_own_rule = finding.rule.id in (mutant.rule, *mutant.also)
            if source_case is not case:
                # The example keeps some facts in other kinds of record, to which another rule of the area applies.
                is_own_rule |= finding.rule.id in STRUCTURAL_RULES or mutant.rule.startswith(f"{finding.rule.area}/")
            if finding.severity == "error" and not (is_own_rule and concerns_a_change(finding, original_files, files)):
                yield mutant.name, finding.rule.id, finding.message


def pytest_generate_tests(metafunc):
    metafunc.parametrize("name", CASES | HOME_CASES if metafunc.config.getoption("whole_corpus") else DEFAULT_CASES)


@pytest.mark.parametrize("converter", ["reference", "example"])
def test_findings_concern_only_changed_facts(name, converter, request, tmp_path):
    case, mutants = ALL_CASES[name], MUTANTS
    if not request.config.getoption("whole_corpus"):
        mutants = random.Random(name).sample(MUTANTS, DEFAULT_MUTANT_COUNT)
    source_case = case
    if converter == "example":
        convert_with_example(case.folder, tmp_path)
        source_case = replace(case, expected=tmp_path)
        mutants = [mutant for mutant in mutants if not getattr(mutant.write, "runs_reference", False)]
    findings = list(iter_unrelated_findings(case, source_case, mutants))
    assert not findings, "\n".join(map(" | ".join, findings))
