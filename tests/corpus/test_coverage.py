"""Every sentence of the source profile has a rule, and every rule has a case."""

import re

import pytest

from gemini_conformance import all_rules
from tests.support.files import ALL_CASES, CASES, SHARED, needs_shared, parametrize_cases

# Each sentence of the profile, by its opening words.
PROFILE = {
    "Names:": ["identity/agent-name"],
    "Native format:": ["identity/source-format", "identity/session-present"],
    "Prefer migrated": ["messages/once", "messages/not-invented"],
    "Several native files": ["identity/one-output", "positions/source"],
    "Session ID:": ["identity/session-id"],
    "Never use projectHash": ["identity/session-id", "identity/no-extra-session"],
    "Entity keys:": ["messages/native-id", "calls/native-id", "results/linked"],
    "Results embedded": ["results/linked", "results/own-response"],
    "Missing call IDs": ["calls/native-id", "results/no-positional-join"],
    "A token report": ["usage/report-kept", "usage/counted-once", "usage/not-invented"],
    "Stored model": ["usage/requested-model", "usage/no-served-model"],
    "Revisions and rewind:": ["messages/once", "calls/once", "results/once"],
    "Fold growth": ["messages/text-exact", "history/revision-kept", "history/supersedes"],
    "$rewindTo names": ["history/rewind-shown", "history/rewind-target"],
    "The pinned loader": ["history/rewind-target"],
    "$set.messages is": ["history/members", "history/prune"],
    "Known removals": ["history/prune", "history/order", "history/ordering-declared"],
    "Notes: Only functionResponse": ["masking/marked", "masking/only-when-proven"],
    "Preserve sibling media": ["media/kept", "history/revision-kept"],
    "tokens.input includes": ["usage/cached-counted-once"],
    "tokens.output excludes": ["usage/output-includes-thoughts", "usage/absent-is-not-zero"],
    "Keep native totals": ["usage/native-counts"],
    "Thought descriptions": ["reasoning/thought-kept", "reasoning/not-in-reply"],
    "summary maps": ["metadata/title", "metadata/project-id"],
    "Legacy snapshots": ["history/legacy-is-snapshot"],
    "Checkpoint ownership": ["lineage/no-copies", "identity/no-extra-session"],
    "Lineage:": ["lineage/parent", "lineage/scope", "lineage/no-other-parent"],
    "kind: main establishes": ["lineage/scope"],
    "Generic parent fields": ["lineage/no-other-parent", "lineage/no-copies"],
}
DESTINATIONS = {
    "functionParts": "extension/function-parts",
    "rewindTo": "history/rewind-target",
    "subject": "reasoning/subject",
    "timestamp": "reasoning/timestamp",
    "usage": "usage/native-counts",
}


@needs_shared
def test_the_table_has_every_sentence_and_destination_of_the_profile():
    profile = (SHARED / "profile-source.txt").read_text(encoding="utf-8")
    sentences = [part for bullet in re.findall(r"^• (.*)", profile, re.MULTILINE) for part in bullet.split(". ")]
    assert [next((words for words in PROFILE if s.startswith(words)), s) for s in sentences] == list(PROFILE)
    assert re.findall(r'"(\w+)": \{\s+"schema"', profile) == list(DESTINATIONS)


def test_the_table_names_real_rules():
    assert {rule for rules in PROFILE.values() for rule in rules} | set(DESTINATIONS.values()) <= all_rules().keys()


@pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())
def test_rule_has_a_case(rule):
    evidence = {case.manifest.evidence for case in CASES.values() if rule.id in case.manifest.rules}
    assert "capture" in evidence if rule.evidence == "capture" else evidence


@parametrize_cases(among=ALL_CASES)
def test_manifest(case):
    manifest = case.manifest
    assert manifest.rules
    assert set(manifest.rules) <= all_rules().keys()
    assert [other.manifest.why for other in ALL_CASES.values()].count(manifest.why) == 1
    assert case.name.startswith("captured/") == (manifest.evidence == "capture")
    if manifest.evidence == "capture":
        assert manifest.writer
        assert "mock" in manifest.scenario
