"""Predicates for claims about a git or GitHub action."""

import posixpath
import re
from itertools import pairwise

from msgspec.structs import replace

from gemini_conformance.judge.entity_values import get_visible_texts, resolve_path
from gemini_conformance.judge.fields.claim import Claim
from gemini_conformance.judge.fields.conversation import is_workspace_directory
from gemini_conformance.judge.fields.tools import DIRECTORY_ARGUMENTS, are_leaves_in_texts, is_same_path
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.native.shell import parse_simple_commands

_PULL_REQUEST_STATES = {"pr_open": "open", "pr_merge": "merged"}
_MESSAGE_OPTION = re.compile(r"-[a-z]*[mt]|--(message|title|subject)")


def is_amend_as_commit(claim: Claim) -> bool:
    return (claim.expected_value, claim.value) == ("amend", "commit")


def is_named_in_output(claim: Claim) -> bool:
    """For a name such as the default branch of `git push`. A name in the command is the expected value already."""
    is_other_field = claim.value in (claim.expected.claims.get("remote"), claim.expected.branch)
    pattern = re.compile(rf"(?:^|[\s'\"\[/]){re.escape(claim.value)}(?![\w-])")
    return _is_unconstrained(claim) and not is_other_field and any(map(pattern.search, get_visible_texts(claim.result)))


def is_subject(claim: Claim) -> bool:
    """Whether the value follows a commit ID in the output, or starts a message option of the command.

    A known subject may differ only by spaces that the recording has: a terminal pads double-width characters.
    """
    if not isinstance(claim.value, str):
        return False
    pattern = re.compile(rf"(?m)\b[0-9a-f]{{7,40}}(?:\]|\.\.\.)? {re.escape(claim.value)}\r?$")
    is_printed = any(map(pattern.search, get_visible_texts(claim.result)))
    if not _is_stated_in_call(claim):
        return is_printed and claim.value.replace(" ", "") == (claim.expected_value or "").replace(" ", "")
    commands = [*parse_simple_commands(command_line) for command_line in _get_command_lines(claim)]
    messages = (text for words in commands for option, text in pairwise(words) if _MESSAGE_OPTION.fullmatch(option))
    return is_printed or any(message.startswith(claim.value) for message in messages)


def is_pull_request(claim: Claim) -> bool:
    action: str = claim.expected.action
    implied_state = ("state", _PULL_REQUEST_STATES.get(action))
    stated_fields = dict(item for item in claim.value.items() if item != implied_state)
    return action.startswith("pr_") and _is_stated_in_call(replace(claim, value=stated_fields))


def are_printed_commits(claim: Claim) -> bool:
    return bool(claim.value) and claim.index.printed_commits.issuperset(iter_leaves(claim.value))


def are_earlier_commits(claim: Claim) -> bool:
    """Whether a tool printed the commit IDs, and none is the entity's own commit or a later one."""
    own_id = getattr(claim.expected, "commit_id", None)
    if own_id is None:
        return are_printed_commits(claim)
    if _is_root_commit(claim):
        return bool(claim.value == [])
    return are_printed_commits(claim) and not any(
        commit.startswith(own_id) or claim.index.commit_orders.get(commit[:7], 0) > claim.pair.core.order
        for commit in iter_leaves(claim.value)
    )


def is_full_commit_id(claim: Claim) -> bool:
    own_id = claim.expected.commit_id
    return are_printed_commits(claim) and claim.value.startswith(own_id) if own_id else _is_resulting_commit(claim)


def is_commit_prefix(claim: Claim) -> bool:
    return (claim.expected.commit or "").startswith(claim.value) or _is_resulting_commit(claim)


def is_parent_count(claim: Claim) -> bool:
    """git prints no parents. It marks a root commit, and prints statistics for no merge commit and no empty one."""
    if not (commit_id := claim.expected.commit_id):
        return bool(claim.expected.action == "merge" and claim.value > 1 and "Merge made by" in claim.result.text)
    if _is_root_commit(claim):
        return bool(claim.value == 0)
    has_statistics = re.search(rf"{re.escape(commit_id)}\] .*(?:\n [A-Z].*)*\n \d+ ", claim.result.text)
    return bool(claim.value == 1 or (claim.value > 1 and not has_statistics))


def is_repository(claim: Claim) -> bool:
    """Whether the value is the directory that git ran in, or an ancestor of it."""
    directories = []
    for arguments in claim.inputs:
        start = next((str(arguments[key]) for key in DIRECTORY_ARGUMENTS if arguments.get(key)), "")
        commands = parse_simple_commands(str(arguments.get("command")))
        targets = [target for words in commands for word, target in pairwise(words) if word in ("cd", "pushd", "-C")]
        directories += [posixpath.join(start, target) for target in targets] or ([start] if start else [])
    if not directories:
        return is_workspace_directory(claim)
    paths = (resolve_path(claim.header, directory) for directory in directories)
    return any(is_same_path(path, claim.value) or path.startswith(f"{claim.value}/") for path in paths)


def _get_command_lines(claim: Claim) -> list[str]:
    return [str(arguments.get("command")) for arguments in claim.inputs]


def _is_unconstrained(claim: Claim) -> bool:
    """Whether the reference does not write the action, or does not read this field of it."""
    return claim.expected_value is None and not claim.pair.is_scored


def _is_stated_in_call(claim: Claim) -> bool:
    texts = [*get_visible_texts(claim.result), *_get_command_lines(claim)]
    return _is_unconstrained(claim) and are_leaves_in_texts(claim.value, texts)


def _is_resulting_commit(claim: Claim) -> bool:
    creates_commit = claim.expected.action in ("cherry_pick", "revert")  # Then the command names another commit.
    is_operand = are_leaves_in_texts(claim.value, _get_command_lines(claim))
    return _is_stated_in_call(claim) and not (creates_commit and is_operand)


def _is_root_commit(claim: Claim) -> bool:
    """git translates the marker `(root-commit)`, and some locales have full-width parentheses."""
    marker = r"(?: \([^()\n]+\) |\uff08[^\uff09\n]+\uff09 ?)"
    return bool(re.search(rf"{marker}{re.escape(claim.expected.commit_id)}\]", claim.result.text))
