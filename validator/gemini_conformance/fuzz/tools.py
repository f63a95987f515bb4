"""Simulate gemini-cli's tools. Each returns its `toolCalls` entry, and adds its effects to the session's facts."""

import shlex
from datetime import datetime
from functools import cache

from msgspec.structs import replace

from gemini_conformance.fuzz import operations as op
from gemini_conformance.fuzz.ground_truth import SessionFacts
from gemini_conformance.fuzz.recorder import PROJECT_ROOT, InMemoryProject
from gemini_conformance.fuzz.texts import IMAGE, is_marker_written
from gemini_conformance.native.markers import MARKERS, MARKERS_BY_NAME, MarkerKind
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.jsonio import JsonObject

COMMIT_TEMPLATES = (
    "git commit {}",
    "git add -A && git commit -a {}",
    "env HUSKY=0 /usr/bin/git -C . -c user.name=a commit {}",
    "(cd . ; git commit {} 2>&1 | cat)",
    "bash -c",
)
"""A template without `{}` takes the whole git command as its next argument."""

_ASR_STATUSES = {"success": "completed", "error": "failed", "cancelled": "cancelled"}
_SHELL = "run_shell_command"
_HISTORY_REWRITING_SOURCES = ("core/context/", "core/agents/")
"""The gemini-cli source directories that truncate an output only later, in the history."""


@cache
def list_truncation_markers(*, all_writers: bool) -> list[str]:
    """Return the names of the markers that can truncate a tool's original result."""
    markers = [marker for marker in MARKERS if marker.kind is MarkerKind.TRUNCATED_OUTPUT and not marker.min_length]
    markers = [marker for marker in markers if not marker.source.startswith(_HISTORY_REWRITING_SOURCES)]
    return [marker.name for marker in markers if is_marker_written(marker, all_writers=all_writers)]


def run_tool(call: op.CallSpec, call_id: str | None, facts: SessionFacts, project: InMemoryProject) -> JsonObject:
    name: str = call.tool
    args: JsonObject = {"file_path": call.argument}
    display_fields: JsonObject = {}
    succeeds = call.status == "success"
    if call.truncation_marker and succeeds:
        name, args = MARKERS_BY_NAME[call.truncation_marker].tool or _SHELL, {"target": call.argument}
        call = replace(call, output=MARKERS_BY_NAME[call.truncation_marker].make_example(call.output))
        facts.truncated_call_indexes.append(len(facts.calls))
    elif name == _SHELL:
        args = {"command": " && ".join(map(_format_commit_command, call.commits)) or call.argument}
        if call.commits and succeeds:
            git_output = "\n".join(_simulate_commit(commit, facts) for commit in call.commits)
            call = replace(call, output=f"<untrusted_context>\nOutput: {git_output}\n</untrusted_context>")
    elif name != "read_file":
        args, display_fields = _simulate_edit(call, facts)
    display_fields = display_fields or _build_display(call, facts)
    if call.has_description:
        display_fields["description"] = facts.allocate_unique_value("description")
    if call.has_unknown_field:
        display_fields["outcome"] = facts.allocate_unique_value("native")
    return _build_entry(name, args, call, call_id, facts, project) | display_fields


def invoke_agent(task: str, agent_id: str, facts: SessionFacts, project: InMemoryProject) -> JsonObject:
    args = {"agent_name": "generalist", "prompt": task}
    return _build_entry("invoke_agent", args, op.CallSpec(output="Done."), None, facts, project) | {"agentId": agent_id}


def activate_skill(facts: SessionFacts, project: InMemoryProject) -> JsonObject:
    facts.cli_call_indexes.append(len(facts.calls))
    call = op.CallSpec(output='<activated_skill name="review">\nCheck it twice.\n</activated_skill>')
    call_id = f"activate_skill-{datetime.fromisoformat(project.now).timestamp() * 1000:.0f}-b14d2c11807f8"
    return _build_entry("activate_skill", {"name": "review"}, call, call_id, facts, project)


def _build_entry(
    name: str, args: JsonObject, call: op.CallSpec, call_id: str | None, facts: SessionFacts, project: InMemoryProject
) -> JsonObject:
    call_id = call_id or f"call-{len(facts.calls) + 1}"
    succeeds = call.status == "success"
    response = {"id": call_id, "name": name, "response": {"output" if succeeds else "error": call.output}}
    result = [{"functionResponse": response}, *[IMAGE] * (call.has_image and succeeds)]
    facts.results.append((len(facts.calls), _ASR_STATUSES[call.status], call.output))
    facts.calls.append((call_id, name, args))
    facts.image_count += len(result) - 1
    request = {"id": call_id, "name": name, "args": args}
    return {**request, "result": result, "status": call.status, "timestamp": project.now}


def _build_display(call: op.CallSpec, facts: SessionFacts) -> JsonObject:
    if call.display_kind in ("none", "output"):
        return {} if call.display_kind == "none" else {"resultDisplay": call.output}
    facts.text_display_call_indexes.append(len(facts.calls))
    extra_text = facts.allocate_unique_value("display")
    if call.display_kind == "extra text":
        return {"resultDisplay": f"{call.output}\n{extra_text}"}
    style = dict.fromkeys(("bold", "italic", "underline", "dim", "inverse"), False) | {"bg": ""}
    cells = [{"text": extra_text[:3], **style, "fg": "#ff0000"}, {"text": extra_text[3:], **style, "fg": ""}]
    return {"resultDisplay": [cells]}


def _simulate_edit(call: op.CallSpec, facts: SessionFacts) -> tuple[JsonObject, JsonObject]:
    """Return the arguments and display fields of `call`. `write_file` creates a file, and `replace` modifies one."""
    path, creates = f"{PROJECT_ROOT}/{call.argument}", call.tool == "write_file"
    before, after = "" if creates else "old", call.output
    edit_args = {"content": after} if creates else {"old_string": before, "new_string": after}
    args = {"file_path": call.argument} | edit_args
    if call.status == "error":
        return args, {}
    if call.status == "success":
        facts.changes.append((path, "add" if creates else "modify", before or None, after))
    else:  # After a refusal, only the display has the file's content.
        before = facts.allocate_unique_value("display")
    diff = f"--- {call.argument}\n+++ {call.argument}\n@@ -1 +1 @@\n-{before}\n+{after}\n"
    display = {"fileDiff": diff, "fileName": call.argument, "filePath": path, "originalContent": before}
    outcome = {"isNewFile": creates} if call.status == "success" else {}
    return args, {"resultDisplay": {**display, "newContent": after, **outcome}}


def _format_commit_command(commit: op.CommitSpec) -> str:
    options = f"{'--amend ' * commit.amends}-m {shlex.quote(commit.subject)}"
    if "{}" in commit.template:
        return commit.template.format(options)
    return f"{commit.template} {shlex.quote(f'git commit {options}')}"


def _simulate_commit(commit: op.CommitSpec, facts: SessionFacts) -> str:
    """Add `commit` to `facts`, and return git's output."""
    commit_id = compute_sha256(str(len(facts.commits)))[:7]
    facts.commits.append(("amend" if commit.amends else "commit", commit_id, commit.subject, commit.branch))
    date = "\n Date: Fri Jan 1 10:00:00 2027 +0000" * commit.amends
    return f"[{commit.branch or 'detached HEAD'} {commit_id}] {commit.subject}{date}\n 1 file changed, 1 insertion(+)"
