"""Find the texts that extend or concatenate other texts, so that their placeholders can do the same."""

from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from itertools import accumulate, pairwise

# White space, the Markdown around a thought's subject or before a heading, and the slash of a command.
_MARGIN = "*#/\ufeff" + "".join(char for char in map(chr, range(0x3001)) if char.isspace())
_MIN_MID_WORD_LENGTH = 12
_MAX_PIECES = 1000


def split_margins(text: str) -> tuple[str, str, str]:
    """Split `text` into its leading margin, its core, and its trailing margin."""
    rest = text.lstrip(_MARGIN)
    core = rest.rstrip(_MARGIN)
    return text[: len(text) - len(rest)], core, rest[len(core) :]


def find_common_pieces(splits: Iterable[list[str]]) -> Iterator[str]:
    """For a text that `splits` divides in several ways, yield the pieces between all of those boundaries."""
    boundaries: dict[str, set[int]] = {}
    for parts in splits:
        boundaries.setdefault("".join(parts), {0}).update(accumulate(map(len, parts)))
    for text, offsets in boundaries.items():
        yield from (text[start:end] for start, end in pairwise(sorted(offsets)))


class PrefixIndex:
    def __init__(self, cores: Iterable[str], *, within_words: bool) -> None:
        """Unless `within_words`, a short prefix that ends inside a word is treated as a coincidence."""
        self._within_words = within_words
        self._sorted = sorted(set(cores) - {""})
        self._parents: dict[str, str] = {}
        """The longest proper prefix of each core that is itself a core."""
        chain: list[str] = []
        for core in self._sorted:
            while chain and not core.startswith(chain[-1]):
                chain.pop()
            self._parents[core] = chain[-1] if chain else ""
            chain.append(core)

    def split_core(self, core: str) -> list[str]:
        """Split `core` into known texts, or a known prefix and a remainder, alternating with their margins."""
        if not (first := self._skip_accidental_prefixes(self._parents.get(core, ""), core)):
            return [core]
        pieces, rest = [first], core[len(first) :]
        while rest:
            pieces.append(rest[: len(rest) - len(rest.lstrip(_MARGIN))])
            rest = rest[len(pieces[-1]) :]
            if len(pieces) > _MAX_PIECES or not (known := self._find_longest_prefix(rest)):
                # Splitting the remainder further would reveal its words.
                return [first, pieces[1], core[len(first) + len(pieces[1]) :]]
            pieces.append(known)
            rest = rest[len(known) :]
        return pieces

    def get_unscrubbed_prefixes(self, core: str, scrubbed: Container[str]) -> list[str]:
        """Return the prefixes of `core` that are longer than any in `scrubbed`, shortest first."""
        prefixes = []
        while (core := self._parents.get(core, "")) and core not in scrubbed:
            prefixes.append(core)
        return prefixes[::-1]

    def _find_longest_prefix(self, text: str) -> str:
        index = bisect_right(self._sorted, text)
        known = self._sorted[index - 1] if index else ""
        while not text.startswith(known):
            known = self._parents[known]
        return self._skip_accidental_prefixes(known, text)

    def _skip_accidental_prefixes(self, prefix: str, text: str) -> str:
        """Shorten `prefix` until it is long or ends a word of `text`, so that one-letter texts reveal no others."""
        min_length = 0 if self._within_words else min(_MIN_MID_WORD_LENGTH, len(text))
        while 0 < len(prefix) < min_length and text[len(prefix) - 1 : len(prefix) + 1].isalnum():
            prefix = self._parents[prefix]
        return prefix
