"""Bugs in revisions, rewinds, prunes, duplicate messages, gaps and positions."""

from gemini_conformance.formats.asr.vocabulary import EXTENSION
from tests.converters.kit import (
    duplicate_record,
    ensure_extension,
    get_parts,
    get_text_messages,
    make_text_part,
    remove_parts,
    remove_records,
    remove_types,
    undeclare_losses,
)
from tests.converters.mutants.registry import TURN_RULES, register_mutant
from tests.support.files import filter_by_type, get_text


def make_extension_record(kind, **fields):
    return {"type": f"{EXTENSION}/{kind}", "id": f"extra:{kind}", "_meta": {EXTENSION: fields}}


def remove_messages_removed_by(records, kind):
    removed_ids = {
        message_id for record in filter_by_type(records, kind) for message_id in ensure_extension(record)["removed"]
    }
    remove_records(records, lambda record: record["id"].partition(":")[0] in removed_ids)


@register_mutant("messages/prompt-kept", also=TURN_RULES)
def drop_rewound_messages(records):
    remove_messages_removed_by(records, "/rewind")


@register_mutant("usage/report-kept", also=TURN_RULES)
def drop_pruned_messages(records):
    remove_messages_removed_by(records, "/prune")


@register_mutant("history/rewind-shown")
def write_rewind_as_gap(records):
    for rewind in filter_by_type(records, "/rewind"):
        records[records.index(rewind)] = {"type": "gap", "id": rewind["id"], "reason": "deleted"}


@register_mutant("history/rewind-shown")
def treat_prune_as_rewind(records):
    for prune in filter_by_type(records, "/prune"):
        prune["type"], ensure_extension(prune)["target"] = f"{EXTENSION}/rewind", None


@register_mutant("history/rewind-target", "/rewind")
def use_rewind_to_id_as_target(rewind):
    ensure_extension(rewind)["target"] = ensure_extension(rewind)["rewindTo"]


@register_mutant("history/rewind-target", "/rewind")
def ignore_rewind_to_absent_message(rewind):
    if ensure_extension(rewind)["rewindTo"] not in ensure_extension(rewind)["removed"]:
        ensure_extension(rewind)["removed"] = []


@register_mutant("history/rewind-target", "/rewind")
def omit_first_removed_id(rewind):
    ensure_extension(rewind)["removed"] = ensure_extension(rewind)["removed"][1:]


@register_mutant("history/prune", also=["history/legacy-is-snapshot"])
def treat_stub_segment_as_prune(records):
    if len(ensure_extension(records[0])["segments"]) > 1:
        records.append(
            make_extension_record("prune", removed=[prompt["id"] for prompt in get_text_messages(records, "user")])
        )


@register_mutant("history/prune")
def add_surviving_id_to_prune(records):
    for prune in filter_by_type(records, "/prune"):
        ensure_extension(prune)["removed"].append("a-survivor")


@register_mutant("history/ordering-declared")
def omit_ordering_loss(records):
    undeclare_losses(records, "ordering")


@register_mutant("history/order", "/order")
def reverse_reordered_ids(order):
    ensure_extension(order)["order"].reverse()


@register_mutant("history/restatement")
def treat_repeated_prompt_as_duplicate_message(records):
    first = {get_text(prompt): prompt["id"] for prompt in get_text_messages(records, "user")[::-1]}
    for prompt in get_text_messages(records, "user"):
        if first[get_text(prompt)] != prompt["id"]:
            records.append(
                make_extension_record("restated", repeats=[first[get_text(prompt)]]) | {"id": f"{prompt['id']}:r"}
            )


@register_mutant("history/restatement", "/restated")
def link_duplicate_message_to_itself(duplicate):
    ensure_extension(duplicate)["repeats"] = [duplicate["id"]]


@register_mutant("history/members", "/members", also=["positions/source"])
def corrupt_insertion_anchor(members):
    ensure_extension(members)["after"] = (
        None if ensure_extension(members)["after"] else ensure_extension(members)["ids"][0]
    )


@register_mutant("history/revision-kept")
def drop_revisions(records):
    remove_types(records, "/revision")


@register_mutant("history/revision-kept", also=["history/legacy-is-snapshot"])
def treat_re_encoding_as_revision(records):
    for reply in get_text_messages(records, "assistant")[:1]:
        value = {"type": "message", "role": "assistant", "content": get_parts(reply, "text")}
        records.append(make_extension_record("revision", of=reply["id"], value=value))


@register_mutant("history/revision-kept", "/revision")
def write_placeholder_for_revision(revision):
    if "content" in ensure_extension(revision)["value"]:
        ensure_extension(revision)["value"]["content"] = [make_text_part("(changed)")]


@register_mutant("history/revision-kept", "/revision")
def write_empty_revisions(revision):
    value = ensure_extension(revision)["value"]
    if value["type"] == "tool_result":
        ensure_extension(revision)["value"] = {"type": "tool_result", "status": value["status"]}


@register_mutant("history/supersedes")
def drop_supersedes_links(records):
    for record in records:
        ensure_extension(record).pop("supersedes", None)


@register_mutant("history/supersedes")
def link_supersedes_to_self(records):
    for record in records:
        if "supersedes" in ensure_extension(record):
            ensure_extension(record)["supersedes"] = record["id"]


@register_mutant("history/legacy-is-snapshot")
def claim_prune_in_legacy_document(records):
    if ensure_extension(records[0]).get("assembly"):
        records.append(make_extension_record("prune", removed=["earlier"]))


@register_mutant("history/legacy-is-snapshot", "message")
def label_legacy_document_as_journal(message):
    if "assembly" in ensure_extension(message):
        ensure_extension(message)["assembly"] = "journal"


@register_mutant("damage/gap", also=TURN_RULES)  # A gap may stand for a line with a field of the wrong type.
def drop_gaps(records):
    remove_types(records, "gap")


@register_mutant("damage/gap")
def move_gaps_to_start(records):
    records[1:] = sorted(records[1:], key=lambda record: record["type"] != "gap")


@register_mutant("damage/no-false-gap")
def report_valid_line_as_corrupt(records):
    if not filter_by_type(records, "gap"):
        records.insert(1, {"type": "gap", "id": "blank", "reason": "unparseable"})


@register_mutant("damage/gap", "gap")
def inflate_gap_count(gap):
    gap["count"] = 40


@register_mutant("positions/source", also=["order/source-order"])
def position_history_records_at_line_1(records):
    for record in (
        filter_by_type(records, "gap") + filter_by_type(records, "/revision") + filter_by_type(records, "/members")
    ):
        ensure_extension(record)["source"] = {"segment": ensure_extension(record)["source"]["segment"], "line": 1}


@register_mutant("extension/native-fields", "message")
def label_every_notice_as_info(message):
    if "type" in ensure_extension(message):
        ensure_extension(message)["type"] = "info"


@register_mutant("positions/source")
def count_lines_from_0(records):
    for message in filter_by_type(records, "message"):
        source = ensure_extension(message)["source"]
        source.update({"line": source["line"] - 1} if "line" in source else {"index": source["index"] + 1})


@register_mutant("positions/source", "message")
def use_absolute_segment_paths(message):
    ensure_extension(message)["source"]["segment"] = f"/tmp/input/{ensure_extension(message)['source']['segment']}"


@register_mutant("extension/shape", "message")
def omit_segment_from_positions(message):
    del ensure_extension(message)["source"]["segment"]


@register_mutant("extension/listed", "session")
def omit_extension_list(header):
    del header["extensions"]


@register_mutant("extension/unknown-data", "/native")
def keep_only_keys_of_unknown_records(record):
    ensure_extension(record)["native"] = sorted(ensure_extension(record)["native"])


@register_mutant("extension/shape", "/revision")
def write_revisions_in_native_shape(revision):
    ensure_extension(revision)["value"] = {"type": "message", "content": "native text"}


@register_mutant("history/revision-kept", "/revision", ["history/supersedes"])
def link_revision_by_native_call_id(revision):
    ensure_extension(revision)["of"] = "c1"


@register_mutant("positions/source", "/members", also=["order/source-order"])
def shift_insertion_line(members):
    ensure_extension(members)["source"]["line"] = ensure_extension(members)["source"].get("line", 1) + 1


@register_mutant("positions/source", "message")
def omit_snapshot_index(message):
    if "line" in ensure_extension(message)["source"]:
        ensure_extension(message)["source"].pop("index", None)


@register_mutant("damage/no-false-gap")
def invent_not_retained_gap(records):
    if not any(segment["rewrites"] for segment in ensure_extension(records[0])["segments"]):
        records.insert(1, {"type": "gap", "id": "start", "reason": "not_retained"})


@register_mutant("order/source-order")
def write_rewinds_at_end(records):
    records.sort(key=lambda record: record["type"] == f"{EXTENSION}/rewind")


@register_mutant("order/source-order")
def write_prunes_at_start(records):
    records[1:] = sorted(records[1:], key=lambda record: record["type"] != f"{EXTENSION}/prune")


@register_mutant("damage/no-false-gap")
def duplicate_gaps(records):
    for gap in filter_by_type(records, "gap"):
        duplicate_record(records, gap)


@register_mutant("history/revision-kept", "/revision")
def write_only_text_of_revision(revision):
    remove_parts(ensure_extension(revision)["value"], "reasoning")


@register_mutant("extension/native-fields", "tool_call")
def mark_every_call_id_as_derived(call):
    ensure_extension(call)["derivedCallId"] = True


@register_mutant("history/order")
def treat_partial_order_as_full_order(records):
    for members in filter_by_type(records, "/members"):
        if ensure_extension(members).pop("reorders", False):
            members["type"], ensure_extension(members)["order"] = (
                f"{EXTENSION}/order",
                ensure_extension(members).pop("ids"),
            )


@register_mutant("history/revision-kept")
def drop_replaced_titles(records):
    remove_records(records, lambda record: ensure_extension(record).get("of") == records[0]["id"])
