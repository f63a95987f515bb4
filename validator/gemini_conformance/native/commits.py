"""Find the commits that a shell call made, by matching git's summary lines with its `git commit` invocations."""

import re
from typing import Any, Final, NamedTuple

lazy from gemini_conformance.native.shell import get_program_name, parse_simple_commands

COMMIT_SUMMARY: Final = re.compile(
    r"\[(?P<starts_line>(?<![^\n]\[)|(?<=Output: \[)|(?<=Stdout: \[))?"
    # git translates "detached HEAD" and "(root-commit)". U+FF08 and U+FF09 are the full-width parentheses.
    r"(?:分离头指针|(?P<branch>[^\s\[\uff08]++)|[^\n(\[\]]{0,30}HEAD[^\n(\]]{0,30}?)"
    r"(?: ?[(\uff08][^)\uff09\n]{1,40}[)\uff09])? (?P<id>[0-9a-f]{7,40})\] "
    # A git hook's output can lack its last newline. Only the statistics identify a summary that follows it.
    r"(?(starts_line)|(?=[^\r\n]{1,500}+(?:\r?\n (?:Author|Committer|Date): [^\r\n]*+){0,3}\r?\n \d+ files? changed))"
    r"(?P<subject>[^\r\n]+)"
    r"(?P<details>(?:\r?\n (?:Author|Committer): [^\r\n]*)*(?P<date>\r?\n Date: )?(?:\r?\n \d+ files? changed)?)"
)
_MAX_SUBJECT_LENGTH: Final = 2000
_LOOP_WORDS: Final = {"for", "while", "until", "xargs", "parallel", "foreach", "-exec", "-execdir", "function"}
_OTHER_COMMITTING_SUBCOMMANDS: Final = frozenset({"cherry-pick", "revert", "rebase", "merge"})
"""Subcommands that can print the same summary."""
_GIT_OPTIONS_WITH_VALUE: Final = frozenset({"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"})
_COMMIT_OPTION_WITH_VALUE: Final = re.compile(
    r"-[^-mFCctSu]*[mFCct]|--(message|file|author|date|template|trailer|cleanup|fixup|squash|re(use|edit)-message)"
)
_DATE_OPTIONS: Final = ("--date", "--reuse-message", "--reedit-message")
_SHORT_FLAGS: Final = re.compile(r"-([^-mFCctSu]*)([Cc]?)")


class Commit(NamedTuple):
    branch: str | None
    id: str
    subject: str
    amended: bool


class CommitEvidence(NamedTuple):
    commits: list[Commit]
    has_unproven_summary: bool
    """Whether the output also has a summary that cannot be attributed to an invocation in the command."""


_NO_EVIDENCE: Final = CommitEvidence([], False)


class _GitInvocation(NamedTuple):
    """A git command that prints a summary when it succeeds."""

    action: str
    prints_date: bool
    """Whether it keeps or sets the author's date, which git then prints under the summary."""


def find_commits(name: str | None, args: Any, output: str, display: Any = None) -> CommitEvidence:
    """Return the commits in a call's `output`. Its status is ignored, since a command can commit and then fail.

    `display` can contain a commit that a truncated or masked `output` lacks, but a terminal wraps its lines.
    """
    if name not in ("run_shell_command", "read_background_output"):
        return _NO_EVIDENCE
    summaries_by_id = _find_summaries(display if isinstance(display, str) else "") | _find_summaries(output)
    if not (summaries := list(summaries_by_id.values())):
        return _NO_EVIDENCE
    command = args.get("command") if isinstance(args, dict) else None
    command = command if isinstance(command, str) else ""
    commands = parse_simple_commands(command)
    invocations = [invocation for words in commands if (invocation := _parse_git_invocation(words))]
    may_loop = "()" in command or any(word.lower() in _LOOP_WORDS for words in commands for word in words)
    messages = {word.partition("\n")[0] for words in commands for word in words} | set(command.split("\n"))
    subjects = {summary["id"]: _unwrap_subject(summary, messages) for summary in summaries}
    attributable = summaries
    if len(summaries) > len(invocations) and not may_loop:  # Something else printed some of them.
        attributable = [summary for summary in summaries if subjects[summary["id"]] in messages]
    commits = [
        Commit(summary["branch"], summary["id"], subjects[summary["id"]], action == "amend")
        for summary, action in zip(attributable, _infer_actions(attributable, invocations), strict=True)
        if action in ("commit", "amend")
    ]
    proven_ids = {commit.id for commit in commits}
    unproven = any(_is_git_summary(summary) for summary in summaries if summary["id"] not in proven_ids)
    return CommitEvidence(commits, unproven)


def contains_commit_summary(text: str) -> bool:
    """Return whether `text`, such as the report of a `!command`, contains git's summary of a commit."""
    return any(map(_is_git_summary, _find_summaries(text).values()))


def _find_summaries(output: str) -> dict[str, re.Match[str]]:
    """Return the first summary in `output` for each commit ID."""
    summaries_by_id: dict[str, re.Match[str]] = {}
    for summary in COMMIT_SUMMARY.finditer(output):
        summaries_by_id.setdefault(summary["id"], summary)
    return summaries_by_id


def _unwrap_subject(summary: re.Match[str], messages: set[str]) -> str:
    """Return the subject of `summary`, or the one of `messages` that a terminal displayed there.

    A terminal wraps long rows. gemini-cli records a space after each double-width character in the display, and one
    in the output where such a character did not fit in a row.
    """
    subject, start = summary["subject"], summary.start("subject")
    if subject in messages:
        return subject
    first_row = _remove_whitespace(subject)
    rows = first_row if summary["details"] else _remove_whitespace(summary.string[start : start + _MAX_SUBJECT_LENGTH])
    compact_messages = {text.strip(): _remove_whitespace(text) for text in sorted(messages)}
    displayed = [
        text for text, compact in compact_messages.items() if compact.startswith(first_row) and rows.startswith(compact)
    ]
    return max(displayed, key=len, default=subject)


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _is_git_summary(summary: re.Match[str]) -> bool:
    """Distinguish a commit summary from a log line such as `[worker 1234567] started`."""
    return bool(summary["details"]) or not summary["id"].isdigit()


def _infer_actions(summaries: list[re.Match[str]], invocations: list[_GitInvocation]) -> list[str | None]:
    """Return the action that printed each summary, inferred from order or from its date line. None if ambiguous."""
    date_flags = [bool(summary["date"]) for summary in summaries]
    is_one_to_one = len(invocations) == len(summaries)
    if is_one_to_one and all(git.prints_date or not flag for git, flag in zip(invocations, date_flags, strict=True)):
        return [git.action for git in invocations]
    all_actions = {git.action for git in invocations}
    actions = [{git.action for git in invocations if git.prints_date == flag} or all_actions for flag in (False, True)]
    return [min(actions[flag]) if len(actions[flag]) == 1 else None for flag in date_flags]


def _parse_git_invocation(words: list[str]) -> _GitInvocation | None:
    start = words.index("foreach") if "submodule" in words and "foreach" in words else 0
    git_indexes = (index for index in range(start, len(words)) if get_program_name(words[index]) in ("git", "$git"))
    index = next(git_indexes, len(words)) + 1
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in _GIT_OPTIONS_WITH_VALUE else 1
    if index >= len(words):
        return None
    if (action := words[index]) == "commit":
        return _parse_commit_arguments(words[index + 1 :])
    if action == "merge" and "--continue" not in words:  # It prints "Merge made by" or "Fast-forward" instead.
        return None
    return _GitInvocation(action, action != "merge") if action in _OTHER_COMMITTING_SUBCOMMANDS else None


def _parse_commit_arguments(arguments: list[str]) -> _GitInvocation | None:
    """Classify the `arguments` of `git commit`. Return None if they suppress the summary."""
    amends = sets_date = resets_author = is_option_value = False
    for word in arguments:
        if is_option_value:
            is_option_value = False
            continue
        if word == "--":
            break
        flags = _SHORT_FLAGS.match(word)
        if word in ("--quiet", "--dry-run", "--help") or (flags and "q" in flags[1]):
            return None
        if len(word) > 3 and "--amend".startswith(word):  # git accepts any unique prefix of an option.
            amends = True
        amends = amends and word != "--no-amend"
        resets_author = resets_author or word == "--reset-author"
        sets_date = sets_date or word.startswith(_DATE_OPTIONS) or bool(flags and flags[2])
        is_option_value = _COMMIT_OPTION_WITH_VALUE.fullmatch(word) is not None
    return _GitInvocation("amend" if amends else "commit", sets_date or (amends and not resets_author))
