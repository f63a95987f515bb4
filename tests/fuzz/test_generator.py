"""Coverage of the default generated sequences."""

import runpy

import pytest

from gemini_conformance import check
from gemini_conformance.fuzz import operations as op
from gemini_conformance.fuzz.generator import generate_operations
from gemini_conformance.fuzz.ground_truth import SessionFacts
from gemini_conformance.fuzz.harness import simulate_operations
from gemini_conformance.suite.new_cases import write_files
from tests.support.files import PROJECT


@pytest.fixture(scope="module")
def sequences():
    return list(generate_operations(100, seed=0, all_writers=False))


@pytest.fixture(scope="module")
def harnesses(sequences):
    return [simulate_operations(sequence) for sequence in sequences]


def test_every_operation_type_is_generated(sequences):
    assert {type(operation) for sequence in sequences for operation in sequence} == set(op.Operation.__subclasses__())


def test_every_fact_field_is_populated(harnesses):
    sessions = [facts for harness in harnesses for facts in harness.collect_facts().values()]
    empty_fields = {
        field for field in SessionFacts.__struct_fields__ if not any(getattr(facts, field) for facts in sessions)
    }
    assert empty_fields == {"revised_ids"}


def test_patch_records_require_all_writers(harnesses):
    def has_patch(harnesses):
        return any(b'{"$patch"' in data for harness in harnesses for data in harness.project.files.values())

    assert not has_patch(harnesses)
    assert has_patch(map(simulate_operations, generate_operations(100, seed=0, all_writers=True)))


def test_example_converter_passes(harnesses, tmp_path):
    convert = runpy.run_path(str(PROJECT / "docs" / "example_converter.py"))["convert"]
    for index, harness in enumerate(harnesses):
        write_files(harness.project.files, directory := tmp_path / str(index))
        convert(directory, directory / "output")
        assert check(directory / "chats", directory / "output").passed, directory
