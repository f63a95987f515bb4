"""gemini-cli's built-in tools, and the edits that their results prove."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.native.layout import ABSOLUTE_PATH
from gemini_conformance.native.markers import MARKERS_BY_NAME
from gemini_conformance.util.jsonio import JsonObject

KINDS = {"replace": "edit", "write_file": "edit", "read_file": "read", "run_shell_command": "execute"}
_TOOL_NAMES = (
    "activate_skill ask_user cli_help codebase_investigator complete_task enter_plan_mode exit_plan_mode generalist "
    "get_internal_docs glob google_web_search grep_search invoke_agent list_background_processes list_directory "
    "list_mcp_resources read_background_output read_file read_many_files read_mcp_resource replace run_shell_command "
    "save_memory search_file_content tracker_add_dependency tracker_create_task tracker_get_task tracker_list_tasks "
    "tracker_update_task tracker_visualize update_topic web_fetch write_file write_todos"
)
TOOL_NAMES = frozenset(_TOOL_NAMES.split())


class Edit(Struct):
    path: str
    created: bool | None
    before: str | None
    after: str | None
    diff: str | None
    stats: Any


def extract_applied_edit(name: str | None, args: Any, display: JsonObject | None) -> Edit | None:
    """Return the edit that a successful call made. `display` takes precedence over `args`, which tools adjust."""
    display = display or {}
    if KINDS.get(name or "") != "edit":
        if not ("fileDiff" in display and "filePath" in display):
            return None
        args = None  # A hook's tail call made the edit, and is recorded under the name and the input of this call.
    args = args if isinstance(args, dict) else {}
    strings = {key: value for key, value in display.items() if isinstance(value, str)}
    path = strings.get("filePath") or args.get("file_path")
    if not isinstance(path, str) or not path:
        return None
    created = display.get("isNewFile")
    if not isinstance(created, bool):
        created = args.get("old_string") == "" if name == "replace" else None
        if strings.get("originalContent"):
            created = False
    # The tools record "" for a file that was absent or unreadable, so it proves nothing there.
    before = strings.get("originalContent") if created is False else None
    return Edit(path, created, before, strings.get("newContent"), strings.get("fileDiff"), display.get("diffStat"))


def drop_unproven_texts(name: str | None, edit: Edit) -> Edit:
    """Return `edit` without the texts whose line endings can differ from the file's (ASR-029).

    `replace` records both texts with LF. Both tools write CRLF if the file had CRLF, or if it is new on Windows.
    """
    before = edit.before or ""
    is_normalized = name != "write_file" and "\n" in before
    is_windows_path = not edit.path.startswith("/") and ABSOLUTE_PATH.match(edit.path) is not None
    may_write_crlf = is_normalized or "\r\n" in before or (is_windows_path and not before)
    if may_write_crlf and edit.after and edit.after.count("\n") > edit.after.count("\r\n"):
        edit = replace(edit, after=None)
    return replace(edit, before=None) if is_normalized else edit


def get_edit_status(name: str | None, status: str | None, display: Any, error: str | None) -> str | None:
    """Return the status of the edit of a call with the native `status`, or None if the tool did not run or failed.

    An AfterTool hook can replace the result with an error. That hides whether `replace` found its `old_string`.
    """
    if status == "success":
        return "applied"
    if status != "error" or not isinstance(display, str):
        return None
    if MARKERS_BY_NAME["result-blocked"].matches(display):
        return "applied" if name == "write_file" else "unknown"
    # If a BeforeTool hook stopped the agent, the error has the prefix too.
    return "unknown" if MARKERS_BY_NAME["agent-stopped"].matches(display) and display != error else None
