"""Split, join and quote command lines, on POSIX and on Windows."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence

from gemini_conformance.util.errors import SetupError

WINDOWS = sys.platform == "win32"


def split_words(text: str) -> list[str]:
    """Split `text` like a POSIX shell, but keep backslashes on Windows. Raise ValueError for an unclosed quote."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if WINDOWS else "\\"
    return list(lexer)


def join_words(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if WINDOWS else shlex.join(words)


def to_arguments(command: Sequence[str]) -> list[str]:
    try:
        words = split_words(command) if isinstance(command, str) else [os.fspath(word) for word in command]
    except (TypeError, ValueError) as error:
        raise SetupError(f"The command is not a list of arguments: {error}.") from None
    if not words or not words[0]:
        raise SetupError("The command is empty.")
    return words


def find_program(name: str) -> str | None:
    """Look up `name` on PATH. Try PATHEXT first: on Windows, npm puts a shell script `tool` beside `tool.cmd`."""
    suffixes = os.environ.get("PATHEXT", ".EXE;.BAT;.CMD").split(";") if WINDOWS else []
    return next(filter(None, (shutil.which(name + suffix) for suffix in [*suffixes, ""])), None)


def to_popen_arguments(words: list[str]) -> list[str] | str:
    """Return the `args` for `subprocess.Popen`, which on Windows finds only `.exe` files and does not quote for cmd."""
    if not WINDOWS:
        return words
    program = os.path.normpath(find_program(words[0]) or words[0])
    if not program.lower().endswith((".cmd", ".bat")):
        return [program, *words[1:]]
    line = " ".join(map(_quote_for_cmd, [program, *words[1:]]))
    return f'"{os.environ.get("COMSPEC", "cmd.exe")}" /d /v:off /s /c "{line}"'


def _quote_for_cmd(word: str) -> str:
    if re.fullmatch(r"[\w@:./\\-]+", word):
        return word
    return '"' + re.sub(r'(\\+)("|$)', r"\1\1\2", word).replace('"', '""') + '"'
