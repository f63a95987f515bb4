"""`python -m tests.corpus.manifest` writes corpus/manifest.json, the index of the stored cases."""

import json

from gemini_conformance.suite.features.detection import FEATURES, find_features
from tests.support.files import ALL_CASES, PROJECT

MANIFEST_PATH = PROJECT / "corpus" / "manifest.json"
# A reader may keep either value of a revised fact, and may keep or redact a credential.
FEATURES_WITH_SEVERAL_ANSWERS = frozenset({"revision", "credential"})


def list_snapshots(directory):
    return sorted(path.relative_to(PROJECT).as_posix() for path in directory.glob("*.jsonl"))


def build_entry(case):
    features = find_features(case).keys()
    snapshots = PROJECT / "snapshots"
    return {
        "name": case.name,
        "description": case.manifest.why,
        "writer": case.manifest.writer,
        "evidence": case.manifest.evidence,
        "input": f"corpus/{case.name}",
        "expected": {
            "asr": list_snapshots(snapshots / case.name),
            "atif": list_snapshots(snapshots / "atif" / case.name),
        },
        "features": sorted(features),
        "isHome": case.is_home,
        "hasSeveralAnswers": case.alternatives_directory.is_dir() or bool(features & FEATURES_WITH_SEVERAL_ANSWERS),
    }


def build_manifest():
    return {
        "cases": [build_entry(case) for case in ALL_CASES.values() if not case.is_generated],
        "features": {name: FEATURES[name].advice for name in sorted(FEATURES)},
    }


if __name__ == "__main__":
    MANIFEST_PATH.write_text(json.dumps(build_manifest(), indent=2) + "\n", encoding="utf-8", newline="\n")
