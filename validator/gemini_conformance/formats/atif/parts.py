"""Convert ATIF content parts to ASR parts, from which the ASR reader builds the session model."""

from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

from gemini_conformance.formats.asr.vocabulary import EXTENSION, NATIVE
from gemini_conformance.formats.atif.document import get_namespace
from gemini_conformance.formats.atif.v1_parser import resolve_path
from gemini_conformance.util import jsonio
from gemini_conformance.util.jsonio import JsonObject

DIGEST_PREFIX = "urn:sha256:"


class PartReader:
    """Reads the files that parts name, relative to `directory`, if they are under `root_directory`."""

    def __init__(self, directory: Path, root_directory: Path) -> None:
        self._directory, self._root_directory = directory, root_directory

    def convert_parts(self, parts: list[JsonObject], *, is_output: bool = False) -> list[JsonObject]:
        return [converted for part in parts if (converted := self._convert_part(part, is_output))]

    def convert_display_content(self, content: Any) -> Any:
        """The SDK does not validate `content`, so any item that is not an ATIF part is returned unchanged."""
        if not isinstance(content, list):
            return content
        return [self._convert_part(item, False) if _is_part(item) else item for item in content]

    def get_complete_value(self, owner: JsonObject, path: str, value: Any) -> Any:
        """Return the value of the field `path` of `owner`, from its blob if `value` is only a preview."""
        blob = owner.get("modified_fields", {}).get(path, {}).get("truncation", {}).get("blob")
        if blob and (data := self._read_blob(blob)) is not None:
            with suppress(ValueError):
                return data.decode(errors="surrogatepass") if isinstance(value, str) else jsonio.decode(data)
        return value

    def _convert_part(self, part: JsonObject, is_output: bool) -> JsonObject | None:
        extension = dict(get_namespace(part))
        kind = extension.pop("kind", None)
        converted: JsonObject
        if "text" in part:
            converted = {"type": "text", "text": self.get_complete_value(part, "text", part["text"])}
        elif "reasoning" in part:
            text = self.get_complete_value(part, "reasoning.text", part["reasoning"].get("text", ""))
            converted = {"type": "reasoning", "summary": [text]}
        elif "source" in part:
            converted = self._convert_media(part, kind, extension)
        elif "data" not in part:
            return None
        elif is_output and kind is None:
            data = self.get_complete_value(part, "data", part["data"])
            converted = {"type": "text", "text": jsonio.encode(data).decode()}
        else:
            converted = {"type": NATIVE}
            if part["data"] or kind == "native":
                extension.setdefault("native", part["data"])
        for name in ("author", "origin"):
            if name in extension:
                converted[name] = str(extension.pop(name))
        return converted | {"_meta": {EXTENSION: extension}} if extension else converted

    def _convert_media(self, part: JsonObject, kind: Any, extension: JsonObject) -> JsonObject:
        """Media that has only a digest has it as its data, until the expected session resolves it."""
        source = part["source"]
        uri, mime_type = source.get("uri", ""), extension.pop("mimeType", source["media_type"])
        fields = {"mimeType": mime_type} if isinstance(mime_type, str) else {}
        data = None if kind == "link" else self._read_media(source)
        if data is None:
            link = {"uri": extension.pop("uri", uri), "name": source.get("filename")}
            return {"type": "resource_link", **fields, **{k: v for k, v in link.items() if isinstance(v, str)}}
        if part["type"] in ("image", "audio") and kind != "file":
            return {"type": part["type"], "data": data, **fields}
        return {"type": "resource", "resource": {"uri": source.get("digest", ""), "blob": data, **fields}}

    def _read_media(self, source: JsonObject) -> str | None:
        """Return the Base64 content or the digest, or None for a link."""
        uri: str = source.get("uri", "")
        if uri.startswith("data:"):
            _, separator, data = uri.partition(";base64,")
            return (
                data
                if separator
                else b64encode(unquote_to_bytes(uri.partition(",")[2].encode(errors="replace"))).decode()
            )
        content = self._read_blob(source)
        return source.get("digest") if content is None else b64encode(content).decode()

    def _read_blob(self, blob: JsonObject) -> bytes | None:
        digits = blob.get("digest", "").removeprefix(DIGEST_PREFIX)
        uri = blob.get("uri") or f"blobs/sha256/{digits[:2]}/{digits}"
        for reference in (uri, unquote(uri.removeprefix("file://"))):
            path = resolve_path(self._directory, reference)
            with suppress(OSError):
                if path and path.is_relative_to(self._root_directory) and path.is_file():
                    return path.read_bytes()
        return None


def _is_part(item: Any) -> bool:
    """Whether `item` is a valid data or media part. A text part is the same in both formats."""
    if not (isinstance(item, dict) and "type" in item and item.keys() <= {"type", "data", "source", "extensions"}):
        return False
    source = item.get("source")
    if isinstance(source, dict):
        return "media_type" in source and all(isinstance(source.get(key, ""), str) for key in ("uri", "digest"))
    return item["type"] == "data" and "data" in item and "source" not in item
