"""The reference converter against each capture's script: what was really typed, answered and billed."""

import json
import re
from collections import Counter

import pytest

from gemini_conformance import PINNED_WRITER, load_scenarios
from gemini_conformance.capture.provenance import read_provenance
from gemini_conformance.capture.script import Acp, Headless, Interactive, Submit
from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.native.releases import get_dialect, parse_minor_version
from tests.support.files import CASES, convert_with_reference, filter_by_type, get_text, parametrize_cases

SCENARIOS = {scenario.name: scenario for scenario in load_scenarios()}
COUNTS = {
    "input": "promptTokenCount",
    "output": "candidatesTokenCount",
    "cached": "cachedContentTokenCount",
    "thoughts": "thoughtsTokenCount",
    "tool": "toolUsePromptTokenCount",
    "total": "totalTokenCount",
}
# Where a recording contains more or less than its script did.
IMPORTED = {"resume/imported-file": (["First"], ["First answer."])}
UNRECORDED_CALLS = {"tools/killed": "k1", "lineage/nested-subagent": "s2", "tools/acp-unknown-tool": "n1"}
"""Until calls were written as `scheduled`."""
LOOPING_CALL = "l5"
"""The CLI drops the response that contains it."""
SENDING_COMMANDS = ("/greet", "/haiku", "/init", "/review")

parametrize_captures = parametrize_cases(lambda case: case.manifest.evidence == "capture")


def convert_sessions(case):
    return sorted(convert_with_reference(case.folder).values(), key=lambda records: records[0]["startedAt"])


def get_records(case, kind):
    return [record for records in convert_sessions(case) for record in filter_by_type(records, kind)]


def get_recorded_answers(case):
    answers = read_provenance(case.folder).answered
    recorded = [answer for answer in answers if answer.reply.status == 200 and not answer.reply.stalls]
    recorded = [answer for answer in recorded if LOOPING_CALL not in [call.id for call in answer.reply.calls]]
    if get_dialect(case.manifest.writer) == "first journals":  # A failed attempt is recorded only if it has text.
        return [answer for answer in recorded if answer.reply.text or not answer.reply.fails]
    if parse_minor_version(case.manifest.writer) < (0, 54) or case.manifest.script == "messages/empty-after-call":
        return recorded
    return [answer for answer in recorded if answer.reply.text or answer.reply.calls if not answer.reply.fails]


@parametrize_captures
def test_each_typed_prompt_occurs_once_and_in_order(case):
    typed = [text for text in read_provenance(case.folder).typed if text[0] != "/" or text.startswith(SENDING_COMMANDS)]
    typed = IMPORTED.get(case.manifest.script, ([], []))[0] + typed
    records = [record for records in convert_sessions(case) if "parent" not in records[0] for record in records]
    prompts = [r for r in filter_by_type(records, "message") if r["role"] == "user" and r.get("author") != "harness"]
    prompts = [get_text({"content": get_extension(r).get("displayContent") or r["content"]}) for r in prompts]
    assert len(prompts) == len(typed)
    assert [text for text, prompt in zip(typed, prompts, strict=True) if text not in prompt] == []


@parametrize_captures
def test_each_reply_and_thought_occurs_once(case):
    answers = read_provenance(case.folder).answered
    model_messages = [
        r for r in get_records(case, "message") if r["role"] == "assistant" and r.get("author") != "harness"
    ]
    replies = [answer.reply.text for answer in get_recorded_answers(case)] + IMPORTED.get(
        case.manifest.script, ([], [])
    )[1]
    assert Counter(filter(None, map(get_text, model_messages))) == Counter(filter(None, replies))

    parts = (part for record in model_messages for part in record.get("content", ()) if part["type"] == "reasoning")
    thoughts = Counter(f"**{get_extension(part)['subject']}** {part['summary'][0]}" for part in parts)
    # The thought of an interrupted stream joins the next reply in some releases, and is lost in others.
    assert thoughts >= Counter(thought for answer in get_recorded_answers(case) for thought in answer.reply.thoughts)
    assert thoughts <= Counter(thought for answer in answers for thought in answer.reply.thoughts)


@parametrize_captures
def test_each_usage_occurs_once_with_its_model(case):
    found = {}
    for record in get_records(case, "inference"):
        assert found.setdefault(record["usage"]["inputTokens"], record) is record
    billed_answers = [answer for answer in get_recorded_answers(case) if answer.billed]
    assert found.keys() == {answer.billed["promptTokenCount"] for answer in billed_answers}
    for answer in billed_answers:
        record = found[answer.billed["promptTokenCount"]]
        assert get_extension(record)["usage"] == {
            native_name: answer.billed[api_name] for native_name, api_name in COUNTS.items()
        }
        assert record["usage"]["outputTokens"] == sum(answer.billed[COUNTS[name]] for name in ("output", "thoughts"))
        assert record.get("model") == {"requested": answer.model} or (answer.reply.fails and "model" not in record)


def restore_proposed_arguments(args):
    """An edit that a person changed contains whole files in place of the model's strings."""
    if "ai_proposed_content" not in args:
        return args
    strings = {"old_string": args["old_string"].strip(), "new_string": args["ai_proposed_content"]}
    return {"file_path": args["file_path"], "instruction": args["instruction"], **strings}


@parametrize_captures
def test_each_call_occurs_once(case):
    calls = [call for answer in get_recorded_answers(case) for call in answer.reply.calls]
    if get_dialect(case.manifest.writer) != "patches":
        calls = [call for call in calls if call.id != UNRECORDED_CALLS.get(case.manifest.script, "")]
    model_calls = [record for record in get_records(case, "tool_call") if record.get("requestedBy") != "user"]
    found = [json.dumps([record["name"], restore_proposed_arguments(record["input"])]) for record in model_calls]
    assert Counter(found) == Counter(json.dumps([call.name, call.args]) for call in calls)


@parametrize_captures
def test_provenance_agrees_with_the_manifest_and_the_current_scenario(case):
    provenance, scenario = read_provenance(case.folder), SCENARIOS[case.manifest.script]
    assert (provenance.script, provenance.writer, provenance.launched[-1]) == (
        scenario.name,
        *[case.manifest.writer] * 2,
    )
    assert re.fullmatch(r"v\d+\.\d+\.\d+", provenance.node)
    launches = [action for action in scenario.actions if isinstance(action, Headless | Interactive | Acp)]
    steps = [step for launch in launches for step in getattr(launch, "steps", [launch])]
    typed = [step.text if isinstance(step, Submit) else getattr(step, "prompt", None) for step in steps]
    assert provenance.typed == list(filter(None, typed)), "run `nox -s corpus`"
    replies = [reply.text for step in steps for reply in getattr(step, "replies", ()) if not reply.spare]
    assert [a.reply.text for a in provenance.answered if not a.reply.spare] == replies, "run `nox -s corpus`"


@parametrize_captures
def test_capture_contains_no_path_of_its_machine(case):
    for path in filter(lambda path: path.is_file(), case.folder.rglob("*")):
        assert not re.search(
            rb"/tmp/\.gemini-conformance-|node_modules|(?<![\w./-])/(root|home|Users)/", path.read_bytes()
        ), path


@pytest.mark.parametrize("writer", [PINNED_WRITER, "0.72.0"])
def test_each_scenario_has_one_capture_by(writer):
    scripts = [case.manifest.script for case in CASES.values() if case.manifest.writer == writer]
    assert sorted(scripts) == list(SCENARIOS)
