"""A scrubbed case has the same structure and detects the same mutants as its original."""

from functools import cache

import pytest

from gemini_conformance import add_cases
from tests.converters.mutants import MUTANTS
from tests.support.files import CASES, SHARED, convert_with_reference, needs_shared, parametrize_cases


def get_structure(directory):
    """Return each session's records without their text, as an independent check of the structure."""
    fields = ("type", "role", "author", "origin", "status", "kind", "op", "action", "usage", "reason")
    return [
        [
            ([record.get(field) for field in fields], [part["type"] for part in record.get("content", ())])
            for record in records
        ]
        for records in convert_with_reference(directory).values()
    ]


@pytest.fixture(scope="module")
def get_scrubbed_cases(tmp_path_factory):
    @cache
    def get_copies(name):
        addition = add_cases(CASES[name].folder / "chats", tmp_path_factory.mktemp("copies"))
        assert addition.refusals == []
        return [added.case for added in addition.added]

    return get_copies


@parametrize_cases(lambda case: f"/{case.manifest.writer}/" not in case.name)  # Another test covers every release.
def test_copy_has_the_same_structure(case, get_scrubbed_cases):
    copied = [session for copy in get_scrubbed_cases(case.name) for session in get_structure(copy.folder / "chats")]
    assert sorted(copied, key=str) == sorted(get_structure(case.folder / "chats"), key=str)


@needs_shared
def test_every_release_can_be_scrubbed(tmp_path):
    directories = sorted((SHARED / "recordings").glob("*/*/"))
    assert directories
    assert [
        (directory, refusal) for directory in directories for refusal in add_cases(directory, tmp_path).refusals
    ] == []


def is_detected(mutant, case):
    verdict = mutant.judge(case)
    return verdict is not None and not verdict.passed


def select_cases(mutant_index, mutant, is_whole_corpus):
    """Return the cases for the rule of `mutant`. For docs/assurance.md, add every twentieth other case."""
    targeted_cases = [case for case in CASES.values() if mutant.rule in case.manifest.rules]
    others = [case for case in CASES.values() if case not in targeted_cases]
    return targeted_cases + others[mutant_index % 20 :: 20] if is_whole_corpus else targeted_cases[:1]


def test_mutants_are_detected_on_scrubbed_cases(get_scrubbed_cases, request):
    outcomes = [
        (mutant.name, case.name, any(is_detected(mutant, copy) for copy in get_scrubbed_cases(case.name)))
        for mutant_index, mutant in enumerate(MUTANTS)
        for case in select_cases(mutant_index, mutant, request.config.getoption("whole_corpus"))
        if is_detected(mutant, case)
    ]
    lost = [(mutant, case) for mutant, case, survives in outcomes if not survives]
    never_detected = {mutant for mutant, _ in lost} - {mutant for mutant, _, survives in outcomes if survives}
    print(
        f"{len(lost)} of {len(outcomes)} are lost:",
        *lost,
        f"On every case, of {len(MUTANTS)}: {never_detected}",
        sep="\n",
    )
    assert len(lost) <= 0.05 * len(outcomes)
