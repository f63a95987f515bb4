"""Predicates for claims about a tool call, its result or its file change."""

import hashlib
import posixpath
import re
import shlex
from contextlib import suppress
from typing import Any

from gemini_conformance.judge.entity_values import get_visible_texts, resolve_path
from gemini_conformance.judge.fields.claim import Claim
from gemini_conformance.judge.fields.conversation import is_workspace_directory
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.value_match import is_equivalent
from gemini_conformance.model.entities import FileChange, ToolCall

_FILE_SEARCH_TOOLS = ("glob", "grep_search", "search_file_content")
_BACKGROUND_TOOLS = ("read_background_output", "list_background_processes")
OTHER_KINDS = {
    "search": (*_FILE_SEARCH_TOOLS, "list_directory", "list_mcp_resources", "google_web_search"),
    "read": (*_BACKGROUND_TOOLS, "read_many_files", "read_mcp_resource", "list_directory", "get_internal_docs"),
    "fetch": ("web_fetch", "google_web_search"),
    "think": ("save_memory", "write_todos", "update_topic", "get_internal_docs", "invoke_agent"),
    "switch_mode": ("enter_plan_mode", "exit_plan_mode"),
}
"""By kind, the tools that have no `kind` in the reference, but whose declaration in gemini-cli fits it."""
DIRECTORY_ARGUMENTS = ("dir_path", "directory")

_LABELS = "Output|Stdout|Stderr|Error|Exit Code|Signal|Background PIDs|Process Group PGID|Directory|Command"
_SECTION_BOUNDARY = re.compile(rf"(?:^|\n)({_LABELS}): |\n</untrusted_context>")
_UNLABELED_OUTPUT = re.compile(
    r"(?s)\A(?:<untrusted_context>\n)?+(?!Output: |Command: )(?:[^\n]* before it was cancelled:\n)?(.+?)"
    r"(?:\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): [^\n]*)*(?:\n</untrusted_context>|\Z)"
)
"""The output of a cancelled command, or any other that does not follow `Output:`."""
_MAX_TRAILING_SECTIONS = 8
_EXIT_CODE = re.compile(
    r"(?m)^Exit Code: (-?\d{1,10})(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*"
    r"(?:\n</untrusted_context>|\s*\Z)"
)
"""Matches only among the last sections, because the program's own output may have such a line too."""


def is_tool_kind(claim: Claim) -> bool:
    """A converter may give kinds to the tools that have none in the reference (ASR-024)."""
    is_generic = claim.value == "other" or claim.value.startswith("_")
    return claim.expected_value is None and (is_generic or claim.expected.name in OTHER_KINDS.get(claim.value, ()))


def is_own_call_key(claim: Claim) -> bool:
    call = claim.index.alignment.get_actual(claim.pair.core)
    return isinstance(call, ToolCall) and claim.value == call.key


def are_call_locations(claim: Claim) -> bool:
    locations = {(location["path"], location.get("line")) for location in claim.value}
    return len(locations) == len(claim.value) and all(_is_call_location(claim, *location) for location in locations)


def _is_call_location(claim: Claim, path: str, line: int | None) -> bool:
    """Whether the call's input names `path` and `line`, or its file change or its output names `path`."""
    for arguments in claim.inputs:
        path_values = [value for key, value in arguments.items() if re.search("path|file|dir|include", key)]
        input_paths = [resolve_path(claim.header, leaf) for leaf in iter_leaves(path_values) if isinstance(leaf, str)]
        if any(is_same_path(input_path, resolve_path(claim.header, path)) for input_path in input_paths):
            offset = arguments.get("offset")
            return line in (None, arguments.get("start_line", offset + 1 if isinstance(offset, int) else 1))
    changes = (value for value in claim.index.get_related_values(claim.call) if isinstance(value, FileChange))
    is_changed = any(claim.session.get_call(change) is claim.call and change.path == path for change in changes)
    return line is None and (is_changed or any(f"--- {path} ---" in text for text in get_visible_texts(claim.result)))


def is_same_path(recorded_path: str, path: str) -> bool:
    """A `recorded_path` that is still relative, for lack of a `cwd`, matches the end of `path`."""
    is_suffix = not posixpath.isabs(recorded_path) and path.endswith(f"/{recorded_path}")
    return is_suffix or is_equivalent(recorded_path, path)


def is_call_input(claim: Claim) -> bool:
    """A result may repeat its call's input, and consumers then trust the result's copy (ASR-076)."""
    return any(is_equivalent(call.input or {}, claim.value) for call in claim.session.get_values(claim.call))


def is_error_code(claim: Claim) -> bool:
    if claim.result.status == "completed" and not claim.result.error_message:
        return False
    native_texts = [str(leaf) for leaf in iter_leaves(claim.result.function_parts)]
    return are_leaves_in_texts(claim.value, get_visible_texts(claim.result) + native_texts)


def are_leaves_in_texts(value: Any, texts: list[str]) -> bool:
    """Whether each leaf of `value` occurs as a whole word in one of `texts`, ignoring case."""
    patterns = (rf"(?<![\w-]){re.escape(str(leaf))}(?![\w-])" for leaf in iter_leaves(value))
    return all(any(re.search(pattern, text, re.IGNORECASE) for text in texts) for pattern in patterns)


def is_shell_command(claim: Claim) -> bool:
    """Whether the value is the input's `command`: as a string, as its words, or as the last argument of a shell."""
    spellings = [claim.value] if isinstance(claim.value, str) else [" ".join(claim.value), *claim.value[-1:]]
    commands = [arguments.get("command") for arguments in claim.inputs]
    for command in commands if isinstance(claim.value, list) else ():
        with suppress(ValueError):  # `command` may have unbalanced quotes.
            if isinstance(command, str) and shlex.split(command) == claim.value:
                return True
    return any(is_equivalent(command, spelling) for command in commands for spelling in spellings)


def is_working_directory(claim: Claim) -> bool:
    if claim.call.kind != "execute":
        return False
    directories = [arguments[key] for arguments in claim.inputs for key in DIRECTORY_ARGUMENTS if arguments.get(key)]
    if not directories:
        return is_workspace_directory(claim)
    return any(is_same_path(resolve_path(claim.header, str(directory)), claim.value) for directory in directories)


def is_exit_code(claim: Claim) -> bool:
    match = _EXIT_CODE.search(claim.result.text)
    return claim.call.kind == "execute" and match is not None and match[1] == str(claim.value)


def is_signal(claim: Claim) -> bool:
    return claim.value != "(none)" and claim.value in _find_sections(claim.result.text, "Signal")


def is_standard_output(claim: Claim) -> bool:
    sections = _find_sections(claim.result.text, "Output", "Stdout", may_contain_labels=True)
    texts = get_visible_texts(claim.result)
    unlabeled_texts = [*_UNLABELED_OUTPUT.findall(text) for text in texts]
    is_text = any(is_equivalent(text.strip(), claim.value.strip()) for text in (*texts, *unlabeled_texts))
    return claim.call.kind == "execute" and (is_text or any(_is_section_text(text, claim.value) for text in sections))


def is_standard_error(claim: Claim) -> bool:
    return any(_is_section_text(text, claim.value) for text in _find_sections(claim.result.text, "Stderr", "Error"))


def _is_section_text(section: str, text: str) -> bool:
    return not text if section in ("(empty)", "(none)") else is_equivalent(section.strip(), text.strip())


def _find_sections(output: str, *labels: str, may_contain_labels: bool = False) -> list[str]:
    """Return the text after the first and the last of `labels` in a shell call's `output`, up to the next label.

    If `may_contain_labels` is true, each of the last labels is also tried as the end.
    """
    boundaries = list(_SECTION_BOUNDARY.finditer(output))
    offsets = [*(boundary.start() for boundary in boundaries), len(output)]
    indexes = [index for index, boundary in enumerate(boundaries) if boundary[1] in labels]
    sections = []
    for index in {*indexes[:1], *indexes[-1:]}:
        later_offsets = offsets[index + 1 :]
        ends = {later_offsets[0], *(later_offsets[-_MAX_TRAILING_SECTIONS:] if may_contain_labels else ())}
        sections += [output[boundaries[index].end() : end] for end in ends]
    return sections


def is_changed_path(claim: Claim) -> bool:
    is_input_path = any(claim.value == arguments.get("file_path") for arguments in claim.inputs)
    return is_input_path or resolve_path(claim.header, claim.value) == resolve_path(claim.header, claim.expected.path)


def is_change_operation(claim: Claim) -> bool:
    """If the display does not state the operation, the output may. An unapplied edit could have been either."""
    if claim.expected_value is not None or claim.value not in ("add", "modify"):
        return False
    words = ("created", "Created") if claim.value == "add" else ("overwrote", "modified")
    return claim.expected.status != "applied" or any(word in claim.result.text for word in words)


def is_recorded_text(claim: Claim) -> bool:
    texts = _list_possible_texts(claim, claim.field.rpartition("_")[2])
    return claim.expected_value is None and any(is_equivalent(text, claim.value) for text in texts)


def _list_possible_texts(claim: Claim, side: str) -> list[str]:
    """Return what the file may have contained on `side`, "before" or "after". A display has normalized line ends."""
    if (text := getattr(claim.expected, f"text_{side}")) is not None:
        return [text]
    display = claim.result.display if isinstance(claim.result.display, dict) else {}
    texts = [display.get("originalContent" if side == "before" else "newContent")]
    if side == "after":
        texts += [arguments.get("content") for arguments in claim.inputs]
    elif claim.expected.operation == "add":
        texts.append("")
    return [*(text, re.sub(r"\r?\n", "\r\n", text)) for text in texts if isinstance(text, str)]


def are_requested_edits(claim: Claim) -> bool:
    edits = [[edit["oldText"], edit["newText"]] for edit in claim.value]
    requests = ([[arguments.get("old_string"), arguments.get("new_string")]] for arguments in claim.inputs)
    return any(is_equivalent(request, edits) for request in requests)


def is_text_hash(claim: Claim) -> bool:
    """Whether the candidate's hash and hash type, before or after the change, fit the recorded text."""
    side, claims = claim.field.rpartition("_")[2], getattr(claim.pair.actual, "claims", {})
    hash_type = claims.get(f"hash_type_{side}", "git-blob-sha1")
    hashes = (_compute_hash(text, hash_type) for text in _list_possible_texts(claim, side))
    return any(digest and digest == claims.get(f"hash_{side}") for digest in hashes)


def _compute_hash(text: str, hash_type: str) -> str | None:
    data = text.encode(errors="replace")
    blob = b"blob %d\0%s" % (len(data), data)
    hash_inputs = {"git-blob-sha1": ("sha1", blob), "git-blob-sha256": ("sha256", blob), "sha256": ("sha256", data)}
    return hashlib.new(*hash_inputs[hash_type]).hexdigest() if hash_type in hash_inputs else None
