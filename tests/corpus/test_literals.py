"""The reference converter meets each case's literal expectations, which it did not write."""

from collections import Counter

from gemini_conformance import surviving_history
from gemini_conformance.formats.asr.vocabulary import EXTENSION, get_extension
from gemini_conformance.model.session import STANDING_LOSSES
from tests.support.files import ALL_CASES, convert_with_reference, get_text, parametrize_cases

ABSENT = object()


def matches_pattern(pattern, value):
    """A table matches an object with at least its keys. A list matches item by item."""
    if isinstance(pattern, dict):
        if not isinstance(value, dict):
            return False
        value = {**value, "ext": get_extension(value)}
        return all(matches_pattern(expected, value.get(key, ABSENT)) for key, expected in pattern.items())
    if isinstance(pattern, list):
        return isinstance(value, list) and len(value) == len(pattern) and all(map(matches_pattern, pattern, value))
    expected = {"(absent)": ABSENT, "(null)": None}.get(pattern, pattern)
    return type(expected) is type(value) and expected == value


def flatten_record(record, session_id):
    return {**record, "type": record["type"].removeprefix(EXTENSION), "text": get_text(record), "session": session_id}


@parametrize_cases(
    lambda case: case.manifest.expect or (case.manifest.evidence == "authored" and not case.is_generated), ALL_CASES
)
def test_literal_expectations(case):
    expect = case.manifest.expect
    assert expect
    assert expect.keys() <= {"sessions", "missing", "records", "absent", "counts", "history"}
    sessions = convert_with_reference(case.recordings_directory)
    records = [flatten_record(record, session_id) for session_id, records in sessions.items() for record in records]

    assert list(sessions) == expect.get("sessions", list(sessions))
    declared = {name for header, *_ in sessions.values() for name in header["missing"]}
    assert declared == {*STANDING_LOSSES, *expect.get("missing", ())}

    indexes = []
    for pattern in expect.get("records", ()):
        found = [index for index, record in enumerate(records) if matches_pattern(pattern, record)]
        assert len(found) == 1, pattern
        indexes += found
    assert indexes == sorted(indexes)
    for pattern in expect.get("absent", ()):
        assert not [record for record in records if matches_pattern(pattern, record)]

    counts = Counter(record["type"] for record in records)
    assert {kind: counts[kind] for kind in expect.get("counts", ())} == expect.get("counts", {})
    histories = {name: ids for records in sessions.values() for name, ids in surviving_history(records).items()}
    assert {name: histories[name] for name in expect.get("history", ())} == expect.get("history", {})
