"""Scenarios for model calls that fail, change model, or report no token usage."""

from gemini_conformance.capture.scenarios import common
from gemini_conformance.capture.scenarios.calls import read_file, request_tools
from gemini_conformance.capture.script import Headless, MockReply, Scenario

SCENARIOS = [
    Scenario("usage/api-error", "Headless: a call, then HTTP 400.").add_headless(
        "Try", request_tools(read_file("x1", "a.txt")), MockReply(status=400), may_fail=True
    ),
    Scenario(
        "usage/model-switch",
        "A headless turn, then a resume with another model.",
        [
            Headless("First", [MockReply("First answer.")]),
            Headless("Second", [MockReply("Second answer.")], options=common.RESUME, model="gemini-2.5-flash-lite"),
        ],
    ),
    Scenario(
        "usage/no-report", "Headless: a response with a call and no token report, then one with a report."
    ).add_headless("Try", MockReply("Reading.", calls=[read_file("x1", "a.txt")], usage_on="none"), MockReply("Done.")),
    Scenario(
        "usage/retries",
        "Headless: HTTP 503, an empty stream, text with no finishReason, MALFORMED_FUNCTION_CALL, a good answer.",
    ).add_headless(
        "Try",
        MockReply(status=503),
        MockReply(finish=None),
        MockReply("Partial", ["**Start** Here goes."], finish=None),
        MockReply(finish="MALFORMED_FUNCTION_CALL"),
        MockReply("Good answer."),
    ),
]
