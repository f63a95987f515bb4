"""Scenarios with the default interactive shell, which runs a command in a pseudoterminal and records its screen."""

from gemini_conformance.capture.scenarios import common
from gemini_conformance.capture.scenarios.calls import request_tools, run_shell
from gemini_conformance.capture.script import MockReply, Scenario, Submit

_DELAY_EXIT = "trap 'sleep 1' EXIT; "
"""On a busy machine, the CLI can lose the output of a command that exits immediately."""
_LONG_SUBJECT = "fix(parser): return an empty list when the input has no fields, and describe that in the manual"
_WIDE_SUBJECT = "修正: 入力にフィールドがない場合は空のリストを返し、その動作をマニュアルに記載する (parser) ✅"


def _make_scenario(name: str, description: str, *commands: str, git: bool = False) -> Scenario:
    """Return a scenario in which one prompt leads to a call for each of `commands`."""
    calls = [run_shell(f"t{index}", _DELAY_EXIT + command) for index, command in enumerate(commands, 1)]
    return Scenario(
        f"terminal/{name}",
        f"Interactive, with the shell in a pseudoterminal: {description}.",
        settings={"tools.shell.enableInteractiveShell": True},
        git=git,
    ).add_interactive(Submit("run it", [*map(request_tools, calls), MockReply("COMMANDS-DONE")]), options=common.YOLO)


SCENARIOS = [
    _make_scenario(
        "colors",
        "output with palette and RGB colors, bold, underline and inverse",
        r"printf '\033[1;32mPASS\033[0m one\n\033[4;38;2;255;128;0mWARN\033[0m two\n\033[7;41mFAIL\033[0m three\n'",
    ),
    _make_scenario(
        "commit",
        "a commit whose subject wraps, then git log, which shows it again",
        f"git add a.txt && git commit -m '{_LONG_SUBJECT}'",
        "git log --oneline",
        git=True,
    ),
    _make_scenario(
        "commit-wide-characters",
        "a commit whose subject has double-width characters, and wraps",
        f"git add a.txt && git commit -m '{_WIDE_SUBJECT}'",
        git=True,
    ),
    _make_scenario(
        "failure",
        "a command that writes to both streams and exits 3, then a commit that fails",
        "echo checking; echo 'error: no such target' >&2; exit 3",
        "git commit -m 'Nothing is staged'",
        git=True,
    ),
    _make_scenario("no-output", "a command with no output, then one that prints blank lines", "true", "echo; echo"),
    _make_scenario(
        "progress",
        "a progress line that carriage returns and an erase sequence overwrite",
        r"printf 'fetching 10%%\rfetching 90%%\r\033[Kfetched\n'",
    ),
    _make_scenario("scrollback", "more lines of output than the terminal has rows", "seq 1 70"),
    _make_scenario(
        "wide-characters",
        "double-width characters, an emoji, a combining accent and a tab",
        "printf '%s\\t%s\\n' '日本語 한국어' '🎉 cafe\u0301'",
    ),
]
