"""Scenarios for subagents. A subagent takes its replies from the same queue as its parent."""

from gemini_conformance.capture.scenarios import common
from gemini_conformance.capture.scenarios.calls import complete_task, invoke_agent, read_file, request_tools
from gemini_conformance.capture.script import Call, MockReply, Scenario

_BRIEF_AGENT = "---\nname: brief\ndescription: Has one turn.\nmax_turns: 1\n---\nBe brief.\n"

SCENARIOS = [
    Scenario(
        "lineage/nested-subagent", "Headless: a subagent tries to start a subagent of its own, and is refused."
    ).add_headless(
        "Delegate twice over",
        request_tools(invoke_agent("s1", "Pass it on")),
        request_tools(invoke_agent("s2", "Read a.txt")),
        request_tools(complete_task("s3", "I may not delegate.")),
        MockReply("The agent gave up."),
        options=common.YOLO,
    ),
    Scenario(
        "lineage/subagent", "Headless: invoke_agent starts the generalist, which reads a file and calls complete_task."
    ).add_headless(
        "Delegate",
        request_tools(invoke_agent("s1", "Read a.txt")),
        common.READ_REPLY,
        request_tools(complete_task("s3", "It says alpha.")),
        MockReply("The agent says alpha."),
        options=common.YOLO,
    ),
    Scenario(
        "lineage/subagent-compressed",
        "Headless: a subagent stops calling tools at 600000 prompt tokens, and is compressed before its last turn.",
        files={"c.txt": "gamma " * 300},
    ).add_headless(
        "Delegate",
        request_tools(invoke_agent("s1", "Read all")),
        request_tools(read_file("r1", "c.txt"), text="First c."),
        request_tools(read_file("r2", "a.txt"), text="Now a."),
        MockReply("I have read them.", prompt_tokens=600_000),
        request_tools(complete_task("s2", "Done reading.")),
        MockReply("The agent is done."),
        options=common.YOLO,
    ),
    Scenario(
        "lineage/two-subagents", "Headless: the generalist is started twice, one run after the other."
    ).add_headless(
        "Ask two agents",
        request_tools(invoke_agent("s1", "Name a letter")),
        request_tools(complete_task("s2", "Alpha.")),
        request_tools(invoke_agent("s3", "Name a number")),
        request_tools(complete_task("s4", "One.")),
        MockReply("Alpha and one."),
        options=common.YOLO,
    ),
    Scenario(
        "lineage/subagent-limit",
        "Headless, with a GEMINI.md: a custom subagent uses up its one turn, is warned, and completes its task.",
        files={"../home/.gemini/agents/brief.md": _BRIEF_AGENT, "GEMINI.md": "Be kind.\n"},
    ).add_headless(
        "@brief look at it",
        request_tools(invoke_agent("s1", "Read a.txt", "brief")),
        common.READ_REPLY,
        request_tools(Call("s3", "complete_task", {"result": "I ran out of turns."})),
        MockReply("The agent was cut short."),
        options=common.YOLO,
    ),
]
