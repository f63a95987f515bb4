"""Choose one placeholder for each distinct string of some recordings, according to its role."""

import re
from enum import IntEnum

from gemini_conformance.native.markers import RESPONSE_SUFFIX
from gemini_conformance.native.record_keys import KEYS_BY_VALUE_TYPE, get_known_keys
from gemini_conformance.native.tools import TOOL_NAMES
from gemini_conformance.scrubbing import allow_list, commits
from gemini_conformance.scrubbing.json_text import JsonString
from gemini_conformance.scrubbing.placeholders import PlaceholderFactory, shift_timestamps
from gemini_conformance.scrubbing.prefixes import split_margins
from gemini_conformance.scrubbing.texts import TextScrubber
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.times import parse_timestamp


class Role(IntEnum):
    """A string that occurs in several roles gets the lowest."""

    KEPT = 0
    TIME = 1
    ID = 2
    MEDIA = 3
    MEDIA_TYPE = 4
    PATH = 5
    COMMAND = 6
    TEXT = 7
    KEY = 8


_ROLES = {key: role for role in Role for key in KEYS_BY_VALUE_TYPE.get(role.name.lower(), ())}
_BASE64 = re.compile(r"[A-Za-z0-9+/]++={0,2}")
_COMMITTING_SUBCOMMAND = re.compile("commit|cherry-pick|revert|rebase|merge")
_TIMED_ID = re.compile(r"(.*)-(\d{13}-[0-9a-f]{8,})", re.DOTALL)
_TOOL_PREFIX = re.compile(rf"({'|'.join(TOOL_NAMES)})[_-]")
_ROOT = re.compile(r"(?:[A-Za-z]:|\\(?=\\[^\\]+\\[^\\]))?[/\\]|")
_ID_SPECIAL_CHARACTERS = " /:%#?~.+"


def _get_role(string: JsonString) -> Role:
    text, role = string.text, _ROLES.get(string.key, Role.TEXT)
    if string.is_key:
        return Role.KEPT if text in get_known_keys() else Role.KEY
    if allow_list.is_enum_value(string.key, text) or text == allow_list.CONTEXT_ID:
        return Role.KEPT
    if role is Role.COMMAND and not ("git" in text.lower() and _COMMITTING_SUBCOMMAND.search(text)):
        return Role.TEXT
    is_valid = parse_timestamp(text) if role is Role.TIME else text
    return role if is_valid else Role.TEXT


class ValueScrubber:
    def __init__(self, strings: list[JsonString], displayed_parts: dict[str, set[str]], within_words: bool) -> None:
        """`displayed_parts` maps a tool's output to its substrings that were displayed."""
        self.roles: dict[str, Role] = {}
        texts = []
        for string in strings:
            role = _get_role(string)
            self.roles[string.text] = min(role, self.roles.get(string.text, role))
            texts += [string.text] if role is Role.TEXT else []
        self.placeholders = PlaceholderFactory()
        self._displayed_parts = displayed_parts
        self._scrubbed = shift_timestamps(self.get_strings_with_role(Role.TIME))
        self._roots: list[str] = []
        self.scrubbed_root_hashes: list[str] = []
        self.texts = TextScrubber(dict.fromkeys(texts), self.placeholders, self.scrub, within_words)

    def get_strings_with_role(self, role: Role) -> list[str]:
        return [text for text, string_role in self.roles.items() if string_role is role]

    def scrub_project_root(self, root: str) -> str:
        """Scrub `root`, and map its hash to the placeholder's hash. Call this before any other scrubbing."""
        self.roles[root] = Role.PATH
        scrubbed = self.scrub(root)
        if not root.startswith("/") and root != root.lower() and scrubbed == scrubbed.lower():
            scrubbed = self._scrubbed[root] = f"{scrubbed}X"  # A Windows root in lower case needs no matching hash.
        self._roots.append(root)
        self._scrubbed[compute_sha256(root)] = compute_sha256(scrubbed)
        self.scrubbed_root_hashes.append(compute_sha256(scrubbed))
        return scrubbed

    def scrub(self, text: str) -> str:
        if (scrubbed := self._scrubbed.get(text)) is None:
            # Scrub the prefixes shortest first, so that a long chain of them does not overflow the stack.
            for prefix in self.texts.prefixes.get_unscrubbed_prefixes(text, self._scrubbed):
                self._scrubbed[prefix] = self._make_placeholder(prefix)
            scrubbed = self._scrubbed[text] = self._make_placeholder(text)
        return scrubbed

    def _make_placeholder(self, text: str) -> str:
        role = self.roles.get(text, Role.TEXT)
        if role is Role.KEPT:
            return text
        if scrubbed := self.placeholders.make_identifier(text):
            return scrubbed
        scrubbed = self._scrub_by_role(text, role)
        for displayed in sorted(self._displayed_parts.get(text, ())):
            scrubbed = self.texts.embed_placeholder(scrubbed, self.scrub(displayed).strip())
        return scrubbed

    def _scrub_by_role(self, text: str, role: Role) -> str:
        match role:
            case Role.ID:
                return self._scrub_structured_id(text)
            case Role.MEDIA if len(text) % 4 == 0 and _BASE64.fullmatch(text):
                return self.placeholders.make_base64(text)
            case Role.MEDIA:
                return f"{self.placeholders.make_text(text)}!x"
            case Role.MEDIA_TYPE if (kind := text.partition("/")[0]) in ("image", "audio", "video", "text"):
                return f"{kind}/{self.placeholders.make_word(text)}"
            case Role.PATH:
                return self._scrub_path(text)
            case Role.COMMAND:
                return commits.scrub_command(text, self.texts.commit_subjects, self.placeholders, self.scrub)
        return self.texts.scrub(text)

    def _scrub_structured_id(self, text: str) -> str:
        """Scrub an ID, keeping the parts that gemini-cli derives from another ID or from a tool's name."""
        if (stem := text.removesuffix(RESPONSE_SUFFIX)) != text and self.roles.get(stem) is Role.ID:
            return self.scrub(stem) + RESPONSE_SUFFIX
        if timed_id := _TIMED_ID.fullmatch(text):
            return f"{self.scrub(timed_id[1])}-{self.placeholders.make_digits(timed_id[2]):0>13}-00000000"
        tool = _TOOL_PREFIX.match(text)
        prefix = f"{tool[1]}__" if tool else "synth_" if text.startswith("synth_") else ""
        before, core, after = split_margins(text)
        make_placeholder = self.placeholders.make_text if len(core) > 200 else self.placeholders.make_name
        scrubbed = make_placeholder(core, extra_characters=_ID_SPECIAL_CHARACTERS)
        return before + prefix + (scrubbed if core == core.lower() else scrubbed.replace("x", "X", 1)) + after

    def _scrub_path(self, path: str) -> str:
        """Scrub `path`, keeping its separators, and whether it is absolute and inside a project root."""
        name_start = max(path.rfind("/"), path.rfind("\\")) + 1
        if not name_start:
            return self.texts.scrub(path)
        root = next((root for root in self._roots if path.startswith((f"{root}/", f"{root}\\"))), "")
        prefix = _ROOT.findall(path[len(root) :])[0]
        directories = path[len(root + prefix) : name_start]
        prefix = re.sub("[A-Za-z]", lambda match: self.placeholders.make_drive_letter(match[0]), prefix)
        if directories:
            directories = self.placeholders.make_name(directories[:-1].replace("\\", "/")) + directories[-1]
        return (root and self.scrub(root)) + prefix + directories + self.scrub(path[name_start:])
