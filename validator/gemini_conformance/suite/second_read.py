"""Derive earlier states of a case's recordings, and compare a second read with a fresh one."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gemini_conformance.findings import Finding, Rule
from gemini_conformance.judge.verdict import LostFact, Verdict
from gemini_conformance.suite.new_cases import write_files
from gemini_conformance.suite.recording_guard import list_recordings

SECOND_READ = Rule(
    "run/second-read",
    "With `--incremental`, having read an earlier state of the recordings does not make a converter's output worse.",
    "Replace a session's earlier output when its file changes. `--keep DIR` saves both states of the input.",
)
_MTIME_ADVANCE_SECONDS = 2
"""Makes a change visible to a converter that compares modification times in whole seconds."""
_LAST_UPDATED_YEAR = re.compile(rb'("lastUpdated": ?")[0-9]{4}')
_FIRST_LETTER_OR_LAST_DIGIT = re.compile(rb'("(?:content|text)": ?"(?=[A-Za-z])|"output": ?[0-9]*(?=[0-9]))(.)')
_REWOUND_MESSAGE = b'{"id":"rewound","timestamp":"2000-01-01T00:00:00.000Z","type":"user","content":"Rewound later"}'


class Change(msgspec.Struct, frozen=True):
    """What happens to the recordings between two reads."""

    name: str
    undo: Callable[[bytes], bytes]
    """Returns a file's earlier contents, or its argument if the change does not apply to it."""
    advice: str

    def derive_earlier_files(self, directory: Path) -> dict[str, bytes]:
        """Return the earlier contents of the recordings in `directory` that this change applies to."""
        files = {}
        for name in list_recordings(directory):
            if name.endswith((".json", ".jsonl")) and not (directory / name).is_symlink():
                data = (directory / name).read_bytes()
                if (earlier_data := self.undo(data)) != data:
                    files[name] = earlier_data
        return files


def _edit_document(data: bytes, edit: Callable[[list[msgspec.Raw]], list[msgspec.Raw]]) -> bytes | None:
    """Apply `edit` to the messages of the legacy document `data`. Return None if it is not one."""
    with suppress(msgspec.DecodeError, KeyError, UnicodeError, RecursionError):
        fields = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        messages = edit(msgspec.json.decode(fields["messages"], type=list[msgspec.Raw]))
        return _backdate(msgspec.json.format(msgspec.json.encode(fields | {"messages": messages})))
    return None


def _backdate(data: bytes) -> bytes:
    """Change each `lastUpdated`, because the writer updates it with every rewrite and an index may rely on that."""
    return _LAST_UPDATED_YEAR.sub(rb"\g<1>2000", data)


def _undo_growth(data: bytes) -> bytes:
    """Keep the first half of a document's messages, or of a journal's lines."""
    if document := _edit_document(data, lambda messages: messages[: len(messages) // 2]):
        return document
    line_ends = [match.end() for match in re.finditer(rb"\n", data)]
    line_count = len(line_ends) + (not data.endswith(b"\n"))
    return data[: line_ends[min(line_count // 2, line_count - 2)]] if line_count > 1 else data


def _undo_rewind(data: bytes) -> bytes:
    """Add a last message to a document, or cut a journal before its last `$rewindTo` line."""
    if document := _edit_document(data, lambda messages: [*messages, msgspec.Raw(_REWOUND_MESSAGE)]):
        return document
    return data[: data.rfind(b'\n{"$rewindTo"') + 1] or data


def _undo_rewrite(data: bytes) -> bytes:
    """Flip one bit of each text and output token count: the case of a letter, or the parity of a digit."""
    edited = _FIRST_LETTER_OR_LAST_DIGIT.sub(
        lambda match: match[1] + bytes([match[2][0] ^ (1 if match[2].isdigit() else 32)]), data
    )
    return data if edited == data else _backdate(edited)


CHANGES = (
    Change(
        "grown",
        _undo_growth,
        "Read a known file again when its size or modification time changes, and replace its session's earlier output.",
    ),
    Change(
        "rewound",
        _undo_rewind,
        "A rewind changes what was already converted, and makes a legacy document shorter. Convert the session again.",
    ),
    Change(
        "rewritten",
        _undo_rewrite,
        "A rewrite can keep a file's size and IDs. Check its modification time, and resume from a byte offset only "
        "if the preceding bytes are unchanged.",
    ),
)


def restore_files(source: Path, target: Path, names: Iterable[str]) -> None:
    """Overwrite the files `names` of `target` in place with those of `source`."""
    mtime = time.time() + _MTIME_ADVANCE_SECONDS
    for name in names:
        write_files({name: (source / name).read_bytes()}, target)
        os.utime(target / name, (mtime, mtime))


def find_regressions(fresh: Verdict, second: Verdict, change: Change) -> Iterator[Finding]:
    """Yield a finding for each error of the `second` read that the `fresh` one lacks, or else for each such loss.

    Its `field` is the name of `change`, so that a report shows one cause for each change.
    """
    prefix = f"On a second read, after the recordings were {change.name}, the converter"
    errors = [finding for finding in _subtract(second.findings, fresh.findings) if finding.severity == "error"]
    for error in errors:
        message = f"{prefix} broke {error.rule.id}: {error.message}"
        finding = replace(error, rule=SECOND_READ, message=message, advice=change.advice)
        yield replace(finding, field=change.name, undeclared_losses=())
    for fact in () if errors else _subtract(second.lost, fresh.lost):
        message = f"{prefix} lost a fact of {fact.rule.id}."
        finding = Finding(SECOND_READ, message, recording=fact.recording, session=fact.session, advice=change.advice)
        yield replace(finding, entity_key=fact.entity_key, field=change.name)


def _subtract[T: (Finding, LostFact)](items: Sequence[T], other_items: Sequence[T]) -> Iterator[T]:
    """Yield the `items` that `other_items` lacks, counting repeats."""

    def get_key(item: T) -> object:
        return item.rule.id, item.session, item.entity_key, item.field

    counts = Counter(map(get_key, other_items))
    for item in items:
        counts[get_key(item)] -= 1
        if counts[get_key(item)] < 0:
            yield item
