"""Minimal operation sequences on which the reference converter once failed."""

import pytest

from gemini_conformance.fuzz.examples import check_reference_output
from gemini_conformance.fuzz.harness import simulate_operations
from gemini_conformance.fuzz.operations import (
    CallSpec,
    ChatResume,
    Compression,
    Interruption,
    Masking,
    Prompt,
    Reply,
    Resume,
    RewindCommand,
    Skill,
    ThoughtSpec,
)
from gemini_conformance.suite.new_cases import write_case

REPLY_WITH_REUSED_ID = Reply(calls=(CallSpec(output="beta", tool="run_shell_command", reuses_id=True), CallSpec()))

SEQUENCES = {
    "duplicated-masked-response-with-a-reused-id": [
        Reply(calls=(CallSpec(),)),
        REPLY_WITH_REUSED_ID,
        Resume(),
        Resume(),
        Masking(),
    ],
    "duplicated-response-with-a-reused-id": [
        Reply(calls=(CallSpec(), CallSpec()), tool_schedule="interrupted"),
        Reply(calls=(CallSpec(), CallSpec(reuses_id=True))),
        Resume(),
        RewindCommand(with_snapshot=False),
        ChatResume(),
    ],
    "kept-prompt-differs-from-an-earlier-one-only-by-its-image": [Reply(), Prompt("a", has_image=True), Compression(1)],
    "skill-before-another-call-is-compressed": [Prompt(), Skill(), Reply(calls=(CallSpec(),)), Compression(2)],
    "skill-before-a-thought-is-masked": [
        Skill(),
        Reply(thoughts=(ThoughtSpec(),), calls=(CallSpec(),)),
        Resume(),
        Resume(),
        Masking(),
    ],
    "calls-of-two-tools-with-one-id-are-compressed": [
        Reply(calls=(CallSpec(),), tool_schedule="interrupted"),
        Reply(calls=(CallSpec(tool="run_shell_command", reuses_id=True),), tool_schedule="interrupted"),
        Prompt(),
        Compression(2),
    ],
    "hint-is-copied-into-parallel-results": [
        Reply(calls=(CallSpec(), CallSpec()), hint="a"),
        Resume(),
        Resume(),
        ChatResume(),
    ],
    "thought-is-attached-to-a-duplicate-message": [
        Reply(calls=(CallSpec(),)),
        Interruption((ThoughtSpec("Plan", "Look."),)),
        Masking(),
    ],
}


@pytest.mark.parametrize("sequence", SEQUENCES.values(), ids=SEQUENCES)
def test_reference_output_matches_ground_truth(sequence, tmp_path):
    harness = simulate_operations(sequence)
    assert [
        finding.message for finding in check_reference_output(harness, write_case(harness.project.files, tmp_path))
    ] == []
