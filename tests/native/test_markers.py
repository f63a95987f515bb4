"""Markers match their own text, and not a quotation of it."""

import pytest

from gemini_conformance.native import markers
from gemini_conformance.native.markers import MARKERS, MARKERS_BY_NAME, MarkerKind

PREDICATES = {
    MarkerKind.CONTEXT: markers.is_context,
    MarkerKind.FOLLOW_UP: markers.may_be_follow_up,
    MarkerKind.TASK: markers.is_subagent_task,
    MarkerKind.STRIPPED_MEDIA: markers.has_stripped_media,
    MarkerKind.STEERING: markers.is_steering,
    MarkerKind.SUMMARY: markers.starts_with_summary,
    MarkerKind.REPLY: markers.is_canned_reply,
    MarkerKind.PLACEHOLDER_RESPONSE: markers.is_placeholder_response,
    MarkerKind.TRUNCATED_OUTPUT: markers.is_truncated_output,
    MarkerKind.TRUNCATED_MESSAGE: markers.is_truncated_message,
    MarkerKind.MASK: markers.is_masked,
}
REFERENCES_START, REFERENCE_NAME, REFERENCES_END = (
    MARKERS_BY_NAME[name].make_example() for name in ("referenced-files", "reference-name", "references-end")
)
HOOK_CONTEXT = MARKERS_BY_NAME["hook-context"].make_example()
IMAGE = {"inlineData": {}}


def parametrize_markers(is_selected):
    return pytest.mark.parametrize(
        "marker", [marker for marker in MARKERS if is_selected(marker)], ids=lambda marker: marker.name
    )


def test_names_are_unique():
    assert len(MARKERS_BY_NAME) == len(MARKERS)


@parametrize_markers(lambda marker: marker.kind in PREDICATES)
def test_marker_matches_but_its_quotation_does_not(marker):
    predicate, text = PREDICATES[marker.kind], marker.make_example("x" * marker.min_length)
    assert predicate(text)
    assert not predicate(f"Why does it print {marker.make_example()!r}?")


@parametrize_markers(lambda marker: marker.tool)
def test_tool_marker_matches_only_that_tools_output(marker):
    text = marker.make_example("x" * marker.min_length)
    assert markers.is_truncated_output(text, marker.tool)
    assert not markers.is_truncated_output(text, "mcp_notes_read")


def test_marker_does_not_match_below_its_minimum_length():
    assert not markers.is_truncated_output(MARKERS_BY_NAME["full-buffer"].make_example(), "run_shell_command")


@pytest.mark.parametrize(
    ("parts", "typed", "flags"),
    [
        pytest.param(
            ["see @a", REFERENCES_START, REFERENCE_NAME, "alpha", IMAGE, REFERENCES_END, "more"],
            "",
            "0111110",
            id="mentions",
        ),
        pytest.param(["see @a", REFERENCES_START, REFERENCE_NAME, "alpha"], "", "0111", id="mentions-with-no-end"),
        pytest.param(
            [f"pasted{REFERENCES_START}{REFERENCE_NAME}alpha{REFERENCES_END}", IMAGE], "", "00", id="pasted-mentions"
        ),
        pytest.param(["hi", "<hook_context>x</hook_context>"], "hi", "01", id="hook"),
        pytest.param(["<hook_context>x</hook_context>\n\nhi"], "", "0", id="hook-and-prompt-in-one-part"),
        pytest.param(["Please continue."], "fix it", "1", id="follow-up"),
        pytest.param(["Please continue."], "", "0", id="typed-follow-up"),
        pytest.param(["Please continue."], "/review Please continue.", "0", id="argument-of-a-command"),
    ],
)
def test_harness_parts_are_flagged(parts, typed, flags):
    assert markers.flag_harness_parts(parts, [typed] if typed else []) == [flag == "1" for flag in flags]


@pytest.mark.parametrize(("typed", "expected"), [("Answer", True), ("/answer", False), ("see @docs", True)])
def test_hook_reason_is_detected_by_repeated_prompt(typed, expected):
    assert markers.flag_harness_parts(["Say more."], [typed], previous_input=typed) == [expected]
    assert markers.flag_harness_parts(["Say more."], [typed], previous_input="Another") == [False]


def test_repeated_mention_is_not_a_hook_reason():
    assert markers.flag_harness_parts(["see @docs/**"], ["see @docs"], previous_input="see @docs") == [False]


@pytest.mark.parametrize(
    ("parts", "flags"),
    [
        pytest.param(["see @a", REFERENCES_START, REFERENCE_NAME, "alpha", REFERENCES_END], "01111", id="mention"),
        pytest.param(["ask @b", MARKERS_BY_NAME["agent-mention"].make_example(), HOOK_CONTEXT], "011", id="agent"),
        pytest.param([HOOK_CONTEXT, "\n\nhi", HOOK_CONTEXT], "101", id="hooks"),
        pytest.param(["[Function Response: read_many_files]", "--- a ---\nalpha"], "11", id="response"),
        pytest.param([f"why{REFERENCES_START}?"], "0", id="marker-without-mention"),
        pytest.param([f"is {HOOK_CONTEXT} a tag?"], "0", id="quoted-hook-context"),
    ],
)
def test_flattened_text_is_split_into_its_parts(parts, flags):
    assert markers.split_flattened_text("".join(parts)) == parts
    assert markers.flag_harness_parts(parts) == [flag == "1" for flag in flags]


def test_hook_reason_is_detected_by_displayed_function_response():
    assert markers.flag_harness_parts(["Say more."], [{"functionResponse": {}}]) == [True]
    assert markers.flag_harness_parts(["a hint"], ["a hint", {"functionResponse": {}}]) == [False]


def test_truncated_file_marker_requires_preceding_file_name():
    truncated_file = MARKERS_BY_NAME["long-reference"].make_example()
    assert markers.has_truncated_part(["see @a", REFERENCES_START, REFERENCE_NAME, truncated_file, REFERENCES_END])
    assert not markers.has_truncated_part([truncated_file])


@pytest.mark.parametrize(
    ("text", "typed", "expected"),
    [("a.txt", "/review a.txt", True), ("/etc/hosts and @a", "/etc/hosts and @./a", False), ("hi", "", False)],
)
def test_prompt_that_starts_with_a_path_is_not_a_command(text, typed, expected):
    assert markers.is_command(text, typed) is expected


@pytest.mark.parametrize(
    ("call_id", "expected"),
    [
        ("activate_skill-1799075944851-b14d2c11807f8", True),
        ("activate_skill__activate_skill_1799075944851_0", False),
        ("activate_skill-1799075944851-12", False),
    ],
)
def test_command_call_is_detected_by_its_id(call_id, expected):
    assert markers.is_command_call(call_id, "activate_skill") is expected
