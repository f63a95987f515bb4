"""The operations of a simulated session.

Any sequence is valid, since indexes wrap around. Each default is the simplest value, which shrinking moves toward.
"""

from typing import Literal

from msgspec import Struct


class Tokens(Struct, frozen=True):
    uncached: int = 100
    cached: int = 0
    output: int = 10
    thoughts: int = 0
    tool: int = 0


class ThoughtSpec(Struct, frozen=True):
    subject: str = "Plan"
    description: str = "a"
    has_unknown_field: bool = False


class CommitSpec(Struct, frozen=True):
    subject: str = "a"
    template: str = "git commit {}"
    """The shell command, with `{}` for git's options."""
    amends: bool = False
    branch: str | None = "main"


class CallSpec(Struct, frozen=True):
    argument: str = "a"
    output: str = "alpha"
    tool: Literal["read_file", "run_shell_command", "write_file", "replace"] = "read_file"
    status: Literal["success", "error", "cancelled"] = "success"
    has_image: bool = False
    reuses_id: bool = False
    """Whether the call has the ID of an earlier message's call."""
    commits: tuple[CommitSpec, ...] = ()
    truncation_marker: str | None = None
    """The name of the marker that truncates the output. It overrides `tool`."""
    display_kind: Literal["none", "output", "extra text", "cells"] = "none"
    has_description: bool = False
    has_unknown_field: bool = False


class Operation(Struct, frozen=True):
    """One action of the user, the model or the CLI."""


class Prompt(Operation, frozen=True):
    text: str = "a"
    has_image: bool = False
    addition: Literal["none", "file", "long-file", "hook-context", "agent-mention"] = "none"
    """The content that the CLI appends to the prompt."""
    has_unknown_field: bool = False


class FixedText(Operation, frozen=True):
    """A CLI-generated message in the user's role."""

    marker: str = "editor-context"
    text: str = "a"


class Skill(Operation, frozen=True):
    """`/review TEXT`: the CLI calls a tool by itself, and then sends the text."""

    text: str = "a"


class Reply(Operation, frozen=True):
    """One model call, and the tool calls that it requests. A prompt is added first if none is pending."""

    text: str = ""
    thoughts: tuple[ThoughtSpec, ...] = ()
    tokens: Tokens | None = Tokens()
    tokens_are_late: bool = False
    calls: tuple[CallSpec, ...] = ()
    tool_schedule: Literal["batched", "sequential", "interrupted"] = "batched"
    hint: str = ""
    """The steering text that the user types while the tools run."""


class FailedAttempt(Operation, frozen=True):
    """A model call that is billed and recorded, and then retried."""

    text: str = "a"
    tokens: Tokens = Tokens()


class Interruption(Operation, frozen=True):
    """The user cancels a reply. Its thoughts stay queued for the next one."""

    thoughts: tuple[ThoughtSpec, ...] = ()


class Notice(Operation, frozen=True):
    type: Literal["info", "warning", "error"] = "info"
    text: str = "a"


class Title(Operation, frozen=True):
    text: str = "a"


class Delegation(Operation, frozen=True):
    task: str = "a"
    replies: tuple[Reply, ...] = ()
    runs_out_of_turns: bool = False


class RewindCommand(Operation, frozen=True):
    prompt: int = 0
    """The index of the target prompt, from the end."""
    with_snapshot: bool = True


class LegacyStart(Operation, frozen=True):
    """As the first operation, it starts the session under the legacy writer. Later it is a plain prompt.

    The first operation that only the pinned writer has resumes the session, and so migrates its document.
    """

    prompt: Prompt = Prompt()


class Backup(Operation, frozen=True):
    """The user copies the session's current file to another directory."""


class Resume(Operation, frozen=True):
    same_minute: bool = False


class Crash(Operation, frozen=True):
    """The process crashes while it writes a prompt or migrates a document. The next operation resumes first."""

    progress: int = 0
    """In bytes of the prompt, or lines of the migration."""


class Masking(Operation, frozen=True):
    unmasked_count: int = 0
    by_patch: bool = False


class Compression(Operation, frozen=True):
    prompts_kept: int = 0


class ChatResume(Operation, frozen=True):
    """`/chat resume`, of a checkpoint that was saved some prompts ago."""

    prompts_dropped: int = 0


class Rearrangement(Operation, frozen=True):
    """A prompt and its replies move to the end of the history or, with `removes`, leave it."""

    prompt: int = 0
    by_patch: bool = False
    removes: bool = False
