"""What the report knows about the fields of an ASR record. It knows nothing about a record of another format."""

from gemini_conformance.formats.asr.fields import EXTENSION_POINTER, FIELD_NAMES, get_field_name, get_model_class
from gemini_conformance.formats.asr.policies import get_field_policies
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.util.jsonio import JsonObject

type KeyPath = tuple[str | int, ...]


def get_field_pointer(record: JsonObject, field: str) -> str | None:
    """Return the JSON pointer at which `record` has the session model's attribute `field`."""
    if not _is_asr_record(record):
        return None
    keys = get_field_name(get_model_class(record["type"]), field.partition("[")[0]).partition("[]")[0].split(".")
    return "/".join([EXTENSION_POINTER, *keys[1:]] if keys[0] == "ext" else ["", *keys])


def is_free_field(record: JsonObject, path: KeyPath) -> bool:
    """Whether every policy of the field at `path`, of its ancestors and of its descendants is `free`."""
    if not _is_asr_record(record):
        return False
    container = record["type"]
    match path:
        case "content", int(index), _, *_ if index < len(record.get("content", ())):
            container, path = f"{record['content'][index].get('type')} part", path[2:]
    if path[:2] == ("_meta", EXTENSION) or path == ("_meta",):
        path = ("ext", *path[2:])
    own = "".join(f"{key}." for key in path if isinstance(key, str))
    policies = {name.replace("[]", "") + ".": policy for name, policy in get_field_policies(container).items()}
    related = (policy for name, policy in policies.items() if own.startswith(name) or name.startswith(own))
    return all(policy.kind == "free" for policy in related)


def _is_asr_record(record: JsonObject) -> bool:
    return record.get("type") in FIELD_NAMES
