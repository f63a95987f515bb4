"""Converters with a known bug, as functions and as command lines."""

import json
import sys
from pathlib import Path

from gemini_conformance import convert


def make_mutant_converter(*mutation_names):
    """The reference converter, with the named mutations applied."""

    def converter(input_directory, output_directory):
        if "crash" in mutation_names:
            raise ValueError("no good")
        for path in convert(input_directory, output_directory, use_cache=False).files.values():
            records = [json.loads(line) for line in path.read_bytes().splitlines()]
            for name in mutation_names:
                records = MUTATIONS[name](records)
            path.write_text("".join(json.dumps(record) + "\n" for record in records))

    return converter


def make_command(*mutation_names):
    return [sys.executable, __file__, "{input}", "{output}", *mutation_names]


def make_keep_alive_command(*mutation_names):
    """For `--keep-alive`."""
    return [sys.executable, __file__, "serve", *mutation_names]


def _duplicate_usage(records):
    return [
        *records,
        *({**record, "id": f"{record['id']}:again"} for record in records if record["type"] == "inference"),
    ]


def _replace_prompts(records):
    text = [{"type": "text", "text": "<b>Something else</b>"}]
    return [{**record, "content": text} if record.get("role") == "user" else record for record in records]


def _drop_and_declare_usage(records):
    header, *rest = records
    return [{**header, "missing": [*header["missing"], "usage"]}, *(r for r in rest if r["type"] != "inference")]


def _drop_inference_ids(records):
    return [_drop_field(record, "inferenceId") for record in records]


def _drop_native_count(records, name):
    for record in records:
        for extension in record.get("_meta", {}).values():
            extension.get("usage", {}).pop(name, None)
    header, *rest = records
    return [{**header, "missing": sorted({*header["missing"], "native_metadata"})}, *rest]


def _drop_field(record, field):
    return {key: value for key, value in record.items() if key != field}


def _increment_input_tokens(record):
    return {**record, "usage": {**record["usage"], "inputTokens": record["usage"]["inputTokens"] + 1}}


def _map_records(kind, change):
    return lambda records: [change(record) if record["type"] == kind else record for record in records]


def _replace_text(old, new):
    return lambda records: json.loads(json.dumps(records).replace(old, new))


def _drop_and_declare_thoughts(records):
    for record in records:
        if record["type"] == "message":
            record["content"] = [part for part in record["content"] if part["type"] != "reasoning"]
    header, *rest = records
    return [{**header, "missing": [*header["missing"], "reasoning"]}, *rest]


MUTATIONS = {
    "declared-thoughts": _drop_and_declare_thoughts,
    "wrong-count": _map_records("inference", _increment_input_tokens),
    "wrong-name": _map_records("tool_call", lambda call: {**call, "name": "other"}),
    "own-ids": _replace_text(':inference"', ':tokens"'),
    "leak": _replace_text("[REDACTED:aws-key-id]", "AKIAIOSFODNN7EXAMPLE"),
    "no-links": _drop_inference_ids,
    "doubled-usage": _duplicate_usage,
    "wrong-prompt": _replace_prompts,
    "undeclared-usage": lambda records: _drop_inference_ids(r for r in records if r["type"] != "inference"),
    "no-times": lambda records: [_drop_field(r, "ts") if r["type"] == "inference" else r for r in records],
    "no-tool-count": lambda records: _drop_native_count(records, "tool"),
    "no-results": lambda records: [record for record in records if record["type"] != "tool_result"],
    "no-total": lambda records: _drop_native_count(records, "total"),
    "declared-usage": lambda records: _drop_inference_ids(_drop_and_declare_usage(records)),
}

if __name__ == "__main__" and sys.argv[1] == "serve":
    for request in map(json.loads, sys.stdin):
        make_mutant_converter(*sys.argv[2:])(Path(request["input"]), Path(request["output"]))
        print('{"status": 0}', flush=True)
elif __name__ == "__main__":
    make_mutant_converter(*sys.argv[3:])(Path(sys.argv[1]), Path(sys.argv[2]))
