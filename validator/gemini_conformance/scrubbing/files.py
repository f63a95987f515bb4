"""Scrub the contents and names of files."""

import re
from datetime import timedelta
from typing import NamedTuple

from gemini_conformance.native.layout import to_directory_name
from gemini_conformance.native.tools import TOOL_NAMES
from gemini_conformance.scrubbing import allow_list
from gemini_conformance.scrubbing.json_text import JsonString, TokenizedJson
from gemini_conformance.scrubbing.placeholders import START_TIME
from gemini_conformance.scrubbing.prefixes import find_common_pieces
from gemini_conformance.scrubbing.values import Role, ValueScrubber

Files = dict[str, bytes]
"""The contents of a case's input, by paths such as `chats/x.jsonl` and `.project_root`."""

PROJECT_ROOT_FILE_NAME = ".project_root"
LOG_FILE_NAME = "logs.json"
_SUFFIX = re.compile(r"(.*?)((?:\.jsonl?)?)(?:\.(tmp|unreadable)-\d+)?", re.IGNORECASE | re.DOTALL)


class ScrubbedCopy(NamedTuple):
    files: Files
    values: ValueScrubber

    @property
    def kept(self) -> dict[str, list[str]]:
        """The unscrubbed names that reveal something about the session, by category."""
        enum_values = sorted(self.values.get_strings_with_role(Role.KEPT))
        return {
            "tools": [value for value in enum_values if value in TOOL_NAMES],
            "models": [value for value in enum_values if "-" in value and allow_list.MODEL.fullmatch(value)],
            "fixed texts": sorted(self.values.texts.matched_marker_names),
        }


def scrub_files(files: Files, *, within_words: bool = False) -> ScrubbedCopy:
    """Scrub `files`. With `within_words`, even a very short text remains a prefix of the words that start with it."""
    displayed_parts: dict[str, set[str]] = {}
    root_files = {name: data for name, data in files.items() if name.rpartition("/")[2] == PROJECT_ROOT_FILE_NAME}
    documents = {name: TokenizedJson(data, displayed_parts) for name, data in files.items() if name not in root_files}
    tokens = [*dict.fromkeys(document.tokens) for document in documents.values()]
    strings = [token for token in tokens if isinstance(token, JsonString)]
    pieces = find_common_pieces(parts for document in documents.values() for parts in document.find_text_part_runs())
    strings += [JsonString(piece, "text") for piece in pieces]
    values = ValueScrubber(strings, displayed_parts, within_words)
    roots = {name: data.decode("utf-8-sig", "replace").rstrip("\r\n") for name, data in root_files.items()}
    scrubbed = {name: values.scrub_project_root(root).encode() for name, root in roots.items()}
    scrubbed |= {name: document.rewrite(values.scrub, values.placeholders) for name, document in documents.items()}
    session_ids = {string.text for string in strings if string.key == "sessionId"}
    names = _FileNameScrubber(files, sorted(session_ids), values)
    return ScrubbedCopy({names.scrub(name): data for name, data in scrubbed.items()}, values)


class _FileNameScrubber:
    """Scrubbed names keep their sort order, their suffixes, and their relation to session IDs."""

    def __init__(self, files: Files, session_ids: list[str], values: ValueScrubber) -> None:
        self._values = values
        self._session_names = {to_directory_name(id_): to_directory_name(values.scrub(id_)) for id_ in session_ids}
        self._short_ids = {name[:8]: scrubbed[:8] for name, scrubbed in self._session_names.items()}
        stems = sorted({_split_file_name(name)[0] for name in files})
        self._ranks = {stem: rank for rank, stem in enumerate(stems)}

    def scrub(self, name: str) -> str:
        *directories, file_name = name.split("/")
        return "/".join([*map(self._scrub_directory, directories), self._scrub_file_name(file_name)])

    def _scrub_directory(self, name: str) -> str:
        if name in ("chats", "archives"):
            return name
        if scrubbed := self._session_names.get(to_directory_name(name)):
            return scrubbed
        self._values.roles.setdefault(name, Role.ID)  # It may occur in no file.
        return to_directory_name(self._values.scrub(name))

    def _scrub_file_name(self, name: str) -> str:
        if name in (PROJECT_ROOT_FILE_NAME, LOG_FILE_NAME):
            return name
        stem, suffix, side_file_kind = _split_file_name(name)
        if side_file_kind:
            suffix += f".{side_file_kind.lower()}-{self._values.placeholders.make_digits(name)}"
        if stem in self._session_names:
            return self._session_names[stem] + suffix
        if not stem.startswith("session-"):
            return f"{'checkpoint-' * stem.startswith('checkpoint-')}s{self._ranks[stem]:04}x{suffix}"
        minute = START_TIME + timedelta(minutes=self._ranks[stem])
        short_id = self._short_ids.get(stem[-8:]) or self._values.placeholders.make_word(stem.rpartition("-")[2])
        return f"session-{minute:%Y-%m-%dT%H-%M}-{short_id}{suffix}"


def _split_file_name(name: str) -> tuple[str, str, str | None]:
    """Return the stem and the suffix of `name`, and `tmp` or `unreadable` if it is such a side file."""
    match = _SUFFIX.fullmatch(name.rpartition("/")[2])
    assert match
    return match[1], match[2], match[3]
