"""The metadata files of a captured case: `capture.json` and `case.toml`."""

import json
from pathlib import Path

import msgspec

from gemini_conformance.capture.model import Answer
from gemini_conformance.capture.script import Scenario
from gemini_conformance.util.jsonio import decode

PROVENANCE, LOADER_RESULT = "capture.json", "loader.json"


class Provenance(msgspec.Struct, frozen=True):
    script: str
    writer: str
    launched: list[str]
    """The release of each process, in order."""
    loader: str
    """The release whose loader produced `loader.json`."""
    node: str
    typed: list[str]
    answered: list[Answer]
    triggered: list[str] | None = None
    """The features that appeared in the CLI's model requests, or None if the capture did not track them."""

    def write(self, case_directory: Path) -> None:
        # msgspec cannot encode the lone surrogates that a scenario can contain.
        text = json.dumps(msgspec.to_builtins(self), indent=1)
        (case_directory / PROVENANCE).write_text(f"{text}\n", encoding="utf-8")


def read_provenance(case_directory: Path) -> Provenance:
    return msgspec.convert(decode((case_directory / PROVENANCE).read_bytes()), Provenance)


def write_manifest(case_directory: Path, scenario: Scenario, writer: str) -> None:
    fields = {
        "why": scenario.about,
        "evidence": "capture",
        "writer": writer,
        "script": scenario.name,
        "scenario": f"The model was a scripted mock. {scenario.about}",
        "rules": [],
    }
    (case_directory / "case.toml").write_bytes(msgspec.toml.encode(fields))
