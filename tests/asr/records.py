"""A valid record of each core type, with every field whose shape the specification defines."""

SHA1, OTHER_SHA1, SHA256 = "1" * 40, "2" * 40, "3" * 64
TIME = "2027-01-01T10:00:00Z"
REFERENCE = "gemini-cli:other"
PERSON = {"id": "7", "email": "dev@example.com", "name": "dev", "source": "git"}
REPOS = [{"path": "/repo", "remote": "origin", "branch": "main", "head": SHA1}]
USAGE = {"inputTokens": 9, "cacheReadTokens": 1, "cacheWriteTokens": 1, "outputTokens": 4, "reasoningTokens": 1}
COST = {"amount": 0.5, "currency": "EUR", "source": "harness_estimated"}
SETTINGS = {"reasoningEffort": "low", "maxOutputTokens": 64, "temperature": 0.5, "serviceTier": "flex"}
PARTS = [
    {"type": "text", "text": "Hi", "author": "human", "origin": "prompt"},
    {"type": "image", "mimeType": "image/png", "data": "AAAA"},
    {"type": "audio", "mimeType": "audio/wav", "data": "AA=="},
    {"type": "resource_link", "uri": "u", "name": "n", "title": "t", "description": "d", "mimeType": "m", "size": 1},
    {"type": "resource", "resource": {"uri": "u", "mimeType": "m", "text": "t", "blob": "AAA="}},
    {"type": "reasoning", "text": "Hm", "summary": ["Hm"], "visibility": "full"},
]
_ENVELOPE = {
    "ts": TIME, "turnId": "t", "inferenceId": "inference", "truncated": False, "_meta": {},
    "copiedFrom": {"session": REFERENCE, "record": "r"},
}  # fmt: skip
_FIELDS = {
    "session": {
        "formatVersion": "0.1", "agent": {"name": "gemini-cli", "version": "1"}, "sessionId": "s", "namespace": "n",
        "producer": {"name": "test", "version": "1", "method": "converter", "source": "journal"},
        "user": PERSON, "derivedFrom": {"sha256": SHA256}, "startedAt": TIME, "endedAt": TIME, "title": "t",
        "cwd": "/repo", "repos": REPOS, "missing": ["tools"], "extensions": ["com.google.gemini-cli"],
        "parent": {
            "session": REFERENCE, "kind": "fork", "callId": "0", "record": "r", "role": "r", "copiedThrough": "message",
        },
    },
    "session_info": {
        "title": "t", "endedAt": TIME, "repos": REPOS, "usage": {**USAGE, "includesSubagents": True}, "cost": COST,
        "agentSettings": {
            "mode": "plan", "asks": "never", "modelSettings": SETTINGS,
            "externalSandbox": {"kind": "vm", "source": "detected"},
        },
        "tools": [{"name": "read", "description": "d", "source": "s"}], "missing": ["copies"],
    },
    "message": {
        "role": "user", "content": PARTS, "author": "human", "person": PERSON, "origin": "prompt", "phase": "final",
        "status": "complete", "from": REFERENCE,
    },
    "tool_call": {
        "callId": "1", "name": "read", "kind": "read", "inputText": "a", "requestedBy": "model", "parentCallId": "0",
        "locations": [{"path": "a", "line": 1}], "subagent": {"session": REFERENCE, "role": "r", "description": "d"},
    },
    "approval": {
        "callId": "1", "decision": "approved", "by": "user", "scope": "once", "subject": "s", "person": PERSON,
    },
    "tool_result": {
        "callId": "1", "status": "failed", "content": PARTS[:1], "inputText": "b", "error": {"message": "m"},
        "exec": {
            "command": "ls", "cwd": "/repo", "exitCode": -1, "signal": "s", "stdout": "", "stderr": "", "output": "",
        },
        "durationMs": 0.5, "subagent": {"session": REFERENCE}, "approvalId": "approval",
    },
    "file_change": {
        "path": "b", "op": "move", "oldPath": "a", "status": "applied", "callId": "1", "baseCommit": SHA1,
        "before": {"text": "a", "objectId": SHA1}, "after": {"objectId": SHA256, "objectIdType": "sha256"},
        "edits": [{"oldText": "a", "newText": ""}],
    },
    "vcs": {
        "action": "amend", "status": "completed", "evidence": "observed", "actor": "hook", "repo": "/repo",
        "commit": SHA1, "subject": "s", "parents": [SHA1], "parentCount": 1, "headBefore": SHA1, "headAfter": SHA1,
        "rewrites": [{"from": OTHER_SHA1, "to": SHA1}], "branch": "main", "remote": "origin",
        "pr": {
            "url": "u", "repository": "r", "number": 1, "state": "open", "headCommit": SHA1, "mergeCommit": SHA1,
            "commits": [SHA1],
        },
    },
    "inference": {
        "model": {"provider": "p", "id": "m", "requested": "auto"}, "settings": SETTINGS, "usage": USAGE, "cost": COST,
        "stopReason": "STOP", "durationMs": 0.5, "error": {"message": "m"},
    },
    "gap": {"reason": "deleted", "count": 1, "detail": "d"},
}  # fmt: skip

RECORDS = {
    record_type: {"type": record_type, "id": record_type, **_ENVELOPE, **fields}
    for record_type, fields in _FIELDS.items()
}
"""In this order they are a stream with no finding."""
ABSENT = ...


def iter_pointers(value, prefix=""):
    """Yield `(json_pointer, item)` for each descendant of `value`."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield f"{prefix}/{key}", item
        yield from iter_pointers(item, f"{prefix}/{key}")


def replace_at(value, pointer, new_value):
    """Return a copy of `value` with `new_value` at `pointer`. ABSENT removes the item."""
    key, slash, rest = pointer[1:].partition("/")
    copy, key = value.copy(), int(key) if isinstance(value, list) else key
    if slash or new_value is not ABSENT:
        copy[key] = replace_at(value[key], slash + rest, new_value) if slash else new_value
    else:
        del copy[key]
    return copy
