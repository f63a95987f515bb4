"""Every error has a source, and what the format or the profile permits passes."""

import pytest

from gemini_conformance import all_rules, check
from gemini_conformance.judge.labels import rename_fields
from gemini_conformance.report.rulebook import render_text
from tests.converters.in_memory import judge_files
from tests.converters.kit import ensure_extension, get_reference_output, remove_records, remove_types, undeclare_losses
from tests.judge.harness import judge_lines
from tests.judge.samples import PROMPT, set_fields
from tests.support.files import CASES, convert_with_reference, encode_jsonl, filter_by_type, write_lines
from tests.support.native import (
    make_call_entry,
    make_header,
    make_reply,
    make_reply_without_usage,
    make_snapshot,
    make_user_message,
)


def make_call_lines(response, name="run_shell_command", status="success", **args):
    result = [{"functionResponse": {"id": "c1", "name": name, "response": response}}]
    entry = {**make_call_entry("c1"), "name": name, "args": args, "status": status, "result": result}
    return [PROMPT, make_reply("g1", toolCalls=[entry])]


def list_rule_ids(verdict):
    return [finding.rule.id for finding in verdict.findings]


def test_every_error_rule_states_its_source():
    rules = [rule for rule in all_rules().values() if rule.severity == "error"]
    assert [rule.id for rule in rules if not rule.source] == []
    assert all(rule.source in render_text(rule, []) for rule in rules)


def test_field_names_are_renamed_outside_quoted_values():
    assert rename_fields('`callId` is "a `callId`".', {"callId": "id"}) == '`id` is "a `callId`".'


@pytest.mark.parametrize("name", ["no-last-newline", "torn-last-line"])
def test_unterminated_last_line_may_be_deferred(name, tmp_path):
    case = CASES[f"authored/damage/{name}"]
    verdict = check(case.folder, write_lines(tmp_path / "output.jsonl", get_reference_output(case)[0][:2]))
    assert verdict.findings == []
    assert verdict.total.lost > 0


@pytest.mark.parametrize(
    ("fields", "loss", "expected_rules"),
    [
        ({"input": {"user": "ada"}}, "secrets", []),
        ({"input": {"user": "ada"}}, "tools", ["secrets/declared"]),
        ({"input": {"user": "ada"}, "truncated": False}, "secrets", ["secrets/declared"]),
        ({"input": {"password": "[REDACTED]"}}, "secrets", ["calls/name-and-input"]),
    ],
)
def test_key_of_secret_may_be_removed(fields, loss, expected_rules, converted):
    lines = make_call_lines({"output": "ok"}, "login", user="ada", password="made-up-Pass-123")
    records = converted(*lines)
    records[0]["missing"] = [loss, *(name for name in records[0]["missing"] if name != "redacted_content")]
    filter_by_type(records, "tool_call")[0].update(fields)
    assert list_rule_ids(judge_lines(converted(*lines), records)) == expected_rules


@pytest.mark.parametrize(("copy_count", "expected_rules"), [(1, []), (2, ["results/once"])])
def test_response_without_id_may_be_kept_unlinked(copy_count, expected_rules):
    (expected,) = get_reference_output(CASES["authored/calls/no-ids-embedded"])
    result = {"type": "tool_result", "status": "unknown", "content": [{"type": "text", "text": "alpha"}]}
    records = [*expected, *({**result, "id": f"copy-{index}"} for index in range(copy_count))]
    assert list_rule_ids(judge_lines(expected, records)) == expected_rules


@pytest.mark.parametrize(("text", "expected_rules"), [("Not found.", []), ("Other", ["extension/native-fields"])])
def test_vendor_part_may_wrap_the_response(text, expected_rules, get_violated_rules):
    part = {"type": "com.example.converter/block"}
    ensure_extension(part)["native"] = {"error": text}
    lines = make_call_lines({"error": "Not found."}, status="error")
    assert get_violated_rules(lines, "tool_result", set_fields(content=[part])) == expected_rules


def test_finding_locates_value_in_vendor_record(judge_change):
    def move_to_vendor_record(records):
        value = ensure_extension(records[1]).pop("displayContent")
        records.append({"type": "com.example.converter/event", "id": "event", "value": value})

    prompt = make_user_message("u1", "Review this", displayContent=[{"text": "/review"}])
    (finding,) = judge_change([prompt], None, move_to_vendor_record).findings
    assert finding.message.endswith(
        'The value is in the "com.example.converter/event" record on line 3, '
        "but belongs at `/_meta/com.google.gemini-cli/displayContent` of its own record."
    )


def test_replaced_model_needs_a_revision_or_a_declaration(get_violated_rules):
    lines = [PROMPT, *({**make_reply_without_usage("g1", "Hi"), "model": model} for model in "ab")]
    arguments = lines, None, lambda records: remove_types(records, "/revision")
    assert get_violated_rules(*arguments) == ["history/revision-kept"]
    assert get_violated_rules(*arguments, "revision_history") == []


@pytest.mark.parametrize(("segment", "expected_rules"), [("a/child.jsonl", []), ("child.jsonl", ["positions/source"])])
def test_position_must_identify_one_segment(segment, expected_rules, tmp_path):
    for name in "ab":
        write_lines(tmp_path / "chats" / name / "child.jsonl", [make_header(), make_user_message(name, name)])
    (records,) = convert_with_reference(tmp_path / "chats").values()
    ensure_extension(records[1])["source"]["segment"] = segment
    assert list_rule_ids(check(tmp_path / "chats", write_lines(tmp_path / "output.jsonl", records))) == expected_rules


@pytest.mark.parametrize(
    ("output", "valid_counts"),
    [
        ("[main 1a2b3c4] Merge", [1, 2]),
        ("[main 1a2b3c4] Fix\n 1 file changed", [1]),
        ("[main (root-commit) 1a2b3c4] Start\n 1 file changed", [0]),
        ("[main\uff08\u6839\u63d0\u4ea4\uff09 1a2b3c4] Start\n 1 file changed", [0]),
    ],
)
def test_parent_count_is_constrained_only_by_the_output(output, valid_counts, get_violated_rules):
    lines = make_call_lines({"output": f"Output: {output}"}, command="git commit")
    assert [n for n in range(3) if not get_violated_rules(lines, "vcs", set_fields(parentCount=n))] == valid_counts


@pytest.mark.parametrize(
    "output",
    [
        "Output: one\ntwo\nExit Code: 1",
        "one\ntwo\nExit Code: 1",
        "Command was cancelled by user. Below is the output before it was cancelled:\none\ntwo",
    ],
)
def test_stdout_is_what_the_command_printed(output, get_violated_rules):
    lines = make_call_lines({"output": f"<untrusted_context>\n{output}\n</untrusted_context>"}, command="make")
    assert get_violated_rules(lines, "tool_result", set_fields(exec={"stdout": "one\ntwo\n"})) == []
    assert get_violated_rules(lines, "tool_result", set_fields(exec={"stdout": "one"})) == ["metadata/derived"]


@pytest.mark.parametrize(("title", "expected_rules"), [("Long...", []), ("Short", ["masking/only-when-proven"])])
def test_shortened_title_may_be_truncated(title, expected_rules, get_violated_rules):
    lines = [PROMPT, {"$set": {"summary": title}}]
    assert get_violated_rules(lines, "session", set_fields(truncated=True)) == expected_rules


def test_encrypted_reasoning_passes_where_a_signature_is_recorded(get_violated_rules):
    part = {"functionCall": {"id": "c1", "name": "read_file", "args": {}}, "thoughtSignature": "c2ln"}
    change = set_fields(content=[{"type": "reasoning", "visibility": "encrypted"}])
    assert get_violated_rules([PROMPT, make_reply("g1", [part])], "message", change) == []


@pytest.mark.parametrize(
    ("line", "record_type", "evidence_field", "loss"),
    [
        (make_user_message("u2", "Again", timestamp="yesterday"), "message", "timestamp", "timestamps"),
        ({**make_reply("g1"), "tokens": {"input": -5, "output": 3}}, "inference", "usage", "usage"),
    ],
)
def test_dropped_invalid_value_must_be_declared(line, record_type, evidence_field, loss, get_violated_rules):
    def drop_value(records):
        del ensure_extension(filter_by_type(records, record_type)[-1])[evidence_field]
        undeclare_losses(records, loss)

    assert get_violated_rules([PROMPT, line], None, lambda records: undeclare_losses(records, loss)) == []
    assert get_violated_rules([PROMPT, line], None, drop_value, "native_metadata") == ["losses/declared"]
    assert get_violated_rules([PROMPT, line], None, drop_value, "native_metadata", loss) == []


@pytest.mark.parametrize(
    ("name", "expected_rules"), [("unknown-record", []), ("unknown-message-type", ["losses/declared"])]
)
def test_native_metadata_does_not_declare_a_dropped_message(name, expected_rules):
    (expected,), (records,) = (get_reference_output(CASES[f"authored/damage/{name}"]) for _ in range(2))
    remove_types(records, "/native")
    undeclare_losses(records, "unmapped_data")
    records[0]["missing"].append("native_metadata")
    assert [
        rule for rule in list_rule_ids(judge_lines(expected, records)) if rule != "losses/needless"
    ] == expected_rules


@pytest.mark.parametrize(
    ("keeps_revision", "copy_count", "expected_rules"),
    [(False, 1, []), (False, 2, ["messages/once"]), (True, 1, ["messages/once"])],
)
def test_subagent_summary_may_be_a_message(keeps_revision, copy_count, expected_rules):
    (expected,), (records,) = (get_reference_output(CASES["authored/lineage/subagent-compressed"]) for _ in range(2))
    revision = filter_by_type(records, "/revision")[0]
    index, summary = records.index(revision), ensure_extension(revision)["value"]
    records[index:index] = [{**summary, "id": f"summary-{number}"} for number in range(copy_count)]
    if not keeps_revision:
        remove_records(records, lambda record: record is revision)
        records[0]["missing"].append("revision_history")
    assert [
        rule for rule in list_rule_ids(judge_lines(expected, records)) if rule != "losses/needless"
    ] == expected_rules


@pytest.mark.parametrize(("includes_child", "expected_rules"), [(True, []), (False, ["usage/totals"])])
def test_total_that_claims_subagents_must_include_them(includes_child, expected_rules):
    case = CASES["captured/lineage/subagent"]
    sessions = sorted(get_reference_output(case), key=lambda records: "parent" in records[0])
    inferences = [*filter_by_type(records, "inference") for records in (sessions if includes_child else sessions[:1])]
    usage = {"inputTokens": sum(record["usage"]["inputTokens"] for record in inferences), "includesSubagents": True}
    sessions[0].append({"type": "session_info", "id": "totals", "usage": usage})
    assert list_rule_ids(judge_files(case, list(map(encode_jsonl, sessions)))) == expected_rules


@pytest.mark.parametrize(("signed_id", "expected_rules"), [("g1", []), ("g2", ["reasoning/thought-kept"])])
def test_encrypted_reasoning_passes_for_a_signature_on_repeated_text(signed_id, expected_rules, tmp_path):
    replies = [make_reply("g1", "One"), make_reply("g2", "Two")]
    signature = {signed_id: {"thoughtSignature": "c2ln"}}
    copies = [{**reply, "content": [{"text": reply["content"], **signature.get(reply["id"], {})}]} for reply in replies]
    write_lines(tmp_path / "chats" / "a.jsonl", [make_header(), PROMPT, *replies, make_snapshot(PROMPT, *copies)])
    (records,) = convert_with_reference(tmp_path / "chats").values()
    filter_by_type(records, "message")[1]["content"].insert(0, {"type": "reasoning", "visibility": "encrypted"})
    assert list_rule_ids(check(tmp_path / "chats", write_lines(tmp_path / "output.jsonl", records))) == expected_rules
