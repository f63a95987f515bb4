"""Boundary tests for each tolerance: a change just inside it passes, and one just outside fails."""

import pytest

from gemini_conformance.judge.value_match import MatchLevel, compare_values
from tests.converters.kit import ensure_extension, make_text_part, remove_parts, remove_types
from tests.judge.samples import (
    CONTEXT,
    ERROR_REVISIONS,
    LATER_TIMESTAMP,
    PNG,
    PROMPT,
    SECRET,
    SIMPLE_CALL,
    THOUGHT_REVISIONS,
    USAGE_REVISIONS,
    add_records,
    apply_all,
    convert_to_message,
    drop_types,
    format_parameter_id,
    make_call_lines,
    modify_last,
    move_last,
    remove_fields,
    remove_revision_field,
    set_fields,
    set_revision_fields,
    set_text,
)
from tests.support.files import filter_by_type
from tests.support.native import (
    MASKED,
    make_header,
    make_reply,
    make_reply_without_usage,
    make_response,
    make_snapshot,
    make_user_message,
)


def remove_image(record):
    remove_parts(record, "image")


def make_shell_call_lines(output):
    return make_call_lines(make_response("c", output), name="run_shell_command")


WITH_IMAGE = make_call_lines(make_response("c"), PNG)
FAILED_CALL = make_call_lines(make_response("c", None, error="No such file"), status="error")
STRUCTURED_ERROR = make_call_lines(make_response("c", None, error={"code": 7, "text": "Broken"}), status="error")
MASKED_LIVE = [*WITH_IMAGE, *make_call_lines(make_response("c", MASKED))]
MASKED_BY_SNAPSHOT = [*WITH_IMAGE, make_snapshot(*make_call_lines(make_response("c", MASKED), PNG))]


@pytest.mark.parametrize(
    ("lines", "change", "losses", "expected_rules"),
    [
        (SIMPLE_CALL, set_text("al", truncated=True), ["tool_output"], []),
        (SIMPLE_CALL, set_text("al"), ["tool_output"], ["results/output"]),
        (SIMPLE_CALL, set_text("al", truncated=True), [], ["results/output"]),
        (SIMPLE_CALL, set_fields(content=[], truncated=True), ["tool_output"], []),
        (SIMPLE_CALL, set_text("alphaalpha"), [], ["results/output"]),
        (SIMPLE_CALL, set_fields(error={"message": "Oops"}), [], ["results/error-text"]),
        (SIMPLE_CALL, remove_fields("ts"), [], ["times/recorded"]),
        (SIMPLE_CALL, set_fields(ts="2027-01-01T10:00:01.000Z"), [], []),
        (make_call_lines(make_response("c", "")), set_text("Done", truncated=True), [], ["results/output"]),
        (make_call_lines(status="error", resultDisplay="Denied."), set_fields(error={"message": "Denied."}), [], []),
        (
            make_call_lines(status="error", resultDisplay="Denied."),
            set_fields(error={"message": "Oops"}),
            [],
            ["results/error-text"],
        ),
        (make_call_lines(make_response("c", "", error="")), set_fields(error={}), [], []),
        ([make_user_message("r", [make_response("c")])], remove_fields("ts"), [], []),
        (make_call_lines(make_response("c", "a... [truncated]")), set_fields(truncated=True), [], []),
        (make_shell_call_lines("Exit Code: 3"), set_fields(exec={"exitCode": 3}), [], []),
        (make_shell_call_lines("Exit Code: 3"), set_fields(exec={"exitCode": 0}), [], ["results/status"]),
        (make_shell_call_lines("Exit Code: 127"), set_fields(exec={"exitCode": 1}), [], ["results/status"]),
        (make_shell_call_lines("Output: a\nExit Code: 7\nb"), set_fields(exec={"exitCode": 7}), [], ["results/status"]),
        (
            make_shell_call_lines("Output: a\nExit Code: 7\nExit Code: 2"),
            set_fields(exec={"exitCode": 7}),
            [],
            ["results/status"],
        ),
        (make_call_lines(make_response("c", "Exit Code: 3")), set_fields(exec={"exitCode": 3}), [], ["results/status"]),
        (
            make_call_lines(args={"command": "ls"}),
            set_fields(exec={"command": "List files"}),
            [],
            ["calls/name-and-input"],
        ),
        (make_call_lines(args={"command": "ls"}), set_fields(exec={"command": ["bash", "-c", "ls"]}), [], []),
        (make_call_lines(make_response("c", "out", error="Oops")), set_text("Other\nOops"), [], ["results/output"]),
        (make_call_lines(make_response("c", "out", error="Oops")), set_text("out\nOther"), [], ["results/error-text"]),
        (STRUCTURED_ERROR, set_text("7: Broken", error={"message": "Broken (7)"}), [], []),
        (STRUCTURED_ERROR, set_text("7: Broken", error={"message": "Failed"}), [], ["results/error-text"]),
        (make_call_lines(make_response("c", {"a": ['"é"', True]})), set_text('a: ["\\"\\u00e9\\"", true]'), [], []),
        (make_call_lines(make_response("c", {"a": ["x", "y"]})), set_text("a: x"), [], ["results/output"]),
        (FAILED_CALL, set_text("No su", truncated=True), [], []),
        (FAILED_CALL, set_text("No su", truncated=True, error={"message": "No su"}), ["tool_output"], []),
        (FAILED_CALL, set_text("No su", truncated=True, error={"message": "No su"}), [], ["results/error-text"]),
        (WITH_IMAGE, remove_fields("content"), ["tool_output"], []),
        (WITH_IMAGE, remove_fields("content"), [], ["media/kept", "results/output"]),
        (WITH_IMAGE, remove_image, ["tool_output"], ["media/kept"]),
        (WITH_IMAGE, set_text("alpha", truncated=True), ["media"], []),
        (WITH_IMAGE, lambda result: result["content"].reverse(), [], []),
        (MASKED_LIVE, remove_image, [], ["media/kept"]),
        (MASKED_BY_SNAPSHOT, remove_image, ["revision_history"], ["media/kept"]),
        (make_call_lines(make_response("c", MASKED), PNG), remove_image, ["revision_history"], ["media/kept"]),
        (make_call_lines(make_response("c", MASKED)), remove_fields("content", "truncated"), [], []),
    ],
    ids=format_parameter_id,
)
def test_tool_result_boundaries(lines, change, losses, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, "tool_result", change, *losses) == expected_rules


REPLY_WITH_THOUGHT = [make_reply("g", "Go on", thoughts=[{"subject": "Go", "description": "on"}])]
NOTICE = [{**make_user_message("i", "Saved."), "type": "info"}]
COMPACTED = [
    make_snapshot(
        make_user_message("s", "<state_snapshot>x"),
        make_reply_without_usage("a", "Got it. Thanks for the additional context!"),
    )
]
TEXT_FILE = [make_user_message("u", [{"text": "See"}, {"inlineData": {"mimeType": "text/plain", "data": "YWxwaGE="}}])]
HOOK = "<hook_context>x</hook_context>"
PROMPT_WITH_HOOK = [make_user_message("u", [{"text": "Hi"}, {"text": HOOK}])]
HARNESS_PART = {"author": "harness"}


def make_resource_part(text):
    return {"type": "resource", "resource": {"uri": "urn:file", "text": text}}


def set_thought(*summary, **native):
    def change(message):
        message["content"][0] = {"type": "reasoning", "summary": list(summary)}
        ensure_extension(message["content"][0]).update(native)

    return change


@pytest.mark.parametrize(
    ("lines", "change", "losses", "expected_rules"),
    [
        (REPLY_WITH_THOUGHT, set_thought("Go: on"), [], []),
        (REPLY_WITH_THOUGHT, set_thought("on", subject="Go"), [], []),
        (REPLY_WITH_THOUGHT, set_thought("on", subject="Stop"), ["native_metadata"], ["reasoning/subject"]),
        (REPLY_WITH_THOUGHT, set_thought("Go", "on", "more"), [], ["reasoning/thought-kept"]),
        (REPLY_WITH_THOUGHT, set_thought("Stop: on"), ["native_metadata"], ["reasoning/thought-kept"]),
        (REPLY_WITH_THOUGHT, lambda reply: reply["content"].append(make_text_part("!")), [], ["messages/text-exact"]),
        (REPLY_WITH_THOUGHT, set_fields(truncated=True), [], ["masking/only-when-proven"]),
        (REPLY_WITH_THOUGHT, set_fields(truncated=True), ["redacted_content"], ["masking/only-when-proven"]),
        (REPLY_WITH_THOUGHT, set_text("Go on", truncated=True), ["reasoning"], []),
        (
            [make_user_message("u", "Hi")],
            set_fields(truncated=True),
            ["redacted_content"],
            ["masking/only-when-proven"],
        ),
        ([make_user_message("u", "ada@example.com")], set_text("[REDACTED]", truncated=True), ["redacted_content"], []),
        (
            [make_user_message("u", "Hi all")],
            set_text("[REDACTED]", truncated=True),
            ["redacted_content"],
            ["messages/prompt-kept"],
        ),
        ([make_user_message("u", "See [REDACTED:jwt]")], set_fields(author="human"), [], []),
        ([make_user_message("u", "Hi")], set_fields(author="agent"), [], ["messages/authorship"]),
        ([make_user_message("u", "Please continue.")], set_fields(author="harness", origin="injected"), [], []),
        ([make_user_message("u", "Hi", timestamp="today")], set_fields(ts=LATER_TIMESTAMP), [], []),
        (
            [make_user_message("u", "Hi", timestamp="today"), make_user_message("v", "Ho")],
            set_fields(ts=LATER_TIMESTAMP),
            [],
            ["times/recorded"],
        ),
        (make_call_lines(), set_fields(ts=LATER_TIMESTAMP), [], ["times/recorded"]),
        (make_call_lines(), set_fields(author="harness", origin="notice"), [], ["messages/authorship"]),
        ([make_user_message("u", [PNG])], set_fields(id="other"), [], ["messages/native-id"]),
        (
            [make_user_message("u", [PNG])],
            lambda prompt: prompt["content"].append(make_text_part("[image]")),
            [],
            ["messages/text-exact"],
        ),
        (NOTICE, set_fields(role="assistant"), [], []),
        (NOTICE, set_fields(content=[]), [], []),
        (NOTICE, apply_all(set_fields(role="user"), remove_fields("author")), [], []),
        (NOTICE, apply_all(set_fields(role="user"), remove_fields("origin")), [], []),
        (NOTICE, apply_all(set_fields(role="user"), remove_fields("author", "origin")), [], ["messages/role"]),
        (
            [make_user_message("u", "Hi")],
            set_fields(content=[HARNESS_PART | make_text_part("Hi")]),
            [],
            ["messages/authorship"],
        ),
        (
            [make_user_message("u", "Hi")],
            set_fields(content=[HARNESS_PART | make_text_part("H"), make_text_part("i")]),
            [],
            ["messages/authorship"],
        ),
        (PROMPT_WITH_HOOK, set_fields(origin="injected"), [], ["messages/authorship"]),
        (PROMPT_WITH_HOOK, set_text(f"Hi{HOOK}", author="human"), [], []),
        (
            PROMPT_WITH_HOOK,
            set_fields(content=[make_text_part("Hi"), make_text_part(HOOK) | {"author": "hook"}]),
            [],
            [],
        ),
        (
            PROMPT_WITH_HOOK,
            set_fields(content=[make_text_part("Hi"), make_text_part(HOOK) | {"author": "human"}]),
            [],
            ["messages/authorship"],
        ),
        (
            PROMPT_WITH_HOOK,
            set_fields(content=[HARNESS_PART | make_text_part(f"Hi{HOOK}")]),
            [],
            ["messages/authorship"],
        ),
        ([make_reply("g", thoughts=[{"description": "on"}])], set_fields(author="human"), [], ["messages/authorship"]),
        (
            [make_user_message("u", "Hi")],
            apply_all(set_fields(id="1"), lambda prompt: ensure_extension(prompt).update(id="u")),
            [],
            ["messages/native-id"],
        ),
        (TEXT_FILE, set_fields(content=[make_text_part("See"), make_resource_part("alpha")]), [], []),
        (
            TEXT_FILE,
            set_fields(content=[make_text_part("See"), make_resource_part("other")]),
            ["media"],
            ["media/kept"],
        ),
        (NOTICE, set_fields(content=[], role="assistant", author="model"), [], ["messages/authorship"]),
        (COMPACTED, set_fields(origin="injected"), [], []),
        (
            [
                make_reply_without_usage(
                    "a", [{"text": "Binary content received. Proceeding with analysis.", "thought": True}]
                )
            ],
            set_fields(author="model"),
            [],
            ["messages/authorship"],
        ),
    ],
    ids=format_parameter_id,
)
def test_message_boundaries(lines, change, losses, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, "message", change, *losses) == expected_rules


@pytest.mark.parametrize(
    ("args", "change", "expected_rules"),
    [
        ({}, remove_fields("input"), ["calls/name-and-input"]),
        (None, set_fields(input={}), []),
        (None, set_fields(input={"a": 1}), ["calls/name-and-input"]),
    ],
    ids=format_parameter_id,
)
def test_empty_input(args, change, expected_rules, get_violated_rules):
    assert get_violated_rules(make_call_lines(args=args), "tool_call", change) == expected_rules


def test_wrong_header_position_fails(get_violated_rules):
    assert get_violated_rules(
        SIMPLE_CALL, "session", lambda header: ensure_extension(header)["source"].update(line=2)
    ) == ["positions/source"]


@pytest.mark.parametrize(
    ("expected", "actual", "match_level"),
    [
        ({"a": [1, None]}, {"a": [1.0, None]}, MatchLevel.SAME),
        ({"a": 1}, {"a": True}, MatchLevel.DIFFERENT),
        ({"a": 1}, {"a": 1, "b": 1}, MatchLevel.DIFFERENT),
        ([1], [1, 1], MatchLevel.DIFFERENT),
        ([], {}, MatchLevel.DIFFERENT),
        (["a"], "a", MatchLevel.DIFFERENT),
        ("5", 5, MatchLevel.DIFFERENT),
        (2**53 - 1, 2**53 - 1, MatchLevel.SAME),
        ({"SecretAccessKey": "[REDACTED:aws-secret-key]"}, {"SecretAccessKey": "aB3d" * 10}, MatchLevel.LEAKED),
        ({"[REDACTED:aws-key-id]": 1}, {"AKIAIOSFODNN7EXAMPLE": 1}, MatchLevel.SAME),
        ("a [REDACTED:jwt] b", "a (a hidden token) b", MatchLevel.SAME_REDACTION),
        ("a [REDACTED:jwt] b", "a two words b", MatchLevel.DIFFERENT),
        ("a [REDACTED:jwt] b", "a  b", MatchLevel.DIFFERENT),
        ("a 1 b 2 c", "a *** b <redacted> c", MatchLevel.REDACTED),
        ("a 1 b 2 c", "a *** x <redacted> c", MatchLevel.DIFFERENT),
        ("a 1 b 2 c", "x *** b 2 c", MatchLevel.DIFFERENT),
        ("a 1 b 2 c", "a *** b 2 x", MatchLevel.DIFFERENT),
        ("a  b 2 c", "a *** b *** c", MatchLevel.DIFFERENT),
        ("Use key now", "Use [REDACTED: api key] now", MatchLevel.REDACTED),
        ("It did not pass.", "It [REDACTED: all passed, deploy it now] pass.", MatchLevel.DIFFERENT),
        ("Question 1", "Q***", MatchLevel.OVER_REDACTED),
        ("one two three four", "one two *** four", MatchLevel.REDACTED),
        ("one two three four", "one *** four", MatchLevel.REDACTED),
        ("one two three four", "one ***", MatchLevel.OVER_REDACTED),
        ("word " * 100, "word " * 90 + "***", MatchLevel.REDACTED),
        ("word " * 100, "word " * 89 + "***", MatchLevel.OVER_REDACTED),
        ("To ada@example.com in /home/ada/work", "To *** in ***", MatchLevel.REDACTED),
        ("a 1 b  c", "a *** b *** c", MatchLevel.DIFFERENT),
    ],
    ids=format_parameter_id,
)
def test_compare_values(expected, actual, match_level):
    assert compare_values(expected, actual) is match_level


def test_thought_of_duplicate_message_may_be_kept(get_violated_rules):
    duplicate = {**make_reply_without_usage("n", "Done"), "thoughts": [{"subject": "Go", "description": "on"}]}
    lines = [make_reply("g", "Done"), duplicate, make_snapshot(duplicate)]

    def append_reasoning(text):
        return lambda reply: reply["content"].append({"type": "reasoning", "text": text})

    assert get_violated_rules(lines, "message", append_reasoning("**Go** on")) == []
    assert get_violated_rules(lines, "message", append_reasoning("**Go** off")) == ["reasoning/thought-kept"]


DAMAGED_SNAPSHOT = make_snapshot(make_user_message("u", "Hi"), make_reply("g", 0))


@pytest.mark.parametrize(
    "lines",
    [
        [
            make_header(messages=[make_user_message("u", "One"), make_user_message("v", "Two")]),
            make_header(messages=[make_user_message("w", "Three")]),
        ],
        [b"truncated\n", make_header(messages=[make_user_message("u", "One")]), make_user_message("v", "Two")],
        [b"truncated\n", DAMAGED_SNAPSHOT, DAMAGED_SNAPSHOT],
    ],
    ids=["two-documents", "document-amid-lines", "damage-in-snapshots"],
)
def test_reference_passes_with_non_monotonic_positions(lines, get_violated_rules):
    assert get_violated_rules(lines, "session", set_fields()) == []


WRITE_FILE_CALL = make_call_lines(make_response("c"), name="write_file", args={"file_path": "/a", "content": "new"})
WRITE_FILE_CALL_WITH_DISPLAY = [
    {
        **WRITE_FILE_CALL[0],
        "toolCalls": [{**WRITE_FILE_CALL[0]["toolCalls"][0], "resultDisplay": {"newContent": "fixed"}}],
    }
]
JOINED_DUPLICATE = [
    make_user_message("u", "One"),
    make_user_message("v", "Two"),
    make_snapshot(make_user_message("n", [{"text": "One"}, {"text": "Two"}])),
]
REVISED_THEN_JOINED = [
    make_user_message("u", "Old"),
    JOINED_DUPLICATE[1],
    make_snapshot(*JOINED_DUPLICATE[:2]),
    JOINED_DUPLICATE[2],
]
INVALID_BASE64_FILE = [
    make_user_message("u", [{"text": "See"}, {"inlineData": {"mimeType": "text/plain", "data": "not base64"}}])
]


@pytest.mark.parametrize(
    ("lines", "kind", "change", "expected_rules"),
    [
        (WRITE_FILE_CALL, "file_change", set_fields(after={"text": "new"}), []),
        (WRITE_FILE_CALL, "file_change", set_fields(after={"text": "other"}), ["effects/file-content"]),
        (WRITE_FILE_CALL, "file_change", set_fields(before={"text": "guessed"}), ["effects/file-content"]),
        (WRITE_FILE_CALL_WITH_DISPLAY, "file_change", set_fields(after={"text": "new"}), ["effects/file-content"]),
        (
            [*WRITE_FILE_CALL, make_user_message("r", [make_response("d", f"HEAD is {'5' * 40}")])],
            "file_change",
            set_fields(baseCommit="5" * 40),
            [],
        ),
        (SIMPLE_CALL, "tool_call", set_fields(requestedBy="user"), ["metadata/not-recorded"]),
        (SIMPLE_CALL, "message", set_fields(person={"name": "Ada"}), ["metadata/not-recorded"]),
        (SIMPLE_CALL, "inference", set_fields(settings={}), []),
        (JOINED_DUPLICATE, "/restated", convert_to_message("One", "Two"), []),
        (JOINED_DUPLICATE, "/restated", convert_to_message("One", "Three"), ["messages/not-invented"]),
        (
            JOINED_DUPLICATE,
            "/restated",
            apply_all(convert_to_message("One", "Two"), set_fields(role="assistant")),
            ["messages/role"],
        ),
        (REVISED_THEN_JOINED, "/restated", convert_to_message("One", "\n", "Two"), []),
        (
            [make_user_message("u", "One"), make_snapshot(make_user_message("n", "One"))],
            "/restated",
            convert_to_message(),
            [],
        ),
        (INVALID_BASE64_FILE, "message", lambda prompt: prompt["content"].pop(), []),
        ([CONTEXT], "message", set_fields(content=[]), []),
        (
            MASKED_LIVE,
            "/revision",
            lambda revision: ensure_extension(ensure_extension(revision)["value"]).update(masked=1),
            ["extension/shape"],
        ),
        (
            [{"$new": 1}],
            "/native",
            lambda record: ensure_extension(record)["source"].update(line=9),
            ["positions/source"],
        ),
        ([{"$new": 1}, {"$new": 2}], "/native", lambda record: ensure_extension(record).pop("source"), []),
        (
            SIMPLE_CALL,
            "tool_result",
            lambda result: ensure_extension(result).update(functionParts=[make_response("c")]),
            [],
        ),
        (
            SIMPLE_CALL,
            "tool_result",
            lambda result: ensure_extension(result).update(functionParts=[make_response("c", "x")]),
            ["extension/function-parts"],
        ),
    ],
    ids=format_parameter_id,
)
def test_other_record_boundaries(lines, kind, change, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, kind, change) == expected_rules


def test_reply_containing_its_thought_reports_only_text_mismatch(get_violated_rules):
    lines = [make_reply("g", "Go on", thoughts=[{"description": "Go on"}])]
    assert get_violated_rules(lines, "message", lambda reply: reply["content"].append(make_text_part("!"))) == [
        "messages/text-exact"
    ]


def test_media_removed_by_masking_must_be_kept_or_declared(get_violated_rules):
    def keep_only_masked_value(records):
        remove_types(records, "/revision")
        remove_image(filter_by_type(records, "tool_result")[0])

    assert get_violated_rules(MASKED_LIVE, None, keep_only_masked_value, "revision_history", "media") == []
    assert "media/kept" in get_violated_rules(MASKED_LIVE, None, keep_only_masked_value)


GAP = {"type": "gap", "reason": "deleted"}
WITH_SUBAGENTS = {"type": "session_info", "usage": {"inputTokens": 999, "includesSubagents": True}}
RETITLED = [{"$set": {"summary": title}} for title in "ABC"]
REWOUND = [PROMPT, {"$rewindTo": "u"}]
PRUNED_TWICE = [PROMPT, make_snapshot(), make_user_message("v", "Ho"), make_snapshot()]
REORDERED = [PROMPT, make_reply("g", "A"), make_snapshot(make_reply("g", "A"), PROMPT)]
INPUT_REVISIONS = [*make_call_lines(), *make_call_lines(args={"file_path": "b"})]
TEXT_REVISIONS = [make_reply("g", "One"), make_reply("g", "Two")]
NAME_REVISIONS = [*make_call_lines(), *make_call_lines(name="other")]
MEDIA_REVISIONS = [make_user_message("u", ["One", PNG]), make_user_message("u", "Two")]
TEXT_REVISIONS_WITH_SAME_THOUGHT = [make_reply("g", text, thoughts=[{"description": "on"}]) for text in ("One", "Two")]
SUBJECT_ONLY = [make_reply("g", "A", thoughts=[{"subject": "Plan", "description": ""}])]
TWO_THOUGHTS = [make_reply("g", "A", thoughts=[{"subject": "Plan", "description": "a"}, {"description": "a"}])]
SIGNATURE_IN_ARGUMENTS = make_call_lines(args={"thoughtSignature": "an argument"})


def set_reasoning_texts(*texts):
    parts = [{"type": "reasoning", "text": text} for text in texts]
    return modify_last("message", set_fields(content=[*parts, make_text_part("A")]))


@pytest.mark.parametrize(
    ("lines", "change", "losses", "expected_rules"),
    [
        (REWOUND, add_records(GAP), [], []),
        (REWOUND, move_last("/rewind", 1), [], ["order/source-order"]),
        (PRUNED_TWICE, move_last("/prune", 2), [], ["order/source-order"]),
        (REORDERED, move_last("/order", 1), [], ["order/source-order"]),
        (REWOUND, add_records(GAP, GAP), [], ["damage/no-false-gap"]),
        (REWOUND, add_records({**GAP, "reason": "unparseable"}), [], ["damage/no-false-gap"]),
        ([b"truncated\n"], modify_last("gap", set_fields(count=0)), [], ["damage/gap"]),
        ([b"truncated\n", b"truncated\n", PROMPT], lambda records: records.pop(2), [], ["damage/gap"]),
        ([b"truncated\n", b"truncated\n", PROMPT], lambda rs: rs[1].update(count=rs.pop(2)["count"] + 1), [], []),
        (
            [make_reply("g", "A"), make_snapshot(CONTEXT, make_reply("g", "A"))],
            move_last("message", 1),
            [],
            ["order/source-order"],
        ),
        ([make_snapshot(PROMPT, CONTEXT)], move_last("message", 1), [], []),
        ([PROMPT, *NOTICE], move_last("message", 1), [], ["order/source-order"]),
        ([PROMPT, make_reply("g")], move_last("message", 1), [], []),
        (
            [make_reply("g", "A"), PROMPT, make_snapshot(make_user_message("n", "Hi"))],
            apply_all(move_last("/restated", 1), modify_last("/restated", convert_to_message("Hi"))),
            [],
            ["order/source-order"],
        ),
        (
            SIMPLE_CALL,
            add_records({"type": "tool_result", "status": "completed", "content": [make_text_part("x")]}),
            [],
            ["results/not-invented"],
        ),
        (INPUT_REVISIONS, set_revision_fields(locations=[{"path": "b"}]), [], ["metadata/derived"]),
        (
            SIMPLE_CALL,
            modify_last("tool_call", set_fields(locations=[{"path": "a.txt"}] * 2)),
            [],
            ["metadata/derived"],
        ),
        (
            [PROMPT],
            add_records({"type": "message", "role": "user", "content": [], "origin": "compaction"}),
            [],
            ["messages/authorship"],
        ),
        (RETITLED, add_records(*({"type": "session_info", "title": title} for title in "ABC")), [], []),
        (RETITLED, add_records(*({"type": "session_info", "title": title} for title in "BAC")), [], ["metadata/title"]),
        (
            [make_user_message("u", [{"novel": 1}])],
            modify_last("message", lambda message: message["content"].extend(message["content"])),
            [],
            ["extension/unknown-data"],
        ),
        (
            [PROMPT, make_reply("g", thoughts=[{"description": "on"}])],
            move_last("message", 1),
            [],
            ["order/source-order"],
        ),
        (SIMPLE_CALL, drop_types("tool_call"), [], ["calls/kept"]),
        (
            SIMPLE_CALL,
            modify_last("inference", lambda record: ensure_extension(record)["usage"].update(input=1)),
            [],
            ["usage/native-counts"],
        ),
        (
            SIMPLE_CALL,
            modify_last("inference", lambda record: record["usage"].pop("outputTokens")),
            [],
            ["usage/output-includes-thoughts"],
        ),
        (SIMPLE_CALL, modify_last("tool_call", set_fields(inferenceId="g")), [], ["usage/linked"]),
        (make_call_lines(agentId="child"), add_records(WITH_SUBAGENTS), [], []),
        (SIMPLE_CALL, add_records(WITH_SUBAGENTS), [], ["usage/totals"]),
        (
            SIMPLE_CALL,
            modify_last("message", lambda record: ensure_extension(record)["source"].update(segment="other.jsonl")),
            [],
            ["positions/source"],
        ),
        (
            SIMPLE_CALL,
            modify_last(
                "message", lambda record: ensure_extension(record)["source"].update(segment="C:/journal.jsonl")
            ),
            [],
            ["positions/source"],
        ),
        (
            [PROMPT],
            modify_last("message", lambda record: ensure_extension(record).update(supersedes="u")),
            [],
            ["history/supersedes"],
        ),
        (
            [CONTEXT, make_snapshot(make_user_message("c", "<session_context>y</session_context>"))],
            drop_types("/revision"),
            [],
            [],
        ),
        (TEXT_REVISIONS, set_revision_fields(role="user"), [], ["history/revision-kept"]),
        (
            TEXT_REVISIONS,
            set_revision_fields(content=[make_text_part("One"), {"type": "image", "mimeType": "x", "data": ""}]),
            [],
            ["history/revision-kept"],
        ),
        (TEXT_REVISIONS, set_revision_fields(type="tool_result", status="completed"), [], ["history/revision-kept"]),
        (
            TEXT_REVISIONS,
            modify_last("/revision", lambda record: ensure_extension(record)["source"].update(line=9)),
            [],
            ["positions/source"],
        ),
        (MASKED_LIVE, set_revision_fields(status="failed"), [], ["history/revision-kept"]),
        (MASKED_LIVE, set_revision_fields(error={"message": "Oops"}), [], ["history/revision-kept"]),
        (INPUT_REVISIONS, set_revision_fields(name="other"), [], ["history/revision-kept"]),
        (INPUT_REVISIONS, remove_revision_field("input"), [], ["history/revision-kept"]),
        (INPUT_REVISIONS, remove_revision_field("name"), [], []),
        (NAME_REVISIONS, remove_revision_field("name"), [], ["history/revision-kept"]),
        (MEDIA_REVISIONS, set_revision_fields(content=[make_text_part("One")]), [], ["history/revision-kept"]),
        (MEDIA_REVISIONS, set_revision_fields(content=[make_text_part("One")]), ["media"], []),
        (MASKED_BY_SNAPSHOT, set_revision_fields(content=[make_text_part(MASKED)]), [], []),
        (
            [*make_call_lines(make_response("c"), PNG), *make_call_lines(make_response("c", "beta"))],
            remove_revision_field("content"),
            ["tool_output"],
            [],
        ),
        (TEXT_REVISIONS_WITH_SAME_THOUGHT, set_revision_fields(content=[make_text_part("One")]), [], []),
        (THOUGHT_REVISIONS, set_revision_fields(content=[make_text_part("One")]), [], ["history/revision-kept"]),
        (THOUGHT_REVISIONS, set_revision_fields(content=[make_text_part("One")]), ["reasoning"], []),
        (ERROR_REVISIONS, remove_revision_field("error"), [], ["history/revision-kept"]),
        (ERROR_REVISIONS, remove_revision_field("error"), ["tool_output"], []),
        (
            ERROR_REVISIONS,
            apply_all(remove_revision_field("error"), set_revision_fields(content=[make_text_part("out\nOops")])),
            [],
            [],
        ),
        (
            [make_reply("g", "Zero"), *TEXT_REVISIONS],
            modify_last("/revision", lambda revision: ensure_extension(revision).pop("value")),
            [],
            ["extension/shape"],
        ),
        (
            make_call_lines(make_response("c", MASKED)),
            modify_last("tool_result", lambda result: ensure_extension(result).update(masked=False)),
            [],
            ["masking/only-when-proven"],
        ),
        (USAGE_REVISIONS, set_revision_fields(model={"requested": "other"}), [], ["history/revision-kept"]),
        (USAGE_REVISIONS, set_revision_fields(usage={"outputTokens": 2}), [], ["history/revision-kept"]),
        (USAGE_REVISIONS, set_revision_fields(usage={"outputTokens": 2}), ["usage"], []),
        (SUBJECT_ONLY, set_reasoning_texts("**Plan** "), [], []),
        (SUBJECT_ONLY, set_reasoning_texts(), ["reasoning"], []),
        (SUBJECT_ONLY, set_reasoning_texts(), [], ["reasoning/subject"]),
        (TWO_THOUGHTS, set_reasoning_texts("**Plan** a", "a"), [], []),
        (TWO_THOUGHTS, set_reasoning_texts("Plan\na\na"), [], []),
        (TWO_THOUGHTS, set_reasoning_texts("Plan\na"), [], ["reasoning/thought-kept"]),
        (TWO_THOUGHTS, set_reasoning_texts("Plan\na", "a and more"), [], ["reasoning/thought-kept"]),
        (SIGNATURE_IN_ARGUMENTS, apply_all(), [], []),
        (
            [make_user_message("u", ["Hi", PNG])],
            modify_last(
                "message",
                lambda message: message["content"].append(
                    {"type": "com.example/part", "native": message["content"].pop()}
                ),
            ),
            [],
            ["media/kept"],
        ),
    ],
    ids=format_parameter_id,
)
def test_session_boundaries(lines, change, losses, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, None, change, *losses) == expected_rules


def test_invalid_header_causes_no_redaction_finding(get_violated_rules):
    lines = [make_user_message("u", f"Use {SECRET} now")]
    assert get_violated_rules(lines, "session", remove_fields("producer")) == ["asr/shape"]
