"""Convert native text, media and thoughts to model parts."""

import binascii
from typing import Any

from msgspec.structs import replace

from gemini_conformance.model.parts import MediaPart, NativePart, Part, TextPart, Thought
from gemini_conformance.native import events
from gemini_conformance.native.parts import is_note
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.jsonio import JsonObject


def convert_parts(native_parts: list[events.ContentItem], harness_flags: list[bool] | None) -> list[Part]:
    """`harness_flags` has one flag for each of `native_parts`, true if the harness wrote the part."""
    parts: list[Part] = []
    for index, native_part in enumerate(native_parts):
        if isinstance(native_part, str):
            parts.append(TextPart(text=native_part))
        elif is_note(native_part) and index and isinstance(native_parts[index - 1], str):
            parts[-1] = replace(parts[-1], native=native_part[events.NOTE])
        else:
            parts.append(_convert_media(native_part) or NativePart(native=native_part))
        if harness_flags and harness_flags[index]:
            parts[-1] = replace(parts[-1], author="harness", origin="injected")
    return parts


def convert_thought(thought: events.NativeThought) -> Thought:
    native = thought.unknown or None
    return Thought(description=thought.description, subject=thought.subject, timestamp=thought.timestamp, native=native)


def _convert_media(native_part: JsonObject) -> MediaPart | None:
    match native_part:
        case {"inlineData": {"mimeType": str(mime_type), "data": str(data)}} if media := _decode_media(mime_type, data):
            kind, mapped_keys = "inlineData", ["mimeType", "data"]
        case {"fileData": {"fileUri": str(uri)}}:
            strings = {key: value for key, value in native_part["fileData"].items() if isinstance(value, str)}
            name = strings.get("displayName", uri)
            media = MediaPart(kind="link", mime_type=strings.get("mimeType"), uri=uri, name=name)
            kind, mapped_keys = "fileData", [key for key in ("fileUri", "displayName", "mimeType") if key in strings]
        case _:
            return None
    unknown_fields = {key: value for key, value in native_part.items() if key != kind}
    if nested_fields := {key: value for key, value in native_part[kind].items() if key not in mapped_keys}:
        unknown_fields[kind] = nested_fields
    return replace(media, native=unknown_fields or None)


def _decode_media(mime_type: str, data: str) -> MediaPart | None:
    try:
        content = binascii.a2b_base64(data, strict_mode=True)
    except ValueError:
        return None
    if len(data) % 4:
        return None
    kind: Any = mime_type.partition("/")[0]
    if kind in ("image", "audio"):
        return MediaPart(kind=kind, mime_type=mime_type, data=data)
    # The recording has no URI for an embedded file, so this one identifies only the content.
    return MediaPart(kind="file", mime_type=mime_type, data=data, uri=f"urn:sha256:{compute_sha256(content)}")
