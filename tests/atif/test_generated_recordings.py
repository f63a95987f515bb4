"""The judge passes ATIF for any generated recording. `PROPERTY_EXAMPLES` sets the example count."""

import os

from hypothesis import HealthCheck, Phase, given, seed, settings

import gemini_conformance as kit
from gemini_conformance.fuzz.harness import simulate_operations
from gemini_conformance.suite.new_cases import write_files
from gemini_conformance.util.temporary import create_temporary_directory
from tests.converters.atif_forms import FORMS, to_atif
from tests.support.files import convert_with_reference
from tests.support.strategies import make_sequence_strategy


@seed(int(os.environ.get("PROPERTY_SEED", "0")))
@settings(
    max_examples=int(os.environ.get("PROPERTY_EXAMPLES", "15")),
    database=None,
    deadline=None,
    phases=[Phase.generate],  # Shrinking takes minutes.
    suppress_health_check=list(HealthCheck),
)
@given(make_sequence_strategy(patches=True))
def test_judge_passes_atif_with_and_without_the_extension(sequence):
    with create_temporary_directory() as recordings, create_temporary_directory() as output:
        write_files(simulate_operations(sequence).project.files, recordings)
        kit.convert(recordings, output / "reference", output_format="atif")
        verdict = kit.check(recordings, output / "reference")
        errors = [(f.rule.id, f.message) for f in verdict.findings if f.severity == "error"]
        assert (errors, verdict.total.fidelity) == ([], 1)

        documents = list(map(to_atif, convert_with_reference(recordings).values()))
        write_files(FORMS["standard_fields"](documents), output / "standard")
        findings = kit.check(recordings, output / "standard").findings
        assert [finding.message for finding in findings if finding.severity == "error"] == []
