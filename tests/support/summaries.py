"""A session's records as one short line, to state what a recording should become."""

from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.support.files import get_text


def _summarize_content(record):
    parts = record.get("content", ())
    thoughts = "".join(f"[{''.join(part['summary'])}]" for part in parts if part["type"] == "reasoning")
    media = "+" * sum(part["type"] not in ("text", "reasoning") for part in parts)
    text = "MASKED" if get_extension(record).get("masked") else get_text(record)
    return f"{thoughts}{text[:24]}{media}"


def _summarize_record(record):
    fields = get_extension(record)
    match record["type"].rpartition("/")[2]:
        case "message":
            origin = f" ({record['origin']})" if "origin" in record else ""
            return (
                f"{record.get('id', '')}:{_summarize_content(record)}{origin}" if _summarize_content(record) else None
            )
        case "tool_call":
            call_id = "?" if fields.get("derivedCallId") else record["callId"]
            return f"call {call_id} {record.get('input', {}).get('file_path', '-')}"
        case "tool_result":
            error = f" !{record['error']['message']}" if "error" in record else ""
            call_id = record.get("callId", fields.get("call", "-")).removeprefix("derived:")
            return f"{call_id} {record['status']} {_summarize_content(record)}{error}".rstrip()
        case "revision":
            return f"also {_summarize_record(fields['value'])}"
        case "restated":
            return f"{record['id']}={'+'.join(fields['repeats'])}"
        case "gap" | "order" | "native" as kind:
            return kind
    return None


def summarize_records(records):
    """`ID:TEXT` is a message, `[…]` a thought, `+` media, `also …` a revision, and `NEW=OLD` a duplicate message."""
    return " | ".join(filter(None, map(_summarize_record, records)))
