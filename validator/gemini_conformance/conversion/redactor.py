"""Redact the serialized records of one session, and collect the secrets that they contain."""

from typing import Any

from msgspec.structs import replace

from gemini_conformance.conversion.output_formats import Serializer
from gemini_conformance.model.entities import Entity, Revision, ToolCall, ToolResult
from gemini_conformance.model.parts import TextPart
from gemini_conformance.redaction import find_keywords, find_output_secrets, may_print_secret
from gemini_conformance.redaction.known_secrets import KnownSecrets, is_distinctive
from gemini_conformance.redaction.patterns import SecretValues
from gemini_conformance.util.jsonio import decode, encode


class SessionRedactor:
    def __init__(self, serializer_type: type[Serializer], secrets: KnownSecrets, losses: set[str]) -> None:
        self._serializer_type, self._secrets, self._losses = serializer_type, secrets, losses
        self.found: SecretValues = {}
        self.printing_calls: dict[str | None, list[tuple[str, Any]]] = {}
        """By call ID, the name and input of each call whose bare output can be a secret."""

    def redact_lines(self, lines: bytes) -> bytes:
        """Redact the records in `lines`. Only a line with a credential keyword or a known secret is decoded."""
        chunks: list[bytes] = []
        copied_offset = line_end = 0
        for offset in self._find_candidate_offsets(lines):
            if offset > line_end:
                line_start, line_end = lines.rfind(b"\n", 0, offset - 1) + 1, lines.index(b"\n", offset - 1)
                record = decode(lines[line_start:line_end])
                if (redacted := self._secrets.redact(record, self.found)) != record:
                    self._losses.add("redacted_content")
                    marked = self._serializer_type.mark_redacted(record, redacted)
                    chunks += [lines[copied_offset:line_start], encode(marked)]
                    copied_offset = line_end
                line_end += 1
        return b"".join([*chunks, lines[copied_offset:]]) if chunks else lines

    def redact_call_outputs(self, entities: list[Entity]) -> None:
        """Collect the secrets that only their call identifies. Replace those that are not distinctive in `entities`."""
        for index, entity in enumerate(entities):
            if type(entity) is ToolCall:
                if may_print_secret(entity.name or "", entity.input):
                    self.printing_calls.setdefault(entity.call_id, []).append((entity.name or "", entity.input))
            elif not self.printing_calls:
                continue
            elif type(entity) is ToolResult:
                entities[index] = self._redact_result(entity)
            elif type(entity) is Revision and type(entity.value) is ToolResult:
                entities[index] = replace(entity, value=self._redact_result(entity.value))

    def _redact_result(self, result: ToolResult) -> ToolResult:
        found: SecretValues = {}
        for name, tool_input in self.printing_calls.get(result.call_id, ()):
            found |= find_output_secrets(name, tool_input, result.text)
        for value, kind in found.items():
            self.found.setdefault(value, kind)
        if all(map(is_distinctive, found)):
            return result
        self._losses.add("redacted_content")
        remove = KnownSecrets(found).remove
        parts = [replace(part, text=remove(part.text)) if type(part) is TextPart else part for part in result.parts]
        fields = {name: remove(getattr(result, name)) for name in ("display", "function_parts", "native")}
        return replace(result, parts=parts, is_truncated=True, **fields)

    def _find_candidate_offsets(self, lines: bytes) -> list[int]:
        """Return sorted end offsets, at least one in each line that may contain a secret."""
        offsets, line_end = find_keywords(lines), 0
        if self._secrets.values:
            for line in lines.splitlines(keepends=True):
                line_end += len(line)
                if self._secrets.may_occur_in(line):
                    offsets.append(line_end)
            offsets.sort()
        return offsets
