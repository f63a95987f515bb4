"""Every field of every record type: absent, null, of the wrong type, and at its limits."""

import pytest

from gemini_conformance.formats.asr.schema_validation import find_asr_errors
from gemini_conformance.formats.asr.vocabulary import CORE_TYPES
from tests.asr.records import ABSENT, RECORDS, SHA1, SHA256, iter_pointers, replace_at

for_each_record_type = pytest.mark.parametrize("record_type", RECORDS)

REQUIRED = {
    "session": "/formatVersion /agent /agent/name /sessionId /producer /producer/name /producer/version "
    "/producer/method /derivedFrom/sha256 /repos/0/path /parent/session /parent/kind",
    "session_info": "/repos/0/path /cost/amount /cost/currency /tools/0/name",
    "message": "/role /content /content/0/text /content/1/mimeType /content/2/mimeType /content/3/uri /content/3/name "
    "/content/4/resource /content/4/resource/uri " + " ".join(f"/content/{index}/type" for index in range(6)),
    "tool_call": "/callId /locations/0/path",
    "approval": "/decision",
    "tool_result": "/status /content/0/type /content/0/text /subagent/session",
    "file_change": "/path /op /oldPath /status /edits/0/oldText /edits/0/newText /after/objectIdType",
    "vcs": "/action /status /evidence /rewrites/0/from /rewrites/0/to",
    "inference": "/cost/amount /cost/currency",
    "gap": "/reason",
}

# A record type, a field, values that it may have, and values that it may not.
LIMITS = [
    ("gap", "/id", ["a" * 256, "😀" * 256, "a b", "\ud800"], ["", "a" * 257, "a\n", "\x7f", "\x9f"]),
    ("gap", "/type", ["future", "io.7x/note"], ["x/note", "io.x/", "io.x/a b", "io.x/a/b", "-io.x/a"]),
    ("gap", "/ts", ["2016-12-31T23:59:60Z", "2028-02-29t00:00:00.5-01:30"], ["2027-02-29T00:00:00Z", "2027-01-01"]),
    ("gap", "/ts", [], ["2027-01-01T10:00:00", "2027-01-01 10:00:00Z", "2027-01-01T10:00:60Z"]),
    ("gap", "/_meta", [{"io.x": None}], [{"x": 1}, {"io.x-": 1}, {"io..x": 1}, {"\ud800": 1}]),
    ("gap", "/copiedFrom", [{"record": "r"}], [{}, {"record": ""}]),
    ("gap", "/count", [0, 2.0, 10**30], [-1, 0.5]),
    ("session", "/formatVersion", [], ["0.2", 0.1]),
    ("session", "/agent/name", ["zed", "shelley", "io.x"], ["", "unlisted", "Zed"]),
    ("session", "/sessionId", ["a:b#c"], [""]),
    ("session", "/namespace", [], [""]),
    ("session", "/user", [{"id": "1"}, {"email": "e"}, {"name": "n"}], [{}, {"source": "os"}, {"name": ""}]),
    ("session", "/cwd", ["/", "C:\\a", "c:/a", "\\\\host\\share"], ["", "a", "C:a", "\\\\host"]),
    ("session", "/derivedFrom/sha256", [], [SHA1, "A" * 64]),
    ("session_info", "/usage/inputTokens", [0], [-1, 0.5]),
    ("session_info", "/agentSettings", [{}, {"approval": [1], "sandbox": False}], []),
    ("message", "/from", ["zed:n:s", "io.x:%3A%C3%A9"], ["zed:", "zed:a:b:c", "zed:a#r", "zed:a b", "unlisted:a"]),
    ("message", "/from", [], ["zed:%3a", "zed:%", "zed:%C3", "zed:%C0%80", "zed:%ED%A0%80"]),
    ("message", "/content/0", [{"type": "future"}, {"type": "io.x/part"}], [{"type": "x/part"}]),
    ("message", "/content/1/data", [""], ["A", "A===", "AA A", "AAAA\n"]),
    ("message", "/content/3/_meta", [{"example.com/key": 1}], []),
    ("message", "/content/3/size", [0], [-1]),
    ("message", "/content/4/resource", [{"uri": "u", "text": ""}], [{"uri": "u"}, {"uri": "u", "blob": "!"}]),
    ("message", "/content/5", [{"type": "reasoning", "visibility": "encrypted"}], []),
    ("message", "/content/5/visibility", ["future"], ["encrypted"]),
    ("tool_call", "/input", [], [None, {}]),
    ("tool_call", "/locations/0/line", [], [0]),
    ("tool_result", "/input", [], [None]),
    ("tool_result", "/exec/command", [["ls"], []], [[1]]),
    ("tool_result", "/exec/cwd", [], ["a"]),
    ("tool_result", "/durationMs", [0], [-0.5]),
    ("approval", "/person", [], [{}]),
    ("approval", "/native", [None, [1]], []),
    ("file_change", "/path", ["a/b", "C:\\a"], ["a\\b"]),
    ("file_change", "/patch", [], [""]),
    ("file_change", "/actor", [], ["human"]),
    ("file_change", "/before/objectId", [], [SHA256, "A" * 40]),
    ("file_change", "/after/objectIdType", ["git-blob-sha256", "future"], ["git-blob-sha1"]),
    ("file_change", "/after/objectId", [], [SHA1]),
    ("vcs", "/commit", [SHA256], ["a" * 39, "a" * 41, "A" * 40, f"{SHA1}\n"]),
    ("vcs", "/commitPrefix", [], ["a" * 7]),
    ("vcs", "/callId", [], ["1"]),
    ("vcs", "/repo", [], ["a"]),
    ("vcs", "/parentCount", [0], [-1]),
    ("vcs", "/pr", [{"url": "u"}, {"repository": "r", "number": 1}], [{}, {"number": 1}, {"url": "u", "number": 0}]),
    ("inference", "/model", [{"id": "m"}, {"requested": "m"}], [{}, {"provider": "p"}]),
    ("inference", "/cost/currency", [], ["eur", "EURO"]),
    ("inference", "/settings/maxOutputTokens", [0], [-1, 0.5]),
    ("inference", "/durationMs", [0], [-1]),
]


def get_rejecting_pointers(record_type, value):
    """Return the iter_pointers of the fields for which `value` is invalid."""
    record = RECORDS[record_type]
    return {
        pointer
        for pointer, _ in iter_pointers(record)
        if find_asr_errors(replace_at(record, pointer, value), first_only=True)
    }


def test_every_core_type_is_tested():
    assert set(RECORDS) == CORE_TYPES


@for_each_record_type
def test_only_required_fields_must_be_present(record_type):
    assert get_rejecting_pointers(record_type, ABSENT) == {"/type", "/id", *REQUIRED[record_type].split()}


@for_each_record_type
def test_only_agent_settings_may_be_null(record_type):
    fields = {pointer for pointer, _ in iter_pointers(RECORDS[record_type])}
    nullable = {
        pointer for pointer in fields if pointer.startswith("/agentSettings/") and "/externalSandbox/" not in pointer
    }
    assert get_rejecting_pointers(record_type, None) == fields - nullable


@for_each_record_type
def test_a_wrong_type_is_one_error_that_points_to_the_field(record_type):
    for pointer, value in iter_pointers(RECORDS[record_type]):
        record = replace_at(RECORDS[record_type], pointer, "yes" if isinstance(value, bool) else True)
        (error,) = find_asr_errors(record)
        assert error.message.startswith(f"At {pointer}: ")
        assert error.json_pointer == pointer


@pytest.mark.parametrize(
    ("record_type", "pointer", "valid", "invalid"),
    LIMITS,
    ids=[record_type + pointer for record_type, pointer, *_ in LIMITS],
)
def test_limits(record_type, pointer, valid, invalid):
    error_lists = [find_asr_errors(replace_at(RECORDS[record_type], pointer, value)) for value in valid + invalid]
    assert [len(errors) for errors in error_lists] == [0] * len(valid) + [1] * len(invalid)


@pytest.mark.parametrize(("prefix", "valid"), [("a" * 6, False), ("a" * 7, True), ("a" * 39, True), ("a" * 40, False)])
def test_length_of_a_commit_prefix(prefix, valid):
    assert (not find_asr_errors({**replace_at(RECORDS["vcs"], "/commit", ABSENT), "commitPrefix": prefix})) == valid


def test_a_copy_needs_its_origin():
    assert find_asr_errors({**replace_at(RECORDS["file_change"], "/oldPath", ABSENT), "op": "copy"}) == [
        ("In the record: needs oldPath.", "")
    ]


def test_session_info_needs_some_update():
    (error,) = find_asr_errors({"type": "session_info", "id": "i"})
    assert error.message.startswith("In the record: needs title, or endedAt")


def test_each_absent_field_is_an_error():
    assert find_asr_errors({"type": "message", "id": "m"}) == [
        ("In the record: needs content.", ""),
        ("In the record: needs role.", ""),
    ]
