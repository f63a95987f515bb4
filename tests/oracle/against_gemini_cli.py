"""Compare the generator and the reference with gemini-cli's recorder and loader. `nox -s oracle` runs this file."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from gemini_conformance import PINNED_WRITER, surviving_history
from gemini_conformance.capture.releases import find_release, find_required_program
from gemini_conformance.fuzz.generator import generate_operations
from gemini_conformance.fuzz.ground_truth import extract_facts
from gemini_conformance.fuzz.harness import simulate_operations
from gemini_conformance.fuzz.recorder import LEGACY_RELEASE, PROJECT_ROOT, RELEASE
from tests.support.files import CASES, convert_with_reference

SEQUENCE_COUNT = 1500

# Intended differences from the loader: the file name suffix and the reason, by case.
INTENDED_DIFFERENCES = {
    "authored/damage/invalid-utf8": ("10-00-a.jsonl", "The loader replaces the bad bytes; the kit reports a gap."),
    "authored/identity/joined-files": ("10-00-a.jsonl", "The loader merges the two sessions; the kit splits them."),
    "authored/identity/session-returns": ("10-00-a.jsonl", "The same."),
    "authored/identity/older-copy": ("archives/session-2027-01-01T10-00-a.jsonl", "The longer journal replaces it."),
    "authored/legacy/repeated-id": (".json", "The loader lists a document's message twice; the kit once."),
    "authored/snapshots/patch-with-partial-order": ("10-00-a.jsonl", "The pinned loader ignores patches."),
    "captured/resume/legacy-migration": (".json", "Its migrated sibling replaces it."),
}


def find_legacy_module():
    """Return the module from which the legacy release's entry point imports its recorder."""
    entry = find_release(LEGACY_RELEASE).entry
    return entry.with_name(re.search(r'ChatRecordingService,[^}]*} from "./(.*)"', entry.read_text("utf-8"))[1])


def replay_jobs(release, jobs, work_directory):
    """Run `jobs` on the recorder and loader of `release`, in an empty home. Neither uses the network."""
    (work_directory / "jobs.json").write_text(json.dumps({"projectRoot": PROJECT_ROOT, "jobs": jobs}))
    modules = [find_release(release).find_core_module(), find_legacy_module()]
    opt_outs = {"GEMINI_TELEMETRY_ENABLED": "false", "METADATA_SERVER_DETECTION": "none", "NO_UPDATE_NOTIFIER": "1"}
    environment = {"HOME": str(work_directory), "GEMINI_CLI_HOME": str(work_directory), **opt_outs}
    command = [
        find_required_program("node"),
        Path(__file__).with_name("replay.mjs"),
        *modules,
        "jobs.json",
        "results.json",
    ]
    subprocess.run(command, cwd=work_directory, env=environment, check=True)
    return json.loads((work_directory / "results.json").read_bytes())


def read_recordings(directory):
    paths = [path for path in directory.glob("chats/**/*") if path.suffix in (".json", ".jsonl")]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def replays(tmp_path_factory):
    """For each distinct sequence: its operations, its harness, the real recorder's directory, and the job's result."""
    work_directory, distinct = tmp_path_factory.mktemp("oracle"), {}
    for operations in generate_operations(SEQUENCE_COUNT, seed=0, all_writers=False):
        harness = simulate_operations(operations)
        distinct[repr(harness.project.files)] = operations, harness
    assert len(distinct) >= 1000
    print(f"Replaying {len(distinct)} different recordings.")
    simulations = [(*pair, work_directory / str(index)) for index, pair in enumerate(distinct.values())]
    jobs = [
        {"directory": str(directory), "log": harness.project.log, "files": list(harness.project.files)}
        for _, harness, directory in simulations
    ]
    return [
        (*simulation, result)
        for simulation, result in zip(simulations, replay_jobs(RELEASE, jobs, work_directory), strict=True)
    ]


def test_fake_recorder_matches_real_recorder_bytes(replays):
    for operations, harness, directory, _ in replays:
        assert harness.project.files == read_recordings(directory), operations


def test_restored_history_matches_real_cli(replays):
    for operations, harness, _, result in replays:
        restored = [entry["history"] for entry in harness.project.log if entry["call"] == "restore"]
        assert restored == result["restored"], operations


def test_ground_truth_history_matches_real_loader(replays):
    for operations, harness, _, result in replays:
        assert {name: list(ids) for name, ids in harness.project.loaded_messages.items()} == result["loaded"], (
            operations
        )


def test_reference_history_matches_real_loader(replays):
    """Archived copies and migrated documents are excluded."""
    for operations, harness, directory, result in replays:
        histories = {}
        for records in convert_with_reference(directory).values():
            histories |= extract_facts(records).histories
        files = [name for facts in harness.collect_facts().values() for name in facts.histories]
        assert histories == {name: result["loaded"][name] for name in files}, operations


def test_corpus_history_matches_real_loader(tmp_path):
    cases = [case for case in CASES.values() if case.is_pinned]
    jobs = [{"directory": str(case.folder), "log": [], "files": list(read_recordings(case.folder))} for case in cases]
    differing, file_count = set(), 0
    for case, result in zip(cases, replay_jobs(PINNED_WRITER, jobs, tmp_path), strict=True):
        histories = {}
        for records in convert_with_reference(case.folder).values():
            for name, ids in surviving_history(records).items():
                histories.setdefault(name, []).append(ids)
        for name, loaded in result["loaded"].items():
            file_count += loaded is not None
            if loaded is not None and histories.get(name, [[]]) != [loaded]:
                assert case.name in INTENDED_DIFFERENCES, (case.name, name, histories.get(name), loaded)
                assert name.endswith(INTENDED_DIFFERENCES[case.name][0]), (case.name, name, histories.get(name), loaded)
                differing.add(case.name)
    print(f"Compared {file_count} files of {len(cases)} cases.")
    assert differing == INTENDED_DIFFERENCES.keys()
