"""The operation generator as Hypothesis strategies. With `patches`, they include what later writers do."""

from hypothesis import strategies as st

from gemini_conformance.fuzz.generator import OperationGenerator
from gemini_conformance.fuzz.operations import Operation


def make_operation_strategy(*, patches: bool) -> st.SearchStrategy[Operation]:
    return st.randoms().map(lambda random: OperationGenerator(random, all_writers=patches).draw_operation())


def make_sequence_strategy(*, patches: bool) -> st.SearchStrategy[tuple[Operation, ...]]:
    return st.randoms().map(lambda random: OperationGenerator(random, all_writers=patches).draw_sequence())
