"""Parse a shell script into the commands that it runs, in linear time."""

import re
from typing import Final

_QUOTED: Final = r""""(?:\\.|[^"\\])*+"?|'[^']*+'?"""
_TOKEN: Final = re.compile(rf"#[^\n]*|[;&|()`{{}}\n]|(?:{_QUOTED}|\\.|[<>]&|[^\s;&|()`\"'\\])++", re.DOTALL)
_QUOTED_OR_ESCAPED: Final = re.compile(rf"{_QUOTED}|\\[\s\"']", re.DOTALL)
_ESCAPE: Final = re.compile(r'\\(["\\$`])')
_HERE_DOCUMENT: Final = re.compile(r"""(?<!<)<<-?[ \t]*["'\\]?(\w+)""")
_SEPARATORS: Final = frozenset(";&|()`{}\n")
_MAX_DEPTH: Final = 6

_INTERPRETERS: Final = frozenset(
    {"sh", "bash", "zsh", "dash", "ksh", "fish", "cmd", "powershell", "pwsh", "nix-shell", "wsl"}
    | {"eval", "iex", "ssh", "su", "runuser", "script", "flock", "watch", "parallel", "foreach"}
)
"""Words after which an argument is itself a command."""
_NON_EXECUTING_PROGRAMS: Final = frozenset(
    {"echo", "printf", "write-host", "grep", "egrep", "rg", "ag", "ack", "man", "tldr", "which", "type", "alias", ":"}
)
"""Programs that never execute their arguments."""
_KEYWORDS: Final = frozenset({"if", "then", "elif", "else", "while", "until", "do", "!", "time", "sudo", "env"})


def get_program_name(word: str) -> str:
    """Return `git` for a `word` such as `/usr/bin/git` or `C:\\Git\\Git.exe`."""
    return word.rpartition("/")[2].rpartition("\\")[2].lower().removesuffix(".exe")


def parse_simple_commands(script: str, depth: int = 0) -> list[list[str]]:
    """Return the words of each command in `script`, including those in `sh -c` and `$(…)`, but not `echo` and such."""
    commands: list[list[str]] = []
    words: list[str] = []
    is_interpreter_argument = is_non_executing = False
    is_program = True
    for token in [*_TOKEN.findall(_strip_here_documents(script.replace("\\\n", ""))), ";"]:
        if token in _SEPARATORS:
            if words:
                commands.append(words)
            words, is_interpreter_argument, is_non_executing, is_program = [], False, False, True
        elif not token.startswith("#"):
            word = _QUOTED_OR_ESCAPED.sub(_unquote, token)
            if depth < _MAX_DEPTH and is_interpreter_argument and " " in word:
                commands += parse_simple_commands(word, depth + 1)
            elif depth < _MAX_DEPTH and "$(" in token and '"' in token.partition("$(")[0]:
                commands += parse_simple_commands(word.partition("$(")[2], depth + 1)
            name = get_program_name(word)
            is_non_executing = is_non_executing or (is_program and name in _NON_EXECUTING_PROGRAMS)
            is_program = is_program and (name in _KEYWORDS or "=" in word)
            is_interpreter = name in _INTERPRETERS and not is_non_executing
            is_interpreter_argument = is_interpreter or (is_interpreter_argument and name != "git")
            if not is_non_executing:
                words.append(word)
    return commands


def _unquote(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "\\":
        return text[1]
    inner = text[1:].removesuffix(text[0])
    return inner if text[0] == "'" else _ESCAPE.sub(r"\1", inner)


def _strip_here_documents(script: str) -> str:
    """Remove the here-documents of `script` that are data, such as commit messages. Keep those that a shell reads."""
    lines = script.split("\n")
    last_index_by_line = {line.strip(): index for index, line in enumerate(lines)}
    kept_lines: list[str] = []
    delimiter: str | None = None
    for index, line in enumerate(lines):
        if delimiter is not None:
            delimiter = None if line.strip() == delimiter else delimiter
            continue
        kept_lines.append(line)
        opening = _HERE_DOCUMENT.search(line)
        if opening and last_index_by_line.get(opening[1], -1) > index:
            consumer = re.split(r"[;&|(]", line[: opening.start()])[-1]
            delimiter = opening[1] if _INTERPRETERS.isdisjoint(map(get_program_name, consumer.split())) else None
    return "\n".join(kept_lines)
