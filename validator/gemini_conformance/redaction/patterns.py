"""A pattern for one form of secret, and the search for it near its keywords."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from msgspec import Struct

Match = re.Match[str]
SecretSpan = tuple[int, int, str]
"""The start and end of a secret, and its kind."""
SecretValues = dict[str, str]
"""The kind of each secret, by its value."""

_MAX_RESCAN_LENGTH = 256


@cache
def compile_regex(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` on first use. Most patterns are never needed."""
    return re.compile(pattern, re.ASCII)


class SecretPattern(Struct):
    """A regex whose last group is a secret of type `kind`, if `is_secret` accepts that group.

    A match starts at most `lookbehind` characters before the end of one of the `keywords`. These are Hyperscan
    expressions, and one that matches a text must also match its JSON encoding. Most are plain text, which compiles
    50 times faster.
    """

    kind: str
    keywords: Sequence[str]
    pattern: str
    is_secret: Callable[[str], object] = bool
    lookbehind: int = 32

    def find_spans(self, text: str, keyword_ends: list[int]) -> Iterator[SecretSpan]:
        """Yield the secrets in `text` near the offsets `keyword_ends`. Each position is tried at most once."""
        regex = compile_regex(rf"(?s:.{{0,{self.lookbehind}}}?)(?P<found>){self.pattern}")
        position = 0
        for keyword_end in keyword_ends:
            position = max(position, keyword_end - self.lookbehind)
            while position < keyword_end:
                if not (match := regex.match(text, position)):
                    position += self.lookbehind + 1
                    continue
                spans = list(self.extract_secrets(match))
                yield from spans
                # A rejected value, such as a quoted command line, can contain a secret.
                value_start = min(match.start(match.lastindex or 0), match.end())
                position = max(spans[-1][1] if spans else value_start, match.start("found") + 1)
                if match.lastgroup != "quoted" and match.end() - position > _MAX_RESCAN_LENGTH:
                    position = match.end()  # Avoid rescanning a long word for each name in it.

    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        group = match.lastindex or 0
        if self.is_secret(match[group]):
            yield *match.span(group), self.kind
