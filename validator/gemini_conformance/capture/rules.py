"""The rules of a capture."""

from gemini_conformance.findings import Rule

NOT_DRIVEN = Rule(
    "capture/not-driven",
    "A scenario that did not run to completion is an error.",
    "Run it alone with `capture --scenario NAME`. If it fails again, the release lacks a feature or has changed "
    "its prompts, and the scenario needs an update.",
)
