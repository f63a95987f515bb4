"""Output that is not valid ASR."""

from tests.converters.kit import declare_losses, duplicate_record, modify_bytes, remove_types, undeclare_losses
from tests.converters.mutants.registry import register_mutant
from tests.support.files import filter_by_type


@register_mutant("asr/framing", modify_bytes)
def write_log_line_to_output(data):
    return data + b"Converted 1 session.\n"


@register_mutant("asr/framing", modify_bytes)
def prepend_byte_order_mark(data):
    return b"\xef\xbb\xbf" + data


@register_mutant("asr/last-line", modify_bytes)
def omit_final_newline(data):
    return data + b'{"type":"com.example/end","id":"end"}'


@register_mutant("asr/header")
def duplicate_header(records):
    duplicate_record(records, records[0])


@register_mutant("asr/shape", "message")
def write_null_for_unknown(message):
    message["turnId"] = None


@register_mutant("asr/shape", "message")
def write_content_as_string(message):
    message["content"] = "text"


@register_mutant("asr/unique-ids")
def reuse_message_id_for_inference(records):
    remove_types(records, "/revision")
    declare_losses(records, "revision_history")
    for record in records:
        if record["type"] == "inference":
            record["id"] = record["id"].partition(":inference")[0]
        record.pop("inferenceId", None)


@register_mutant("asr/one-result-per-call", also=["results/once"])
def duplicate_results(records):
    for result in filter_by_type(records, "tool_result"):
        duplicate_record(records, result)


@register_mutant("asr/model-declared")
def omit_model_loss(records):
    undeclare_losses(records, "model")


@register_mutant("asr/links", "session", ["lineage/no-copies", "lineage/no-other-parent", "lineage/parent"])
def reference_missing_copied_prefix(header):
    header["parent"] = {"kind": "fork", "session": "gemini-cli:earlier", "copiedThrough": "earlier-message"}


@register_mutant("asr/commit-ids", "vcs", ["effects/commit", "metadata/not-recorded"])
def miscount_parents(commit):
    commit.update(parents=[], parentCount=1)


@register_mutant("asr/no-annotations")
def append_annotation_record(records):
    records.append({"type": "annotation", "id": "note"})


@register_mutant("asr/unpaired")
def leave_dangling_inference_ids(records):
    records[:] = [record for record in records if "inference" not in record["id"] or record["type"] == "message"]
    declare_losses(records, "usage")


@register_mutant("asr/unfamiliar")
def invent_core_record_type(records):
    records.append({"type": "summary", "id": "summary"})


@register_mutant("messages/reply-kept", modify_bytes, ["reasoning/thought-kept", "media/kept", "history/revision-kept"])
def omit_newline_after_last_reply(data):
    return data[:-1] if b'"role": "assistant"' in data.splitlines()[-1] else data
