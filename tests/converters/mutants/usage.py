"""Bugs in token accounting."""

from itertools import pairwise

from tests.converters.kit import duplicate_record, ensure_extension, remove_records, remove_types
from tests.converters.mutants.registry import register_mutant
from tests.support.files import filter_by_type


@register_mutant("usage/counted-once")
def sum_repeated_lines(records):
    for inference in filter_by_type(records, "inference"):
        for line in ensure_extension(inference).get("again", ()):
            duplicate_record(records, inference, line)


@register_mutant("usage/counted-once")
def duplicate_usage(records):
    for inference in filter_by_type(records, "inference"):
        duplicate_record(records, inference)


@register_mutant("usage/report-kept")
def drop_usage(records):
    remove_types(records, "inference")


@register_mutant("usage/report-kept")
def drop_usage_without_model(records):
    remove_records(records, lambda record: record["type"] == "inference" and "model" not in record)


@register_mutant("usage/report-kept")
def deduplicate_equal_usage(records):
    inferences = filter_by_type(records, "inference")
    later = [second for first, second in pairwise(inferences) if first.get("usage") == second.get("usage")]
    remove_records(records, lambda record: record in later)


@register_mutant("usage/not-invented")
def write_inference_for_every_reply(records):
    for message in filter_by_type(records, "message"):
        if message["role"] == "assistant" and "inferenceId" not in message:
            records.append({"type": "inference", "id": f"{message['id']}:inference", "model": {"requested": "m"}})


@register_mutant("usage/cached-counted-once", "inference")
def add_cached_to_input(inference):
    inference["usage"]["inputTokens"] += inference["usage"].get("cacheReadTokens", 0)


@register_mutant("usage/cached-counted-once", "inference")
def subtract_cached_from_input(inference):
    inference["usage"]["inputTokens"] -= inference["usage"].get("cacheReadTokens", 0)


@register_mutant("usage/cached-counted-once", "inference")
def add_tool_tokens_to_input(inference):
    inference["usage"]["inputTokens"] += ensure_extension(inference)["usage"].get("tool", 0)


@register_mutant("usage/cached-counted-once")
def write_input_tokens_as_deltas(records):
    for earlier, later in list(pairwise(filter_by_type(records, "inference")))[::-1]:
        later["usage"]["inputTokens"] = max(later["usage"]["inputTokens"] - earlier["usage"]["inputTokens"], 0)


@register_mutant("usage/output-includes-thoughts", "inference")
def exclude_thoughts_from_output_tokens(inference):
    if "outputTokens" in inference["usage"]:
        inference["usage"]["outputTokens"] = ensure_extension(inference)["usage"]["output"]


@register_mutant("usage/components", "inference")
def drop_cache_reads(inference):
    inference["usage"].pop("cacheReadTokens", None)


@register_mutant(
    "usage/components",
    "inference",
    ["usage/cached-counted-once", "usage/output-includes-thoughts", "usage/report-kept"],
)
def treat_zero_as_absent(inference):
    inference["usage"] = {name: count for name, count in inference["usage"].items() if count}


@register_mutant("usage/absent-is-not-zero", "inference")
def treat_absent_as_zero(inference):
    inference["usage"] = {"outputTokens": 0, "reasoningTokens": 0, **inference["usage"]}


@register_mutant("usage/absent-is-not-zero", "inference")
def report_cost_as_recorded(inference):
    inference["cost"] = {"amount": 0, "currency": "USD"}


@register_mutant("usage/native-counts", "inference")
def drop_native_counts(inference):
    del ensure_extension(inference)["usage"]


@register_mutant("usage/native-counts", "inference")
def recompute_total(inference):
    ensure_extension(inference)["usage"]["total"] = inference["usage"]["inputTokens"]


@register_mutant("usage/requested-model", "inference")
def drop_requested_model(inference):
    inference.pop("model", None)


@register_mutant("usage/requested-model")
def use_one_model_for_session(records):
    for inference in filter_by_type(records, "inference"):
        inference["model"] = {"requested": "gemini-2.5-pro"}


@register_mutant("usage/no-served-model", "inference")
def treat_requested_model_as_served_model(inference):
    if "model" in inference:
        inference["model"] = {"id": inference["model"]["requested"]}


@register_mutant("usage/linked")
def link_calls_to_first_inference(records):
    for call in filter_by_type(records, "tool_call"):
        if "inferenceId" in call:
            call["inferenceId"] = filter_by_type(records, "inference")[0]["id"]


@register_mutant("usage/linked", "tool_call")
def link_calls_to_missing_inference(call):
    call["inferenceId"] = "elsewhere"


@register_mutant("metadata/not-recorded", "inference")
def assume_stop_reason(inference):
    inference["stopReason"] = "STOP"


@register_mutant("usage/totals", also=["usage/absent-is-not-zero"])
def sum_repeated_lines_in_total(records):
    inferences = filter_by_type(records, "inference")
    total = sum(
        inference["usage"]["inputTokens"] * (1 + len(ensure_extension(inference).get("again", ())))
        for inference in inferences
    )
    records.append({"type": "session_info", "id": "totals", "usage": {"inputTokens": total}})


@register_mutant("usage/absent-is-not-zero")
def report_total_cost_as_recorded(records):
    records.append({"type": "session_info", "id": "totals", "cost": {"amount": 0, "currency": "USD"}})


@register_mutant("usage/absent-is-not-zero")
def invent_cache_write_total(records):
    records.append({"type": "session_info", "id": "totals", "usage": {"cacheWriteTokens": 0}})


@register_mutant("usage/report-kept", "inference")
def write_inferences_without_counts(inference):
    del inference["usage"], ensure_extension(inference)["usage"]


@register_mutant("usage/absent-is-not-zero", also=["usage/totals"])
def write_zero_total_without_usage(records):
    if not filter_by_type(records, "inference"):
        records.append({"type": "session_info", "id": "totals", "usage": {"inputTokens": 0, "outputTokens": 0}})
