"""Generate random operations. The first of any choices is the simplest."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from gemini_conformance.boundaries import values
from gemini_conformance.fuzz import operations as op
from gemini_conformance.fuzz import texts, tools

MAX_OPERATIONS = 24

# Few words, so that equal texts, and prefixes or concatenations of other texts, are common.
_WORDS = ("a", "b", "ab", "? a", "Exit Code: 3", "<tool_output_masked>", '{"$rewindTo":"a"}', "Please continue.")
_ENDINGS = ("", "", "", "", " ", "\n", "\r\nb", '"\\', "é😀", "\u2028b", "\u2029\x85b", "\ud83d", "\x00")
_BOUNDARY_TEXTS = [*texts_of_kind for texts_of_kind in values.TEXTS.values()]


class OperationGenerator:
    """Without `all_writers`, generates only what the pinned and the legacy writer record."""

    def __init__(self, random: Random, *, all_writers: bool) -> None:
        self._random, self._all_writers = random, all_writers
        self._repeat_odds = random.choice((2, 0, 8))
        """The odds that a text is just `a`. Some edge cases need equal texts, and others distinct ones."""

    def draw_sequence(self) -> tuple[op.Operation, ...]:
        """Draw the operations of one session. One session in four starts as a legacy document."""
        start: list[op.Operation] = []
        if self._draw_flag():
            replies = self._draw_tuple(lambda: self._draw_reply(is_legacy=True), 3)
            start = [op.LegacyStart(self._draw_prompt()), *replies, *self._draw_tuple(self._draw_crash, 1)]
        return (*start, *self._draw_tuple(self.draw_operation, MAX_OPERATIONS - len(start)))

    def draw_operation(self) -> op.Operation:
        markers = texts.list_fixed_text_markers(all_writers=self._all_writers)
        factories: list[Callable[[], op.Operation]] = [
            *[self._draw_prompt] * 3,
            *[self._draw_reply] * 8,
            *[lambda: op.FixedText(self._choose(*markers), self._draw_text())] * 2,
            lambda: op.Skill(self._draw_text()),
            lambda: op.Notice(self._choose("info", "warning", "error"), self._draw_text()),
            lambda: op.Title(self._draw_text()),
            lambda: op.FailedAttempt(self._choose("", self._draw_text()), self._draw_tokens()),
            lambda: op.Interruption(self._draw_tuple(self._draw_thought, 2)),
            self._draw_crash,
            op.Backup,
            *[lambda: op.RewindCommand(self._draw_index(), self._choose(True, False))] * 2,
            *[lambda: op.Resume(self._choose(False, True))] * 2,
            *[lambda: op.Masking(self._draw_index(), self._draw_patch_flag())] * 2,
            lambda: op.Compression(self._draw_index()),
            lambda: op.ChatResume(self._draw_index()),
            lambda: op.Rearrangement(self._draw_index(), self._draw_patch_flag()),
            lambda: op.Rearrangement(self._draw_index(), self._draw_patch_flag(), removes=True),
            lambda: op.Delegation(f"Do {self._draw_text()}", self._draw_tuple(self._draw_reply, 2), self._draw_flag()),
        ]
        return self._random.choice(factories)()

    def _draw_prompt(self) -> op.Prompt:
        addition = self._choose(*["none"] * 8, "file", "long-file", "hook-context", "agent-mention")
        text = self._draw_text()
        return op.Prompt(text, has_image=self._draw_flag(), addition=addition, has_unknown_field=self._draw_flag())

    def _draw_reply(self, *, is_legacy: bool = False) -> op.Reply:
        return op.Reply(
            text=self._choose("", self._draw_text()),
            thoughts=self._draw_tuple(self._draw_thought, 2),
            tokens=None if self._draw_flag() else self._draw_tokens(),
            tokens_are_late=self._draw_flag(),
            calls=self._draw_tuple(lambda: self._draw_call(can_truncate=not is_legacy), 3),
            tool_schedule=self._choose("batched", "batched", "sequential", "interrupted"),
            hint=self._choose(*[""] * 7, "a"),
        )

    def _draw_call(self, *, can_truncate: bool) -> op.CallSpec:
        is_truncated = can_truncate and self._draw_flag()
        markers = tools.list_truncation_markers(all_writers=self._all_writers)
        return op.CallSpec(
            argument=self._choose("a", "b", "a", "b", self._random.choice(values.IDENTIFIERS)),
            output=self._draw_text(),
            tool=self._choose("read_file", "run_shell_command", "run_shell_command", "write_file", "replace"),
            status=self._choose("success", "success", "error", "cancelled"),
            has_image=self._draw_flag(),
            reuses_id=self._draw_flag(),
            commits=self._draw_tuple(self._draw_commit, 2),
            truncation_marker=self._choose(*markers) if is_truncated else None,
            display_kind=self._choose("none", "output", "extra text", "cells"),
            has_description=self._draw_flag(),
            has_unknown_field=self._all_writers and self._draw_flag(),
        )

    def _draw_commit(self) -> op.CommitSpec:
        subject = self._choose("a", "Drop --amend", "Don't && git commit", "[main 1234abc] a")
        template, branch = self._choose(*tools.COMMIT_TEMPLATES), self._choose("main", "fix/a", None)
        return op.CommitSpec(subject, template, amends=self._draw_flag(), branch=branch)

    def _draw_thought(self) -> op.ThoughtSpec:
        subject, description = self._choose("Plan", "", "a"), self._draw_text().strip()
        return op.ThoughtSpec(subject, description, has_unknown_field=self._all_writers and self._draw_flag())

    def _draw_tokens(self) -> op.Tokens:
        if self._draw_flag():
            count = self._random.choice(values.TOKEN_COUNTS)
            return op.Tokens(count, count, count, count, 0)
        return op.Tokens(*(self._choose(*counts) for counts in ((100, 7, 900), (0, 30), (10, 0, 4), (0, 5), (0, 2))))

    def _draw_crash(self) -> op.Crash:
        return op.Crash(self._random.randint(0, 200))

    def _draw_text(self) -> str:
        is_repeat = self._random.randint(0, self._repeat_odds) > 0
        if is_repeat:
            return "a"
        if self._draw_flag():
            return self._random.choice(_BOUNDARY_TEXTS)
        return f"{self._choose(*_WORDS)}{self._choose(*_ENDINGS)}"

    def _draw_index(self) -> int:
        return self._random.randint(0, 3)

    def _draw_patch_flag(self) -> bool:
        return self._all_writers and self._random.choice((False, True))

    def _draw_flag(self) -> bool:
        """Return True with a probability of 1/4."""
        return self._random.choice((False, False, False, True))

    def _choose(self, *choices: Any) -> Any:
        return self._random.choice(choices)

    def _draw_tuple[T](self, draw: Callable[[], T], max_length: int) -> tuple[T, ...]:
        return tuple(draw() for _ in range(self._random.randint(0, max_length)))


def generate_operations(examples: int, seed: int, *, all_writers: bool) -> Iterator[tuple[op.Operation, ...]]:
    """Generate `examples` operation sequences, deterministically from `seed`. Duplicates are possible."""
    random = Random(seed)
    return (OperationGenerator(random, all_writers=all_writers).draw_sequence() for _ in range(examples))
