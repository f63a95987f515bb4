"""The file changes and commits that a finished call made."""

from typing import Any

from gemini_conformance.model.entities import Effect, FileChange, VcsAction
from gemini_conformance.native.commits import find_commits
from gemini_conformance.native.layout import ABSOLUTE_PATH
from gemini_conformance.native.parts import join_text
from gemini_conformance.native.tools import Edit, drop_unproven_texts, extract_applied_edit, get_edit_status
from gemini_conformance.reference.call_state import CallState, ResultState
from gemini_conformance.reference.diagnostics import ConversionDiagnostics


def find_effects(call: CallState, result: ResultState, diagnostics: ConversionDiagnostics) -> list[Effect]:
    """Return the effects of `call`, without their keys, positions and call links."""
    if edit := _find_edit(call, result):
        change = FileChange(
            path=edit.path if ABSOLUTE_PATH.match(edit.path) else edit.path.replace("\\", "/"),
            operation="unknown" if edit.created is None else "add" if edit.created else "modify",
            status=_get_edit_status(call, result),
            text_before=edit.before,
            text_after=edit.after,
            patch=edit.diff,
            native={"diffStat": edit.stats} if edit.stats else None,  # It separates the user's lines from the model's.
        )
        return [change]
    response = result.value.response
    output = (join_text(response.parts) or response.error or "") if response else ""
    commits = find_commits(call.value.name, call.value.args, output, call.display)
    if commits.has_unproven_summary:
        diagnostics.losses.add("commits")
    return [
        VcsAction(
            action="amend" if commit.amended else "commit",
            status="completed",
            evidence="parsed_output",
            commit=commit.id if len(commit.id) == 40 else None,
            commit_prefix=None if len(commit.id) == 40 else commit.id,
            subject=commit.subject,
            branch=commit.branch,
        )
        for commit in commits.commits
    ]


def get_unmapped_display(call: CallState, result: ResultState) -> Any:
    """Return the part of `call.display` that is not in the call's input, result or file change, or None."""
    if isinstance(call.display, dict) and (edit := _find_edit(call, result)):
        mapped = {
            "filePath": edit.path,
            "fileName": edit.path.replace("\\", "/").rpartition("/")[2],
            "fileDiff": edit.diff,
            "originalContent": edit.before or "",
            "newContent": edit.after,
            "diffStat": edit.stats,
            "isNewFile": edit.created,
        }
        return {key: value for key, value in call.display.items() if value not in (None, mapped.get(key))} or None
    return None if call.display == call.value.args or result.contains_text(call.display) else call.display


def _find_edit(call: CallState, result: ResultState) -> Edit | None:
    display = call.display if isinstance(call.display, dict) else None
    edit = extract_applied_edit(call.value.name, call.value.args, display)
    return drop_unproven_texts(call.value.name, edit) if edit and _get_edit_status(call, result) else None


def _get_edit_status(call: CallState, result: ResultState) -> str | None:
    error = result.value.response.error if result.value.response else None
    return get_edit_status(call.value.name, result.value.status, call.display, error)
