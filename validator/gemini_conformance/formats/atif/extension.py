"""The `com.google.gemini-cli` extension in ATIF. Its fields have the names that they have in the ASR extension."""

from typing import Final

from gemini_conformance.formats.asr.serializer import to_record
from gemini_conformance.formats.asr.vocabulary import EXTENSION, EXTENSION_TYPES
from gemini_conformance.model.entities import Entity
from gemini_conformance.util.jsonio import JsonObject

_ASR_CORE_FIELD_NAMES: Final = (
    "ts inferenceId truncated reason count detail title missing path op status before patch callId action evidence "
    "commit commitPrefix subject branch"
)
_ASR_CORE_FIELDS: Final = frozenset(_ASR_CORE_FIELD_NAMES.split())


def build_common_fields(entity: Entity, *, includes_truncation: bool = False) -> JsonObject:
    """Return the extension fields that every kind of entity has, except its timestamp."""
    fields: JsonObject = {"seq": entity.order, "recordId": entity.key}
    if entity.source is not None:
        fields["source"] = entity.source
    if entity.usage_key is not None:
        fields["inferenceId"] = entity.usage_key
    if entity.native is not None:
        fields["native"] = entity.native
    if entity.other_values:
        fields["also"] = entity.other_values
    if entity.repeated_lines:
        fields["again"] = list(entity.repeated_lines)
    if entity.whitespace_varies:
        fields["whitespaceVaries"] = True
    if entity.supersedes_key is not None:
        fields["supersedes"] = entity.supersedes_key
    if entity.assembly is not None:
        fields["assembly"] = entity.assembly
    if entity.invalid_timestamp is not None:
        fields["timestamp"] = entity.invalid_timestamp
    if includes_truncation and entity.is_truncated:
        fields["truncated"] = True
    return fields


def to_extension_data(entity: Entity) -> JsonObject:
    """Return the `data` of the extension record for `entity`: its ASR record, with the `_meta` fields merged in."""
    record = to_record(entity)
    extension: JsonObject = record.pop("_meta", {}).get(EXTENSION, {})
    record_type = record.pop("type").removeprefix(f"{EXTENSION}/")
    return {"type": record_type, "seq": entity.order, "recordId": record.pop("id"), **record, **extension}


def to_asr_record(data: JsonObject) -> JsonObject:
    """The inverse of `to_extension_data`. The result is not validated."""
    extension = {name: value for name, value in data.items() if name not in ("type", "seq", "recordId")}
    record_type = f"{EXTENSION}/{data.get('type')}"
    record = {"type": record_type if record_type in EXTENSION_TYPES else data.get("type"), "id": data.get("recordId")}
    for name in list(extension):
        if name in _ASR_CORE_FIELDS or (name == "after" and record["type"] == "file_change"):
            record[name] = extension.pop(name)
    return record | {"_meta": {EXTENSION: extension}} if extension else record
