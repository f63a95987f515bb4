"""`nox -s corpus`: record captured cases again, each with the `writer` and the `script` of its case.toml.

With `--writer VERSION`, record the scenarios of which the corpus has no capture by that release. The
patterns then select scenarios, and not cases.
"""

import argparse
import shutil
import sys

import msgspec

from gemini_conformance import Case, capture_writer, load_cases, load_scenarios
from gemini_conformance.util.temporary import create_temporary_directory
from tests.support.files import PROJECT


def make_case(writer, scenario):
    name = f"captured/{writer}/{scenario.name}"
    fields = {
        "why": f"How {writer} records the scenario {scenario.name}.",
        "evidence": "capture",
        "writer": writer,
        "script": scenario.name,
        "scenario": f"The model was a scripted mock. {scenario.about}",
        "rules": ["identity/session-id"],
    }
    return Case(name, PROJECT / "corpus" / name, PROJECT / "snapshots" / name, fields)


def replace_recordings(case, captured_case):
    manifest = case.folder / "case.toml"
    manifest_bytes = manifest.read_bytes() if manifest.exists() else msgspec.toml.encode(case.manifest)
    for directory in (case.folder, case.expected):
        shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(captured_case.folder, case.folder, ignore=shutil.ignore_patterns("expected"))
    shutil.copytree(captured_case.expected, case.expected)
    manifest.write_bytes(manifest_bytes)


def record_cases(writer, cases_by_scenario):
    """Capture the scenarios in `cases_by_scenario` with `writer`, and replace the recordings of their cases."""
    scenarios = [scenario for scenario in load_scenarios() if scenario.name in cases_by_scenario]
    with create_temporary_directory() as work_directory:
        result = capture_writer(
            writer, work_directory, scenarios, on_done=lambda scenario: print(writer, scenario.name, flush=True)
        )
        if not result.passed:
            sys.exit("\n".join(f"{finding.case}: {finding.message}" for finding in result.findings))
        for captured_case in result.cases:
            replace_recordings(cases_by_scenario[captured_case.name], captured_case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writer")
    parser.add_argument("patterns", nargs="*")
    arguments = parser.parse_args()
    if writer := arguments.writer:
        captured_names = {case.manifest.script for case in load_cases() if case.manifest.writer == writer}
        record_cases(
            writer,
            {
                scenario.name: make_case(writer, scenario)
                for scenario in load_scenarios(arguments.patterns)
                if scenario.name not in captured_names
            },
        )
    else:
        cases = [case for case in load_cases(arguments.patterns) if case.manifest.script]
        for writer in sorted({case.manifest.writer for case in cases}):
            record_cases(writer, {case.manifest.script: case for case in cases if case.manifest.writer == writer})
    print("Read each new snapshot against its recording, and run the tests.")


if __name__ == "__main__":
    main()
