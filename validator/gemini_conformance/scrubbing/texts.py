"""Placeholders for free text. Each span between gemini-cli's fixed texts is replaced as a unit."""

import re
from collections.abc import Iterable, Iterator

from gemini_conformance.native.markers import MARKERS, Marker, split_flattened_text
from gemini_conformance.scrubbing.allow_list import PHRASES
from gemini_conformance.scrubbing.commits import find_commit_subjects, find_summary_replacements
from gemini_conformance.scrubbing.placeholders import PlaceholderFactory, Replacement, Scrub
from gemini_conformance.scrubbing.prefixes import PrefixIndex, split_margins
from gemini_conformance.util.scanning import Scanner

_PHRASE_SCANNER = Scanner([[re.escape(phrase.encode("ascii", "replace").decode())] for phrase in PHRASES])
_EXIT_CODE = re.compile(r"(?<=Exit Code: )-?\d{1,3}\b")
_PLACEHOLDER_WORD = re.compile(r"s\d+x")


class TextScrubber:
    """Scrubs the free texts in `values`."""

    def __init__(
        self, values: Iterable[str], placeholders: PlaceholderFactory, scrub: Scrub, within_words: bool
    ) -> None:
        self._placeholders, self._scrub = placeholders, scrub
        self._marker_texts: dict[str, str] = {}
        """For a core, the value that contains it and matches a marker."""
        self.matched_marker_names: set[str] = set()
        self.commit_subjects: set[str] = set()
        cores = []
        for value in [*dict.fromkeys([value, *split_flattened_text(value)]) for value in values]:
            cores.append(split_margins(value)[1])
            self.commit_subjects.update(find_commit_subjects(value))
            if markers := _find_markers(value):
                self._marker_texts[cores[-1]] = value
                self.matched_marker_names.update(marker.name for marker in markers)
        self.prefixes = PrefixIndex(cores, within_words=within_words)

    def scrub(self, text: str) -> str:
        if len(parts := split_flattened_text(text)) > 1:
            return "".join(map(self._scrub, parts))
        before, core, after = split_margins(text)
        if core != text:
            return before + (core and self._scrub(core)) + after
        pieces = self.prefixes.split_core(core)
        if len(pieces) > 1:
            pieces[::2] = map(self._scrub, pieces[::2])
            before, _, after = split_margins(self._marker_texts.get(core, core))
            if _get_signature(before + (joined := "".join(pieces)) + after) == _get_signature(before + core + after):
                return joined
        return self._scrub_core(core)

    def embed_placeholder(self, outer: str, inner: str) -> str:
        """Insert `inner` into `outer`, as in their originals, where it does not change which markers match."""
        if inner in outer or not (words := list(_PLACEHOLDER_WORD.finditer(outer))):
            return outer
        for word in reversed(words):
            changed = f"{outer[: word.end()]}\n{inner}\nx{outer[word.end() :]}"
            if _find_markers(changed) == _find_markers(outer):
                return changed
        return outer

    def _scrub_core(self, core: str) -> str:
        text = self._marker_texts.get(core, core)
        markers = _find_markers(text) if core in self._marker_texts else []
        min_length = max((marker.min_length for marker in markers), default=0)
        pieces, offset = [], 0
        for start, end, replacement in [*self._find_replacements(text, markers), (len(text), len(text), "")]:
            before, free_text, after = split_margins(text[offset:start])
            if free_text:
                length = min(len(free_text), min_length)
                free_text = self._placeholders.make_text(free_text, extra_characters="@", min_length=length)
            pieces += [before, free_text, after, replacement]
            offset = end
        before, _, after = split_margins(text)
        return "".join(pieces).removeprefix(before).removesuffix(after)

    def _find_replacements(self, text: str, markers: list[Marker]) -> list[Replacement]:
        """Return sorted, disjoint spans. On overlap, a marker wins over a commit summary, and that over a phrase."""
        phrases: list[Replacement] = []
        for phrase_index, ends in _PHRASE_SCANNER.find(text.encode("ascii", "replace")).items():
            phrase = PHRASES[phrase_index]
            phrases += [(end - len(phrase), end, phrase) for end in ends if text.endswith(phrase, 0, end)]
        phrases.sort(key=lambda span: -len(span[2]))
        codes = [(*code.span(), code[0]) for code in _EXIT_CODE.finditer(text)] if phrases else []
        marker_spans = self._find_marker_replacements(text, markers)
        summary_spans = find_summary_replacements(text, self._placeholders, self._scrub)
        spans, claimed = [], bytearray(len(text))
        for start, end, replacement in [*marker_spans, *summary_spans, *phrases, *codes]:
            if claimed.find(1, start, end) < 0:
                claimed[start:end] = b"\1" * (end - start)
                spans.append((start, end, replacement))
        return sorted(spans)

    def _find_marker_replacements(self, text: str, markers: list[Marker]) -> Iterator[Replacement]:
        """Yield the literals of `markers` in `text` unchanged, and replacements for their `{n}` and `{long}` parts."""
        parts = sorted(part for marker in markers for part in marker.find_spans(text))
        offset = 0
        for placeholder_name, start, end in parts:
            if not placeholder_name and end > offset:
                start, offset = max(start, offset), end
                yield start, end, text[start:end]
            elif placeholder_name == "{n}":
                yield start, end, self._placeholders.make_digits(text[start:end])
            elif placeholder_name == "{long}":
                yield start, end, self._placeholders.make_text(text[start:end])


def _find_markers(text: str) -> list[Marker]:
    if not _PHRASE_SCANNER.find(text.encode("ascii", "replace")):
        return []
    return [marker for marker in MARKERS if len(text) >= marker.min_length and marker.matches(text)]


def _get_signature(text: str) -> tuple[list[Marker], int]:
    """Return what scrubbing must preserve: the markers that `text` matches, and its number of commit summaries."""
    return _find_markers(text), len(find_commit_subjects(text))
