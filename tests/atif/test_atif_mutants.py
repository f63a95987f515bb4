"""Bugs that only ATIF can have are detected, and each finding points into the converter's own file."""

import json
import subprocess
import sys

import atif.v2
import pytest
from pydantic import BaseModel

import gemini_conformance as kit
from gemini_conformance.formats.atif import policies
from gemini_conformance.formats.atif.hints import V1_HINTS
from gemini_conformance.suite.converters import Function
from tests.converters import atif_forms as forms
from tests.support.files import CASES

REWIND, COMPRESS, ERRORS = "captured/history/rewind", "captured/history/compress", "captured/tools/errors"
MUTANTS = []


def register_mutant(rule, case_name=REWIND):
    """Register a function that edits the ATIF documents of a converter that writes no extension."""

    def register(change):
        MUTANTS.append(pytest.param(change, rule, CASES[case_name], id=change.__name__))
        return change

    return register


def get_steps(documents, source):
    return [step for step in forms.get_payloads(documents, "step") if step["source"] == source]


def get_trunk(documents):
    return forms.get_payloads(documents, "trajectory")[0]


@register_mutant("atif/framing")
def write_a_string_as_a_record(documents):
    documents[0].append("done")


@register_mutant("atif/header")
def write_an_unknown_version(documents):
    documents[0][0]["meta"]["schema_version"] = "ATIF-v3.0"


@register_mutant("atif/shape")
def add_an_unknown_field(documents):
    get_steps(documents, "user")[0]["role"] = "user"


@register_mutant("atif/structure")
def skip_a_step_id(documents):
    forms.get_payloads(documents, "step")[-1]["step_id"] += 1


@register_mutant("atif/inclusive-tokens")
def exclude_cached_tokens(documents):
    get_steps(documents, "agent")[0]["metrics"]["cache_read_tokens"] = 10**6


@register_mutant("messages/role")
def write_context_as_a_prompt(documents):
    get_steps(documents, "system")[0]["source"] = "user"


@register_mutant("messages/authorship", COMPRESS)
def omit_the_compaction_of_a_summary(documents):
    for step in get_steps(documents, "system"):
        step.pop("compaction", None)


@register_mutant("history/prune", ERRORS)
def compact_surviving_steps(documents):
    get_steps(documents, "system")[0]["compaction"] = {"boundary": "truncate", "step_id_start": 2, "step_id_end": 2}


@register_mutant("usage/totals")
def miscount_the_total(documents):
    get_trunk(documents)["final_metrics"]["total_output_tokens"] += 1


@register_mutant("usage/totals")
def omit_rewound_steps_from_the_session_total(documents):
    forms.get_payloads(documents, "session")[0]["final_metrics"] = get_trunk(documents)["final_metrics"]


@register_mutant("usage/cached-counted-once")
def omit_tool_tokens(documents):
    get_steps(documents, "agent")[0]["metrics"]["input_tokens"] -= 1


@register_mutant("identity/agent-name")
def name_the_converter_as_the_agent(documents):
    get_trunk(documents)["agent"]["name"] = "my-converter"


@register_mutant("lineage/no-copies")
def mark_a_native_step_as_a_copy(documents):
    get_steps(documents, "user")[0] |= {"original_trajectory_id": "(unknown)", "original_trajectory_reason": "fork"}


@register_mutant("history/rewind-shown")
def write_rewound_steps_as_a_continuation(documents):
    forms.get_payloads(documents, "trajectory")[1]["parent_reason"] = "continuation"


@register_mutant("order/source-order")
def swap_a_prompt_and_its_reply(documents):
    first, second = (record["step"] for record in documents[0][4:6])
    first["step_id"], second["step_id"] = second["step_id"], first["step_id"]
    documents[0][4:6] = documents[0][5:3:-1]


@register_mutant("usage/linked")
def move_a_call_to_the_next_reply(documents):
    first, second, *_ = get_steps(documents, "agent")
    second["actions"] = first.pop("actions")
    first["content"] = [part for part in first["content"] if part["type"] != "action"]


@register_mutant("results/status", ERRORS)
def omit_the_error_flag(documents):
    for action in forms.get_actions(documents):
        if error := action.pop("error", None):
            action["output"] = [{"type": "text", "text": error["message"]}]
        action.pop("errored", None)


@register_mutant("reasoning/thought-kept")
def claim_verbatim_reasoning(documents):
    del next(part for part in forms.get_parts(documents) if "reasoning" in part)["reasoning"]["summarized"]


@register_mutant("metadata/not-recorded")
def invent_an_approval(documents):
    forms.get_actions(documents)[0]["approval"] = {"decision": "approved", "authority": "user"}


@register_mutant("metadata/derived")
def misstate_a_canonical_path(documents):
    forms.get_actions(documents)[0]["canonical"]["file_read"]["path"] = "other.txt"


@register_mutant("messages/native-id")
def omit_event_ids(documents):
    del get_steps(documents, "user")[0]["event_ids"]


@register_mutant("extension/shape")
def write_a_string_as_seq(documents):
    get_steps(documents, "user")[0]["extensions"] = {"com.google.gemini-cli": {"seq": "1"}}


def resolve_location(files, location):
    """Return the value at the JSON pointer, relative to the first JSON object that starts on the line."""
    text = "\n".join(files[location.file].decode().split("\n")[location.line - 1 :])
    value, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    for token in location.json_pointer.split("/")[1:]:
        value = value[int(token) if isinstance(value, list) else token]
    return value


@pytest.mark.parametrize(("change", "rule", "case"), MUTANTS)
def test_mutant_is_detected(change, rule, case):
    documents = forms.remove_extension(forms.get_documents(case))
    change(documents)
    files = forms.write_trajectories(documents)
    findings = forms.judge_files(case, files).findings
    assert rule in {finding.rule.id for finding in findings}
    for finding in findings:
        assert "ASR" not in finding.hint
        if finding.output.json_pointer is not None:
            resolve_location(files, finding.output)


def test_every_atif_error_has_a_mutant():
    rule_ids = {key for key, rule in kit.all_rules().items() if rule.area == "atif" and rule.severity == "error"}
    assert rule_ids <= {mutant.values[1] for mutant in MUTANTS}
    assert V1_HINTS.keys() <= kit.all_rules().keys()


@pytest.mark.parametrize("form", ["standard_fields", "events", "v1", "v1_continuations", "v1_embedded_subagents"])
@pytest.mark.parametrize(("text", "rule"), [("ANSWER-NEW", "messages/text-exact"), ("alpha", "results/output")])
def test_finding_points_at_the_wrong_value(form, text, rule):
    files = forms.FORMS[form](forms.get_documents(CASES[REWIND]))
    files = {name: data.replace(text.encode(), b"WRONG") for name, data in files.items()}
    (finding,) = [finding for finding in forms.judge_files(CASES[REWIND], files).findings if finding.rule.id == rule]
    assert "WRONG" in json.dumps(resolve_location(files, finding.output))
    assert finding.output.json_pointer.endswith(("/content", "/message", "/output"))
    expected = json.loads(finding.expected)
    assert expected.get("step", expected)["source"] == "agent"
    assert text in finding.expected


def test_invalid_v1_is_reported_at_its_step(tmp_path):
    trajectories, _ = forms.to_v1(forms.get_documents(CASES[REWIND]))
    trajectories["0.json"]["steps"][2]["message"] = 3
    files = forms.encode_v1(trajectories, {})
    (finding,) = forms.judge_files(CASES[REWIND], files).findings
    assert (finding.rule.id, finding.output.json_pointer) == ("atif/shape", "/message")
    assert resolve_location(files, finding.output) == 3
    (tmp_path / "0.json").write_bytes(files["0.json"])
    assert [result.message for result in kit.validate(tmp_path / "0.json")] == [finding.message]


def test_utf_16_is_named():
    files = {
        name: data.decode().encode("utf-16")
        for name, data in forms.write_v1(forms.get_documents(CASES[REWIND])).items()
    }
    (finding,) = forms.judge_files(CASES[REWIND], files).findings
    assert (finding.rule.id, "UTF-16" in finding.message) == ("atif/framing", True)


def test_directories_that_are_not_current_output_are_skipped():
    files = forms.write_trajectories(forms.get_documents(CASES[REWIND]))
    files |= {f"{directory}/old.jsonl": files["0.atif.jsonl"] for directory in ("raw", "superseded")} | {
        ".a.jsonl": b"x"
    }
    assert forms.judge_files(CASES[REWIND], files).findings == []


def test_v1_converter_need_not_write_an_empty_session():
    def convert_to_v1(input_directory, output_directory):
        kit.convert(input_directory, input_directory / "asr")
        sessions = [
            list(map(json.loads, path.read_bytes().splitlines())) for path in input_directory.glob("asr/*.jsonl")
        ]
        for name, data in forms.write_v1(list(map(forms.to_atif, sessions))).items():
            (output_directory / name).write_bytes(data)

    cases = [CASES["authored/identity/header-only"]]
    assert kit.run(Function(convert_to_v1), cases).passed
    assert not kit.run(Function(lambda *_: None), cases).passed


def test_adapter_requires_atif():
    def run_adapter(output_format):
        converter = Function(lambda source, target: kit.convert(source, target, output_format=output_format))
        return kit.run(kit.load_adapter("atif", converter), [CASES[REWIND]])

    assert run_adapter("atif").passed
    assert "requires ATIF" in run_adapter("asr").verdict.findings[0].message


def test_asr_does_not_import_the_sdk():
    script = "import sys, gemini_conformance as kit; assert kit.check(*sys.argv[1:]).passed; print(*sys.modules)"
    arguments = [sys.executable, "-c", script, CASES[REWIND].folder, CASES[REWIND].expected]
    assert {"atif", "pydantic"}.isdisjoint(subprocess.check_output(arguments, text=True).split())


def test_every_field_has_exactly_one_policy():
    """The SDK's models mirror the schema. A policy that is not nested covers all of its field's value."""
    pending = [name for name in policies.POLICIES if name.endswith("Record")]
    assert len(pending) == 6
    for object_type in pending:
        model = getattr(atif.v2, object_type)
        assert issubclass(model, BaseModel)
        names = " ".join(policies.POLICIES[object_type]).split()
        assert len(names) == len(set(names)), object_type
        assert set(names) - {policies.OTHER_FIELDS} <= model.model_fields.keys(), object_type
        assert bool(model.model_fields.keys() - names) == (policies.OTHER_FIELDS in names), object_type
        for name, policy in policies.get_field_policies(object_type).items():
            if policies.is_nested(policy):
                assert policies.NESTED_TYPES[name] in str(model.model_fields[name].annotation), (object_type, name)
                pending += {policies.NESTED_TYPES[name]} - set(pending)
    assert set(pending) == policies.POLICIES.keys()
