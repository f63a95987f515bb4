"""Convert ASR records of valid shape to the session model."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache
from sys import intern
from typing import Any

from gemini_conformance.formats.asr import vocabulary
from gemini_conformance.formats.asr.fields import REVISION_VALUE_POINTER, get_field_names, get_model_class
from gemini_conformance.formats.asr.rules import LAST_LINE
from gemini_conformance.formats.asr.schema_validation import is_valid_part
from gemini_conformance.formats.asr.screening import RecordScreen
from gemini_conformance.formats.asr.stream import Stream
from gemini_conformance.formats.asr.vocabulary import EXTENSION, NATIVE, RESTATED, REVISION, get_extension
from gemini_conformance.judge.json_values import decode_or_keep, iter_objects
from gemini_conformance.model.entities import Entity, Header, UnknownEntity, Usage
from gemini_conformance.model.parts import NO_CLAIMS, MediaPart, NativePart, Part, TextPart, Thought, UnknownPart
from gemini_conformance.model.positions import Location, Position
from gemini_conformance.model.session import Session
from gemini_conformance.model.value_pool import ValuePool
from gemini_conformance.native import markers
from gemini_conformance.util.jsonio import JsonObject
lazy from gemini_conformance.formats.asr.checks import create_checks
lazy from gemini_conformance.judge.protocols import CandidateSession

_MEDIA_KINDS = {"image": "image", "audio": "audio", "resource": "file", "resource_link": "link"}
_SESSION_REFERENCES = ("parent.session", "subagent.session", "from")
_ENVELOPE_KEYS = ("ts", "turnId", "inferenceId", "copiedFrom", "truncated")

type _Converter = Callable[[Any, ValuePool], Any]
type _Target = tuple[str, bool, bool, _Converter | None]
"""`(name, is_attribute, is_flag, converter)` of a field. A plain tuple unpacks faster than a named one."""
type _FieldTree = dict[str, Any]
"""By key, the `_Target` of a field, or the tree of an object's fields."""


def read_session(records: Iterable[JsonObject], pool: ValuePool | None = None) -> Session:
    """Return the session of trusted `records`, such as a snapshot's."""
    return _build_session("", enumerate(records, 1), pool or ValuePool())


def read_candidate(stream: Stream, pool: ValuePool | None = None) -> CandidateSession:
    """Return the session of a converter's `stream`, without its invalid records and its credentials."""
    screen = RecordScreen()
    session = _build_session(stream.name, screen.filter_records(stream.records), pool or ValuePool())
    has_header = session.header.location is not None
    is_intact = stream.is_intact and has_header and not screen.extension_errors
    findings = [finding for finding in stream.findings if finding.severity == "error" or finding.rule is LAST_LINE]
    checks = create_checks(stream.name, screen)
    classes = {line: _get_invalid_class(kind) for line, kind in (stream.invalid_types | screen.invalid_types).items()}
    return CandidateSession(
        stream.name, session, has_header, is_intact, findings, screen.leaking_lines, checks, invalid_classes=classes
    )


def _get_invalid_class(record_type: str | None) -> type[Entity]:
    """An unknown `record_type` may be the error itself, so its class is `Entity`."""
    model_class = get_model_class(record_type or "")
    return model_class if issubclass(model_class, Entity) and model_class is not UnknownEntity else Entity


def _build_session(file: str, records: Iterable[tuple[int, JsonObject]], pool: ValuePool) -> Session:
    entities = [read_entity(record, Location(file, line), pool) for line, record in records]
    header = next((entity for entity in entities if type(entity) is Header), Header())
    entities = [entity for entity in entities if entity is not header]
    declarations = [header, *(entity for entity in entities if entity.claims and type(entity) is not Header)]
    return Session(header, entities, frozenset(*entity.claims.get("declared_losses", ()) for entity in declarations))


def read_entity(record: JsonObject, location: Location, pool: ValuePool, outer_paths: Set[str] = frozenset()) -> Entity:
    """Return the entity of `record`. For a revision's value, `outer_paths` are the fields of the revision itself."""
    record_type = record["type"]
    is_nested_revision = record_type == REVISION and bool(location.json_pointer)  # Its value was not validated.
    model_class, field_tree = _compile_fields("" if is_nested_revision else record_type)
    attributes: dict[str, Any] = {"order": location.line, "location": location}
    claims: dict[str, Any] = {"outer_paths": outer_paths} if outer_paths else {}
    _read_fields(record, field_tree, attributes, claims, pool)
    if record_type in ("message", RESTATED):
        attributes["native_id"] = claims.get("stated_native_id", attributes["key"])
        if attributes.get("role") == "user":
            attributes["ambiguous_texts"] = _find_ambiguous_texts(attributes["parts"])
            if attributes.get("origin") == "injected":
                texts = (part.text for part in attributes["parts"] if type(part) is TextPart)
                attributes["is_context"] = markers.is_context(next(texts, ""))
    elif record_type in ("tool_call", "tool_result"):
        if "inputText" in record:
            claims["input_text"] = record["inputText"]
        if record_type == "tool_result" and "content" not in record:
            attributes["omits_content"] = True
    elif record_type == "inference" and "native_tokens" in claims:
        attributes.setdefault("native_counts", claims["native_tokens"])
    elif record_type == "session_info":
        attributes["includes_subagents"] = record.get("usage", {}).get("includesSubagents", False)
    elif model_class is UnknownEntity:
        attributes |= {"kind": record_type, "data": record}
    elif record_type == REVISION:
        value_location = Location(location.file, location.line, REVISION_VALUE_POINTER)
        for name, (value, paths) in zip(("value", "conflicting_value"), _merge_revision(record), strict=False):
            attributes[name] = read_entity(value, value_location, pool, pool.intern(paths))
    attributes["claims"] = claims or NO_CLAIMS
    entity: Entity = model_class(**attributes)
    return entity


def _find_ambiguous_texts(parts: list[Part]) -> tuple[str, ...]:
    texts = (part.text for part in parts if type(part) is TextPart)
    return tuple(text for text in texts if markers.may_be_follow_up(text) or markers.is_steering(text))


def _merge_revision(revision: JsonObject) -> list[tuple[JsonObject, frozenset[str]]]:
    """Return the value as a record, with the paths that `revision` supplies. A second item has conflicting fields."""
    envelope = {key: revision[key] for key in _ENVELOPE_KEYS if key in revision}
    outer_extension = get_extension(revision)
    value = {**outer_extension["value"], "id": revision["id"]}
    inner_extension = get_extension(value)
    merged = {**envelope, **value, "_meta": {EXTENSION: inner_extension | outer_extension}}
    conflicting = {**value, **envelope, "_meta": {EXTENSION: outer_extension | inner_extension}}
    outer_paths = frozenset(["id", *envelope, *(f"ext.{key}" for key in outer_extension)])
    results = [(merged, outer_paths - (value.keys() - {"id"}))]
    if merged != conflicting:
        results.append((conflicting, outer_paths - {f"ext.{key}" for key in inner_extension}))
    return results


def _read_fields(
    fields: JsonObject, field_tree: _FieldTree, attributes: dict[str, Any], claims: dict[str, Any], pool: ValuePool
) -> None:
    """Add each value of `fields` that `field_tree` names to `attributes` or to `claims`."""
    for key, value in fields.items():
        target = field_tree.get(key)
        if type(target) is tuple:
            name, is_attribute, is_flag, convert = target
            if convert is not None:
                value = convert(value, pool)
            elif type(value) is str:
                value = intern(value)
            elif type(value) is dict or type(value) is list:
                value = pool.intern_json(value)
            if value is not None:
                # A false flag attribute means that the field is absent, so an explicit false is a claim.
                (attributes if is_attribute and (value or not is_flag) else claims)[name] = value
        elif type(target) is dict:
            if key == "_meta" and type(value) is dict:  # Saves one level of recursion for almost every record.
                value, target = value.get(EXTENSION), target[EXTENSION]
            elif type(value) is list:
                value = _transpose_objects(value, target)
            if type(value) is dict:
                _read_fields(value, target, attributes, claims, pool)


def _transpose_objects(items: list[Any], keys: Iterable[str]) -> dict[str, list[Any]]:
    """Return the values that the objects in `items` have for each of `keys`."""
    columns = {key: [item[key] for item in items if isinstance(item, dict) and key in item] for key in keys}
    return {key: values for key, values in columns.items() if values}


@cache
def _compile_fields(container: str) -> tuple[Any, _FieldTree]:
    """Return the model class of a record type or part type, and the target of each of its fields."""
    model_class = get_model_class(container)
    field_tree: dict[str, Any] = {}
    for path, name in get_field_names(container).items():
        keys = path.replace("[]", "").split(".")
        if keys[0] == "ext":
            keys[:1] = "_meta", EXTENSION
        if "." in name:  # A member of a mapping, which is read whole.
            name, keys = name.partition(".")[0], keys[:-1]
        subtree = field_tree
        for key in keys[:-1]:
            subtree = subtree.setdefault(key, {})
        is_attribute = name in model_class.__struct_fields__
        is_flag = name.startswith("is_") or name == "whitespace_varies"
        convert = _CONVERTERS.get(path) if is_attribute or name != "display_parts" else None
        subtree[keys[-1]] = (name, is_attribute, is_flag, convert)
    del field_tree["type"]
    return model_class, field_tree


def _read_content(content: list[JsonObject], pool: ValuePool) -> list[Part]:
    return [*_read_part(part, pool) for part in content]


def _read_part(part: JsonObject, pool: ValuePool) -> list[Part]:
    part_type = part["type"]
    if part_type == "text" and len(part) == 2:  # The most frequent case.
        return [TextPart(text=intern(part["text"]))]
    model_class, field_tree = _compile_fields(f"{part_type} part")
    attributes: dict[str, Any] = {}
    claims: dict[str, Any] = {}
    _read_fields(part, field_tree, attributes, claims, pool)
    following_parts: Iterable[Part] = ()
    if model_class is Thought:
        attributes["description"], *other_texts = map(intern, _get_reasoning_texts(part))
        following_parts = [Thought(description=text, is_continuation=True) for text in other_texts]
    elif model_class is MediaPart:
        attributes = {"kind": _MEDIA_KINDS[part_type], "mime_type": None} | attributes
        if part_type == "resource":
            attributes["uri"] = claims.pop("resource_uri")
            if "data" not in attributes:
                attributes["data"] = b64encode(part["resource"]["text"].encode(errors="replace")).decode()
    elif model_class is not TextPart:
        attributes |= {"kind": part_type, "data": part} if model_class is UnknownPart else {}
        if "/" in part_type:  # A type with no vendor prefix, such as `video`, is one that readers ignore.
            following_parts = _find_wrapped_media(part)
    return [model_class(**attributes, claims=claims or NO_CLAIMS), *following_parts]


def _get_reasoning_texts(part: JsonObject) -> list[str]:
    """Return the part's summaries, and its text unless that repeats them. There is at least one result."""
    texts = [text for text in part.get("summary", ()) if text]
    if part.get("text") and part["text"].split() != " ".join(texts).split():
        texts.append(part["text"])
    return texts or [""]


def _find_wrapped_media(vendor_part: JsonObject) -> Iterator[MediaPart]:
    """Yield the media in `vendor_part`, except images and audio, for which ASR has part types."""
    for fields in iter_objects(vendor_part):
        mime_type, payload = fields.get("mimeType"), fields.get("data", fields.get("fileUri"))
        has_part_type = "data" in fields and str(mime_type).startswith(("image/", "audio/"))
        if isinstance(mime_type, str) and isinstance(payload, str) and not has_part_type:
            yield MediaPart(kind="file", mime_type=mime_type, data=payload, is_wrapped=True)


def _read_display_content(content: Any, pool: ValuePool) -> list[Part]:
    """Return the parts of `content`, which has no schema: it is ASR parts, native parts or a string."""
    parts: list[Part] = []
    for item in content if isinstance(content, list) else [content]:
        text = item.get("text") if isinstance(item, dict) else item
        if is_valid_part(item) and item["type"] in ("text", NATIVE, *_MEDIA_KINDS):
            parts += _read_part(item, pool)
        else:
            parts.append(TextPart(text=text) if isinstance(text, str) else NativePart(native=item))
    return parts


def _read_position(source: JsonObject, pool: ValuePool) -> Position:
    return pool.intern(Position(intern(source["segment"]), source.get("line"), source.get("index")))


def _read_totals(usage: JsonObject, pool: ValuePool) -> Usage | None:
    counts: dict[str, Any] = {}
    _read_fields({"usage": usage}, _compile_fields("inference")[1], counts, {}, pool)
    return Usage(**counts) if usage else None


_CONVERTERS: dict[str, _Converter] = {
    "content": _read_content,
    "ext.displayContent": _read_display_content,
    "ext.source": _read_position,
    "usage": _read_totals,
    # `inputText` is for arguments that are not JSON, but JSON that is written there is still the input.
    "inputText": lambda text, _: decode_or_keep(text),
    "visibility": lambda visibility, _: None if visibility == "summary" else visibility,
    **dict.fromkeys(_SESSION_REFERENCES, lambda value, _: vocabulary.parse_session_reference(value)),
    # These depend on other fields, so `read_entity` and `_read_part` read them.
    **dict.fromkeys(("ext.value", "summary", "resource.text"), lambda value, _: None),
}
"""By field path, the function that gives the model's value. A result of None leaves the field absent."""
