"""Small recordings, and factories for functions that modify their converted records in place."""

from tests.converters.kit import ensure_extension, make_text_part, remove_types
from tests.support.files import filter_by_type
from tests.support.native import make_call_entry, make_reply, make_response, make_user_message

PNG = {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}
SECRET = "AKIA" + "Q7" * 8
LATER_TIMESTAMP = "2027-01-01T10:00:09.000Z"


def format_parameter_id(value):
    """Format a test parameter for use in the test's ID."""
    if callable(value):
        return "changed" if value.__name__ == "<lambda>" else value.__name__
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "+".join(value) or "none"
    if isinstance(value, list) and all(isinstance(item, dict | bytes) for item in value):
        return "+".join(
            "truncated" if isinstance(line, bytes) else line.get("type") or next(iter(line)) for line in value
        )
    return str(value)[:24]


def name_after_call(factory):
    """Name each function that `factory` returns after the call that created it, for readable test IDs."""

    def make_named_change(*values, **fields):
        change = factory(*values, **fields)
        change.__name__ = f"{factory.__name__}({', '.join([*map(format_parameter_id, values), *fields])})"
        return change

    return make_named_change


@name_after_call
def set_text(text, **fields):
    return lambda record: record.update(content=[make_text_part(text)], **fields)


@name_after_call
def set_fields(**fields):
    return lambda record: record.update(fields)


@name_after_call
def remove_fields(*fields):
    return lambda record: [record.pop(field) for field in fields]


@name_after_call
def apply_all(*changes):
    return lambda records: [change(records) for change in changes]


def make_call_lines(*result, **fields):
    return [
        make_reply(
            "g", toolCalls=[make_call_entry("c", **{"result": list(result), "timestamp": LATER_TIMESTAMP, **fields})]
        )
    ]


@name_after_call
def convert_to_message(*texts):
    return lambda record: record.update(type="message", role="user", content=list(map(make_text_part, texts)))


@name_after_call
def modify_last(record_type, change):
    return lambda records: change(filter_by_type(records, record_type)[-1])


@name_after_call
def drop_types(*record_types):
    return lambda records: remove_types(records, *record_types)


@name_after_call
def add_records(*new_records, index=None):
    return lambda records: [
        records.insert(index or len(records), {"id": f"x{offset}", **record})
        for offset, record in enumerate(new_records)
    ]


@name_after_call
def move_last(record_type, index):
    return lambda records: records.insert(index, records.pop(records.index(filter_by_type(records, record_type)[-1])))


@name_after_call
def set_revision_fields(**fields):
    return modify_last("/revision", lambda revision: ensure_extension(revision)["value"].update(fields))


@name_after_call
def remove_revision_field(field):
    return modify_last("/revision", lambda revision: ensure_extension(revision)["value"].pop(field))


SIMPLE_CALL = make_call_lines(make_response("c"))
CONTEXT = make_user_message("c", "<session_context>x</session_context>")
PROMPT = make_user_message("u", "Hi")
USAGE_REVISIONS = [make_reply("g", tokens={"input": 1, "output": 2}), make_reply("g", tokens={"input": 3, "output": 2})]
THOUGHT_REVISIONS = [make_reply("g", "One", thoughts=[{"description": text}]) for text in ("on", "off")]
ERROR_REVISIONS = [
    line for error in ("Oops", "Ouch") for line in make_call_lines(make_response("c", "out", error=error))
]
