"""Walk a recording's values, and find those that its output does not contain. This shares no code with the reader."""

import json
from pathlib import Path
from urllib.parse import unquote

from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.formats.atif.extension import to_asr_record
from gemini_conformance.redaction import redact
from tests.support.files import filter_by_type, get_text

OMITTED_KEYS = {"thoughtSignature", "lastUpdated", "displayName", "renderOutputAsMarkdown"}
STYLING = {"bold", "italic", "underline", "dim", "inverse", "fg", "bg", "isUninitialized"}
TRANSLATED = {
    ("type", "user"): "user",
    ("type", "gemini"): "assistant",
    ("status", "success"): "completed",
    ("status", "error"): "failed",
    ("kind", "main"): "primary",
}


def walk_leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk_leaves(item, (*path, key))
    elif value is not None:
        yield path, value


def read_native_records(path):
    """Each line number with its record, of a journal or a document. Damaged lines are skipped."""
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    for pieces in ([data], data.split(b"\n")):
        found = []
        for line_number, piece in enumerate(pieces, 1):
            try:
                found.append((line_number, json.loads(piece.decode())))
            except ValueError:
                continue
        if found:
            return [(line_number, record) for line_number, record in found if isinstance(record, dict)]
    return []


class OutputIndex:
    def __init__(self, sessions):
        records = [record for session in sessions.values() for record in session]
        values = [value for _, value in walk_leaves(records)] + [
            get_text(record) for record in filter_by_type(records, "message")
        ]
        self._text = "\0".join(value for value in values if isinstance(value, str))
        self._normalized_text = "".join(self._text.replace("*", "").replace("\0", "").split())
        self._others = {value for value in values if not isinstance(value, str)}
        self._thoughts = [
            "".join([get_extension(part).get("subject", ""), *part["summary"]])
            for record in filter_by_type(
                records + [get_extension(r)["value"] for r in filter_by_type(records, "/revision")], "message"
            )
            for part in record["content"]
            if part["type"] == "reasoning"
        ]
        self._thoughts += [  # A restated reply keeps its thoughts in their native form.
            thought.get("subject", "") + thought.get("description", "")
            for record in filter_by_type(records, "/restated")
            for thought in get_extension(record).get("native", {}).get("thoughts", ())
        ]
        gaps = [get_extension(gap) for gap in filter_by_type(records, "gap") if gap["reason"] == "unparseable"]
        self.gaps = {(Path(g["source"]["segment"]).name, g["source"].get("line")) for g in gaps if "native" not in g}

    def contains(self, path, value):
        key = path[-1]
        if not isinstance(value, str):
            is_flag = key in ("thought", "isNewFile")
            return is_flag or value in self._others or json.dumps(value) in self._text
        text = value.strip()
        encodings = (text, json.dumps(text, ensure_ascii=False)[1:-1], TRANSLATED.get((key, value), text))
        if any(encoding in self._text for encoding in encodings) or (key == "agentId" and text in unquote(self._text)):
            return True
        # Text is split anew and joined, and a thought is written again as `**Subject** Description`.
        normalized = "".join(text.replace("*", "").split())
        is_thought = any(normalized == "".join(thought.replace("*", "").split()) for thought in self._thoughts)
        return is_thought or normalized in self._normalized_text or text.replace("\\", "/") in self._text


class AtifOutputIndex(OutputIndex):
    def __init__(self, sessions):
        """Restate the entities that `OutputIndex` inspects as ASR records, beside the ATIF records."""
        records = [record for session in sessions.values() for record in session]
        steps = [record["step"] for record in records if record["type"] == "step"]
        thoughts = [
            {"type": "reasoning", "summary": [part["reasoning"].get("text", "")], "_meta": part.get("extensions")}
            for step in steps
            for part in step["content"]
            if part["type"] == "reasoning"
        ]
        others = [to_asr_record(record["extension"]["data"]) for record in records if record["type"] == "extension"]
        actions = [action for step in steps for action in step.get("actions", ()) if "errored" in action]
        translations = ["failed" if action["errored"] else "completed" for action in actions]
        translations += ["assistant" for step in steps if step["source"] == "agent"]
        translations += ["user" for step in steps if "actions" in step]  # The type of a message of responses.
        messages = [{"type": "message", "content": [p for p in s["content"] if p["type"] == "text"]} for s in steps]
        messages.append({"type": "message", "content": thoughts, "words": translations})
        super().__init__({"": [*records, *others, *messages]})


def find_missing_values(files, sessions, index_class=OutputIndex):
    """Return the position and value of each leaf of the files that no output contains, repeats or declares as a gap."""
    output = index_class(sessions)
    return [
        (file.name, line_number, path, value)
        for file in files
        for line_number, record in read_native_records(file)
        if (file.name, line_number) not in output.gaps
        for path, value in walk_leaves(redact(record))
        if OMITTED_KEYS.isdisjoint(path) or "args" in path
        if not ("resultDisplay" in path and path[-1] in STYLING) and not output.contains(path, value)
    ]
