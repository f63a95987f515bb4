"""Work and output size are linear in the input size. Work is a count of function calls, not a duration."""

import sys

import pytest

from tests.support.files import convert_with_reference, encode_jsonl, write_lines
from tests.support.native import (
    MASKED,
    make_call_entry,
    make_call_part,
    make_header,
    make_reply,
    make_reply_without_usage,
    make_response,
    make_snapshot,
    make_user_message,
)


def make_numbered_entry(index, call_id="c", **fields):
    return make_call_entry(call_id, f"out {index}", args={"file_path": str(index)}, **fields)


def generate_reused_id(size):
    for i in range(size):
        yield from (
            make_reply(f"g{i}", toolCalls=[make_numbered_entry(i)]),
            make_user_message(f"r{i}", [make_response("c", f"out {i}")]),
        )


def generate_reused_id_then_masked(size):
    yield from generate_reused_id(size)
    pairs = [
        (
            make_reply_without_usage(f"m{i}", [make_call_part("c", str(i))]),
            make_user_message(f"n{i}", [make_response("c", MASKED)]),
        )
        for i in range(size)
    ]
    yield make_snapshot(*(message for pair in pairs for message in pair))


def generate_reused_id_in_one_entry(size):
    for i in range(size):
        yield from (
            make_reply("g", toolCalls=[make_numbered_entry(i, status=status)]) for status in ("scheduled", "success")
        )


def generate_parallel_calls_with_one_id(size):
    yield make_reply("g", toolCalls=[make_numbered_entry(i) for i in range(size)])
    yield from [make_user_message("r", [make_response("c", f"out {i}") for i in range(size)])] * 2


def generate_partial_order(size):
    yield from (make_reply(f"g{i}", "A") for i in range(size))
    yield from ({"$patch": {"orderIds": [f"g{i}"]}} for i in range(size))


def generate_patched_calls(size):
    yield make_reply("g", toolCalls=[make_numbered_entry(i, f"c{i}") for i in range(size)])
    for i in range(size):
        yield {
            "$patch": {
                "updates": [{"id": "g", "toolCalls": [{"id": f"c{i}", "result": [make_response(f"c{i}", MASKED)]}]}]
            }
        }


def generate_snapshot_revisions(size):
    yield from (make_snapshot(make_user_message("u", f"{i} files")) for i in range(size))


def generate_equal_and_new_prompts(size):
    yield from (make_user_message(f"u{i}", "Go on") for i in range(size))
    yield make_snapshot(*(make_user_message(f"n{i}", "Go on" if i % 2 else f"Go on {i}") for i in range(size)))


def generate_thoughts_as_parts(size):
    reply = make_reply("g", thoughts=[{"subject": "S", "description": f"d{i}."} for i in range(size)])
    yield from (
        reply,
        make_snapshot({**reply, "content": [{"text": f"**S** d{i}.", "thought": True} for i in range(size)]}),
    )


def measure_cost(lines, path):
    write_lines(path, [make_header(), *lines])
    call_count = 0

    def count_call(*_):
        nonlocal call_count
        call_count += 1

    sys.setprofile(count_call)
    try:
        (records,) = convert_with_reference(path).values()
    finally:
        sys.setprofile(None)
    return call_count, len(encode_jsonl(records))


@pytest.mark.parametrize(
    "generate_lines",
    [
        generate_reused_id,
        generate_reused_id_then_masked,
        generate_reused_id_in_one_entry,
        generate_parallel_calls_with_one_id,
        generate_partial_order,
        generate_patched_calls,
        generate_snapshot_revisions,
        generate_equal_and_new_prompts,
        generate_thoughts_as_parts,
    ],
)
def test_cost_is_linear_in_input_size(generate_lines, tmp_path):
    small, large = (measure_cost(generate_lines(size), tmp_path / "a.jsonl") for size in (100, 400))
    assert max(large[0] / small[0], large[1] / small[1]) < 5.5
