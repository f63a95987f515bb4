"""Placeholders for a shell command that commits, and for git's summary of the commit."""

import re
import shlex
from collections.abc import Iterator

from gemini_conformance.native.commits import COMMIT_SUMMARY
from gemini_conformance.native.shell import get_program_name, parse_simple_commands
from gemini_conformance.scrubbing.allow_list import SHELL_WORDS
from gemini_conformance.scrubbing.placeholders import PlaceholderFactory, Replacement, Scrub

_NESTED_SHELL = re.compile(r"sh -[a-z]{0,3}c ")
SHORT_OPTIONS = re.compile(r"-[aenqsvimFCctSu]{1,4}")
_DETAIL = re.compile(r"(?m)^ (?:Author: |Committer: |Date: |(\d+) files? changed)")


def find_commit_subjects(text: str) -> list[str]:
    return [summary["subject"] for summary in COMMIT_SUMMARY.finditer(text)]


def find_summary_replacements(text: str, placeholders: PlaceholderFactory, scrub: Scrub) -> Iterator[Replacement]:
    for summary in COMMIT_SUMMARY.finditer(text):
        head = text[summary.start() + 1 : summary.start("id") - 1]
        branch = placeholders.make_word(summary["branch"]) if summary["branch"] else "detached HEAD"
        if note := head.removeprefix(summary["branch"] or "detached HEAD"):
            branch += " (root-commit)" if note == " (root-commit)" else f" ({placeholders.make_word(note)})"
        commit_id, subject = placeholders.make_hex(summary["id"]), scrub(summary["subject"])
        yield summary.start(), summary.end("subject"), f"[{branch} {commit_id}] {subject}"
        for detail in _DETAIL.finditer(text, summary.start("details"), summary.end()):
            replacement = detail[0].replace(detail[1], placeholders.make_digits(detail[1])) if detail[1] else detail[0]
            yield *detail.span(), replacement


def scrub_command(command: str, subjects: set[str], placeholders: PlaceholderFactory, scrub: Scrub) -> str:
    """Keep the git invocations of `command`, and replace other words with `x`. Commit messages match `subjects`."""

    def scrub_word(word: str) -> str:
        option, equals, _ = word.partition("=")
        if (subject := word.partition("\n")[0]) in subjects:
            return "'" + scrub(subject).replace("'", "'\\''") + "'"
        if get_program_name(word) in ("git", "$git"):
            return "git"
        if word.lower() in SHELL_WORDS or (option in SHELL_WORDS and option.startswith("--")):
            return option.lower() + ("=x" if equals else "")
        if word.startswith("--"):
            return "--amend" if len(word) > 3 and "--amend".startswith(word) else "--x"
        if short_options := SHORT_OPTIONS.match(word):
            return short_options[0] + ("x" if short_options.end() < len(word) else "")
        return "-x" if word.startswith("-") else "x"

    commands = [" ".join(map(scrub_word, words)) for words in parse_simple_commands(command)]
    if "git commit" in command and not any("git" in line and "commit" in line for line in commands):
        commands.append(f'{"grep" if "grep" in command else "echo"} "git commit"')
    commands += ["x()"] if "()" in command else []
    lines = [scrub(line) for line in command.split("\n") if line in subjects]
    here_document = "".join(f"\n{line}" for line in ["echo <<x", *lines, "x"]) if lines else ""
    script = " && ".join(commands)
    script = f"bash -c {shlex.quote(script)}" if _NESTED_SHELL.search(command) else script
    return f"{script} # {placeholders.make_word(command)}{here_document}"
