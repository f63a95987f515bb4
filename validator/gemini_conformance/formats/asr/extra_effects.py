"""Pair a candidate's file changes and git actions that the reference does not write with the calls that show them."""

import re
from collections import Counter, defaultdict
from typing import Any

from gemini_conformance.judge.align.builder import AlignmentBuilder
from gemini_conformance.judge.pairs import create_placeholder
from gemini_conformance.model.entities import Effect, FileChange, ToolCall, ToolResult, VcsAction
from gemini_conformance.native.shell import get_program_name, parse_simple_commands
from gemini_conformance.native.tools import extract_applied_edit

ACTION_PATTERNS = {
    "commit": r"git commit",
    "amend": r"git commit.* --amend",
    "merge": r"git (merge|pull)",
    "rebase": r"git (rebase|pull.* --rebase)",
    "cherry_pick": r"git cherry-pick",
    "revert": r"git revert",
    "reset": r"git reset",
    "checkout": r"git (checkout|switch)",
    "branch_create": r"git (branch [^-]\S*|(checkout|switch|worktree).* (-[bBcC]|--create))",
    "push": r"git push(?!.* -n(?!\S))",
    "pr_open": r"gh pr create",
    "pr_merge": r"gh pr merge",
    "pr_link": r"gh pr",
}
"""For each action, the start of a command that runs it, without git's global options."""
_NO_OP_OPTIONS = frozenset({"--help", "-h", "--dry-run", "--abort"})
_GLOBAL_OPTIONS = re.compile(r"^(git|gh)(?: (?:-[CcR]|--repo) \S+| --\S+)+")
_SHELL_FAILURE = re.compile(r"(?m)^(Exit Code: -?[1-9]|Signal: [^(]|(Output: )?Command was (automatically )?cancelled)")
_GIT_FAILURE = re.compile(r"(?m)^(?:Output: )?(?:fatal: |error: failed| ! \[(?:remote )?rejected)")
_FAILED_STATUSES = ("failed", "cancelled")


def pair_extra_effects(builder: AlignmentBuilder) -> None:
    expected = builder.expected
    effects = [*expected.get_all(FileChange), *expected.get_all(VcsAction)]
    effect_counts = Counter((expected.get_call(effect), _get_effect_kind(effect)) for effect in effects)
    used_branches: defaultdict[tuple[ToolCall, str], list[str | None]] = defaultdict(list)
    for actual in (*builder.get_unpaired(FileChange), *builder.get_unpaired(VcsAction)):
        if (call := builder.get_linked_call(actual)) is None:
            continue
        result, key = expected.get_result(call), (call, _get_effect_kind(actual))
        if isinstance(actual, VcsAction):
            attributes = _derive_action(call, result or ToolResult(), actual, used_branches[key], effect_counts[key])
        else:
            attributes = None if effect_counts[key] else _derive_unapplied_change(call, result or ToolResult(), actual)
        if attributes:
            effect_counts[key] += 1
            placeholder = create_placeholder(type(actual), result or call, call_key=call.key, **attributes)
            builder.add_unscored(placeholder, actual)


def _get_effect_kind(effect: Effect) -> str:
    action = effect.action if isinstance(effect, VcsAction) else "file_change"
    return "commit" if action == "amend" else action


def _derive_unapplied_change(call: ToolCall, result: ToolResult, actual: Effect) -> dict[str, Any] | None:
    """Return the attributes of the edit that `call` requested, or None if `actual` cannot be that edit."""
    edit = extract_applied_edit(call.name, call.input, result.display if isinstance(result.display, dict) else None)
    has_failed = actual.status == "failed" and result.status in _FAILED_STATUSES
    if not edit or not (has_failed or actual.status in ("proposed", "unknown")):
        return None
    texts = {"text_before": edit.before, "text_after": edit.after, "patch": edit.diff}
    return {"path": edit.path, "status": actual.status, **texts}


def _derive_action(
    call: ToolCall, result: ToolResult, actual: VcsAction, used_branches: list[str | None], paired_count: int
) -> dict[str, Any] | None:
    """Return the attributes of the action `actual`, if `call` runs it more than `paired_count` times with its status.

    `used_branches` has the branches of the call's earlier records of this action, and gains that of `actual`.
    """
    command_line = call.input.get("command") if isinstance(call.input, dict) else None
    if call.kind != "execute" or not isinstance(command_line, str):
        return None
    commands = [_normalize_git_command(words) for words in parse_simple_commands(command_line)]
    # ASR's list of actions is open.
    pattern = ACTION_PATTERNS.get(actual.action) or f"git {re.escape(actual.action.replace('_', '-'))}"
    runs = [run for run in commands if re.match(rf"{pattern}(?!\S)", run) and _NO_OP_OPTIONS.isdisjoint(run.split())]
    if len(runs) <= paired_count or not _is_status_supported(actual, result, is_last_command=commands[-1] in runs):
        return None

    operands = [[word for word in run.split()[2:] if not word.startswith("-")] for run in runs]
    has_remote = bool(re.match("git (push|pull)", runs[0]))
    remotes = [words[0] for words in operands if words and has_remote]
    branches_by_run = [{*word.split(":") for word in words[has_remote:]} for words in operands]
    is_branch_named = any(actual.branch in branches for branches in branches_by_run)
    possible_run_count = sum(not branches or actual.branch in branches for branches in branches_by_run)
    if is_branch_named and used_branches.count(actual.branch) >= possible_run_count:
        return None
    used_branches.append(actual.branch)
    remote = actual.claims.get("remote")
    claims = {"remote": remote} if remote in remotes else {}
    operand_attributes = {"branch": actual.branch if is_branch_named else None, "claims": claims}
    return {"action": actual.action, "status": actual.status, "evidence": "parsed_output", **operand_attributes}


def _is_status_supported(actual: VcsAction, result: ToolResult, *, is_last_command: bool) -> bool:
    is_commit = _get_effect_kind(actual) == "commit"  # The reference writes every commit that was made.
    if is_commit and actual.commit_id:
        return False
    has_shell_failed = result.status in _FAILED_STATUSES or bool(_SHELL_FAILURE.search(result.text))
    has_git_failed = bool(_GIT_FAILURE.search(result.text))
    if actual.status == "completed":
        # Of several commands, an early one can succeed before a later one fails.
        has_failed = has_git_failed or (has_shell_failed and is_last_command)
        return not is_commit and result.status == "completed" and not has_failed
    return actual.status == "unknown" or (actual.status == "failed" and (has_shell_failed or has_git_failed))


def _normalize_git_command(words: list[str]) -> str:
    """Return a `git` or `gh` command without wrappers such as `env` and without global options, or else ""."""
    start = next((index for index, word in enumerate(words) if get_program_name(word) in ("git", "gh")), None)
    if start is None:
        return ""
    arguments = ("_".join(word.split()) for word in words[start + 1 :])  # A quoted message stays one word.
    return _GLOBAL_OPTIONS.sub(r"\1", " ".join([get_program_name(words[start]), *arguments]))
