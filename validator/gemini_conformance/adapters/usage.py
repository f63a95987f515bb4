"""The adapters for ccusage and tokscale, which report only token totals."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from gemini_conformance.adapters.base import Tool
from gemini_conformance.adapters.transcript import Transcript
from gemini_conformance.suite.converters import STREAM
from gemini_conformance.suite.named_scopes import named_scope
from gemini_conformance.util.jsonio import JsonObject, decode


class Ccusage(Tool):
    package = program = "ccusage"
    install = "Install it with `npm install --global ccusage`."
    arguments = ("gemini", "session", "--json", "--offline")
    scope = named_scope(["usage-totals"])

    def read(self, raw: Path) -> Iterator[list[JsonObject]]:
        for row in decode((raw / STREAM).read_bytes())["sessions"]:
            uncached, cached, output = row["inputTokens"], row["cacheReadTokens"], row["outputTokens"]
            # By ccusage's manual, `totalTokens` includes reasoning tokens, and no other count does.
            reasoning = row["totalTokens"] - uncached - cached - output - row["cacheCreationTokens"]
            yield _build_totals_session(self.program, row["sessionId"], uncached, cached, output, reasoning)


class Tokscale(Tool):
    package = program = "tokscale"
    install = "Install it with `npm install --global tokscale`."
    arguments = ("models", "--json", "-c", "gemini", "--no-spinner", "--group-by", "session,model")
    # Unlike gemini-cli, it reads `$GEMINI_CLI_HOME/tmp`.
    environment: ClassVar = {"TOKSCALE_PRICING_CACHE_ONLY": "1", "GEMINI_CLI_HOME": "{input}/.gemini"}
    scope = named_scope(["usage-totals"])

    def read(self, raw: Path) -> Iterator[list[JsonObject]]:
        count_names = ("input", "cacheRead", "output", "reasoning")
        counts_by_session: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for row in decode((raw / STREAM).read_bytes())["entries"]:
            counts_by_session[row["sessionId"]].update({name: row[name] for name in count_names})
        for session_id, counts in sorted(counts_by_session.items()):
            yield _build_totals_session(self.program, session_id, *(counts[name] for name in count_names))


def _build_totals_session(
    producer: str, session_id: str, uncached: int, cached: int, output: int, reasoning: int
) -> list[JsonObject]:
    """Convert four disjoint counts to ASR, where input includes cached tokens and output includes reasoning tokens."""
    transcript = Transcript(producer, session_id)
    usage = {"inputTokens": uncached + cached, "outputTokens": output + reasoning}
    transcript.add("session_info", usage=usage | {"cacheReadTokens": cached, "reasoningTokens": reasoning})
    return transcript.records()
