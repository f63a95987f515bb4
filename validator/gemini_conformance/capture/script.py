"""The data types of a scenario: the user's input, and the mock model's replies."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.util.jsonio import JsonObject

ENTER, ESCAPE, UP, SHIFT_TAB = "\r", "\x1b", "\x1b[A", "\x1b[Z"
CLEAR_INPUT = "\x05\x15"
CONTINUATION_MARKER = "MORE-TO-COME"
"""After a reply with this text, the mock answers the CLI's next-speaker check with `model`."""


class ScenarioError(Exception):
    """The CLI did not behave as the scenario expects."""


class Call(Struct, frozen=True):
    id: str | None
    name: str
    args: JsonObject


class MockReply(Struct, frozen=True, omit_defaults=True):
    """One streamed response: its thoughts, its text, then its calls. `capture.json` stores these field names."""

    text: str = ""
    thoughts: Sequence[str] = ()
    """Each is `**Subject** Description`."""
    calls: Sequence[Call] = ()
    finish: str | None = "STOP"
    status: int = 200
    stalls: bool = False
    """Whether the stream stays open, without token usage, until the CLI cancels it."""
    usage_on: str = "last"
    """The chunks that have the token usage: `last`, `every` or `none`."""
    prompt_tokens: int | None = None
    spare: bool = False
    """Whether the reply is optional, because only some releases request it."""

    @property
    def fails(self) -> bool:
        return self.status != 200 or self.finish != "STOP" or not (self.text or self.thoughts or self.calls)


class Submit(Struct, frozen=True):
    """Type a prompt or a command, and press Enter."""

    text: str
    replies: Sequence[MockReply] = ()
    until: str | None = None
    """A regular expression to wait for on the screen. By default, the start of the last reply."""
    while_busy: bool = False


class Press(Struct, frozen=True):
    keys: str
    until: str
    replies: Sequence[MockReply] = ()


class Choose(Struct, frozen=True):
    """Press Up until the list entry that starts with `entry` is selected."""

    entry: str


class AwaitFile(Struct, frozen=True):
    """Wait until a file that matches `glob`, relative to the sandbox root, contains `pattern`."""

    glob: str
    pattern: str = ""


class Touch(Struct, frozen=True):
    """Create the file `path`, relative to the sandbox root."""

    path: str


Step = Submit | Press | Choose | AwaitFile | Touch


class Launch(Struct, frozen=True, kw_only=True):
    """One process of the CLI. Each starts in a later minute than the one before, unless `same_minute`."""

    options: Sequence[str] = ()
    model: str | None = "gemini-2.5-pro"
    same_minute: bool = False
    writer: str | None = None
    """The release to run instead of the one that is being captured."""


class Headless(Launch, frozen=True):
    prompt: str | None
    replies: Sequence[MockReply] = ()
    may_fail: bool = False


class Interactive(Launch, frozen=True):
    steps: Sequence[Step]
    quits: bool = True


class Acp(Launch, frozen=True):
    """One prompt from an editor, over the Agent Client Protocol."""

    prompt: str
    replies: Sequence[MockReply]
    loads_session: bool = False
    """Whether to continue the previous launch's session with `session/load`."""
    attachments: Sequence[JsonObject] = ()


class TruncateJournal(Struct, frozen=True):
    """Remove the last `byte_count` bytes of the only recording, as a crash would."""

    byte_count: int


class Scenario(Struct, frozen=True):
    name: str
    about: str
    actions: Sequence[Headless | Interactive | Acp | TruncateJournal] = ()
    files: Mapping[str, str | bytes] = {}
    """By path from the project, which also has `a.txt` and `b.txt`. `../home` is HOME, and `../bin` is on PATH."""
    settings: JsonObject = {}
    """By dotted name."""
    environment: Mapping[str, str] = {}
    git: bool = False
    export_all_files: bool = False
    """Whether the case gets all of the CLI's files for the project, and not only `chats/`."""

    def add_headless(self, prompt: str, *replies: MockReply, **fields: Any) -> Scenario:
        """Return a copy that ends with a headless launch."""
        return replace(self, actions=[*self.actions, Headless(prompt, replies, **fields)])

    def add_interactive(self, *steps: Step, **fields: Any) -> Scenario:
        """Return a copy that ends with an interactive launch."""
        return replace(self, actions=[*self.actions, Interactive(steps, **fields)])

    @property
    def estimated_cost(self) -> int:
        """A relative estimate of the duration, from the number of steps and retries."""
        steps = [step for action in self.actions for step in getattr(action, "steps", [action])]
        return len(steps) + 3 * sum(reply.fails for step in steps for reply in getattr(step, "replies", ()))


def paste_text(text: str) -> str:
    """Return the keys that paste `text` at once, so that the CLI does not autocomplete a partial command."""
    return f"\x1b[200~{text}\x1b[201~"
