"""Read and write a baseline as TOML, with one entry for each rule."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli_w
lazy from filelock import SoftFileLock, Timeout

from gemini_conformance.findings import format_count
from gemini_conformance.suite.baseline.contents import (
    ALL_CASES,
    BaselineContents,
    CaseBaseline,
    Item,
    compute_name_digest,
)
from gemini_conformance.util.atomic_file import write_text_atomically
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.toml_comments import copy_comments
from gemini_conformance.util.toml_file import parse_toml

VERSION = 3
_MAX_NAMED_CASES = 5
_MAX_ITEMS_PER_NAMED_CASE = 20
_LOCK_TIMEOUT_SECONDS = 30
_COUNT_TOKEN = re.compile(r"\.|[1-9]|\([1-9][0-9]{1,5}\)")
_ITEM_TOKEN = re.compile(r"([A-J]+)([0-9a-f]+)")
_DIGITS_TO_LETTERS = str.maketrans("0123456789", "ABCDEFGHIJ")
_HEADER_COMMENT = """\
# What a converter is known to get wrong, and to leave out. Anything worse fails the gate.
# `gemini-conformance run --write-baseline` rewrites this file. It keeps each `note` and your comments.
"""
_SEEN_COMMENT = """\
# The cases that were judged, each with its number of facts and a digest of its expected records.
# An `each` lists them in this order, separated by dots. B is the second of `fields`, followed by a bitmask of records.
"""
_OLD_COMMENTS = """\
# Known failures of a converter: each table is a case, and each key a rule that the case may break.
# `gemini-conformance run --write-baseline` rewrites this file. It keeps notes between the quotes, and no comments.
# `gemini-conformance run --write-baseline` rewrites this file. It keeps each `note`, and no comments.
# The cases that were judged, each with its number of facts. An `each` has their counts in this order, with . for none.
"""
_GENERATED_COMMENTS = (_HEADER_COMMENT + _SEEN_COMMENT + _OLD_COMMENTS).splitlines()

type _ItemsByCase = dict[str, list[Item]]


class _Versioned(msgspec.Struct, rename="kebab"):
    version: int


class _Version1(_Versioned, forbid_unknown_fields=True):
    cases: dict[str, dict[str, str]] = {}
    """A note for each rule of each case."""


class _RuleEntry(msgspec.Struct, forbid_unknown_fields=True):
    note: str = ""
    total: str = ""
    fields: list[str] = []
    each: str = ""
    """The items of each case of `[seen]`, instead of `cases` if there are many. Version 2 has counts."""
    cases: dict[str, dict[str, list[int]] | Annotated[int, msgspec.Meta(ge=1, le=10**6)]] = {}
    """Record numbers by field. Version 2 has counts."""


class _FailureEntry(_RuleEntry):
    notes: dict[str, str] = {}


class _LossEntry(_RuleEntry):
    what: list[str] = []
    """Version 2 has these descriptions instead of `fields`."""


class _Version2Or3(_Versioned, forbid_unknown_fields=True):
    kit_cases: int | None = None
    corpora: list[str] = []
    unjudged: str = ""
    failures: dict[str, _FailureEntry] = {}
    losses: dict[str, _LossEntry] = {}
    seen: dict[str, dict[str, int | Annotated[str, msgspec.Meta(pattern=r"^(\?|[0-9]+:[0-9a-f]+)$")]]] = {}
    """`FACTS:DIGEST` by directory and case. A case from version 2 has only FACTS, and one from version 1 has `?`."""


def read_baseline(path: Path, *, may_be_empty: bool = False) -> BaselineContents:
    """Raises SetupError if `path` is not a baseline. With `may_be_empty`, a missing or empty file is an empty one."""
    if may_be_empty and (not path.exists() or (path.is_file() and path.stat().st_size == 0)):
        return BaselineContents()
    try:
        data = path.read_bytes()
        if re.search(rb"(?m)^<{7} ", data):
            raise ValueError("it has a merge conflict. Take either side, and run with `--write-baseline`.")
        document = parse_toml(data)
        if (version := msgspec.convert(document, _Versioned).version) == 1:
            contents = _convert_version_1(msgspec.convert(document, _Version1))
        elif version in (2, VERSION):
            contents = _convert_entries(msgspec.convert(document, _Version2Or3))
        else:
            raise SetupError(f"{path} has version {version}, and this kit reads versions 1 to {VERSION}.")
    except FileNotFoundError:
        raise SetupError(f"There is no baseline {path}. `--write-baseline {path}` makes it.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.ValidationError, ValueError) as error:
        raise SetupError(f"{path} is not a known-failures file: {error}") from None
    contents.source = data.decode("utf-8-sig")
    return contents


def update_baseline(path: Path, modify: Callable[[BaselineContents], BaselineContents]) -> None:
    """Replace the contents of `path` with `modify(contents)` under a lock, because shards may write concurrently."""
    target = path.resolve()
    lock_path = target.with_name(f".{target.name}.lock")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with SoftFileLock(lock_path, timeout=_LOCK_TIMEOUT_SECONDS):  # Unlike flock, it works on shared file systems.
            contents = modify(read_baseline(path, may_be_empty=True))
            text = copy_comments(contents.source, "".join(_format_baseline(contents)), _GENERATED_COMMENTS)
            write_text_atomically(target, text)
    except Timeout:
        raise SetupError(f"Cannot write {path}. If no other run is writing it, remove {lock_path}.") from None
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None


def _read_released_cases(version: int) -> list[str]:
    """Return the built-in cases that were added by the one release that wrote `version`. These lists are final."""
    return Path(__file__).with_name(f"version-{version}-cases.txt").read_text(encoding="utf-8").split()


def _convert_version_1(file: _Version1) -> BaselineContents:
    names = _read_released_cases(1)
    contents = BaselineContents({name: CaseBaseline() for name in names}, kit_cases=len(names))
    for name, notes in file.cases.items():
        contents.cases[name] = CaseBaseline(findings=Counter(map(Item, notes)))
        for rule, note in notes.items():
            contents.notes.setdefault(rule, {})[name] = note
    for rule, notes in contents.notes.items():
        if len(texts := set(notes.values())) == 1:
            contents.notes[rule] = {ALL_CASES: texts.pop()}
    return contents


def _convert_entries(file: _Version2Or3) -> BaselineContents:
    contents = BaselineContents(corpora=set(file.corpora), kit_cases=file.kit_cases, unjudged={*file.unjudged.split()})
    for directory, cases in file.seen.items():
        for name, value in cases.items():
            facts, _, digest = str(value).partition(":")
            recorded = CaseBaseline(None if facts == "?" else int(facts), digest)
            contents.cases[f"{directory}/{name}" if directory else name] = recorded
    seen = _sort_case_names(contents)
    for rule, failure in file.failures.items():
        contents.notes[rule] = {ALL_CASES: failure.note, **failure.notes}
        for name, items in _parse_items(rule, failure, seen, "finding", file.version).items():
            contents.cases.setdefault(name, CaseBaseline()).findings.update(items)
    for rule, loss in file.losses.items():
        contents.loss_notes[rule] = loss.note
        for name, items in _parse_items(rule, loss, seen, "fact", file.version).items():
            contents.cases.setdefault(name, CaseBaseline()).lost.update(items)
    if file.version == 2 and file.kit_cases:
        names = _read_released_cases(1)
        names += _read_released_cases(2) if file.kit_cases > len(names) else []
        contents.unjudged = {compute_name_digest(name) for name in names if name not in contents.cases}
    return contents


def _parse_items(rule: str, entry: _RuleEntry, seen: list[str], noun: str, version: int) -> _ItemsByCase:
    """Return the items of `entry`. Raise ValueError if `each` contradicts `total` or `seen`."""
    items: _ItemsByCase = {}
    if entry.each or entry.total:
        rows = _parse_counts(rule, entry.each) if version == 2 else _parse_each(rule, entry.each, entry.fields)
        items = {name: row for name, row in zip(seen, rows, strict=False) if row}
        if len(rows) != len(seen) or entry.total != _format_total(items, noun):
            raise ValueError(f"the counts of {rule} do not match its total or [seen]. Restore it, or remove the entry.")
    for name, value in entry.cases.items():
        if isinstance(value, int):
            items[name] = [Item(rule)] * value
        else:
            items[name] = [Item(rule, field, number) for field, numbers in value.items() for number in numbers]
    return items


def _parse_counts(rule: str, each: str) -> list[list[Item]]:
    """Return the items of each case for version 2, or no cases if `each` is malformed."""
    tokens = _COUNT_TOKEN.findall(each)
    return [[Item(rule)] * int(token.strip("(.)") or 0) for token in tokens] if "".join(tokens) == each else []


def _parse_each(rule: str, each: str, fields: list[str]) -> list[list[Item]]:
    """Return the items of each case, or no cases if `each` is malformed."""
    fields_by_code = {_format_field_code(index): field for index, field in enumerate(fields)}
    rows = [_ITEM_TOKEN.findall(text) for text in each.split(".")]
    if _ITEM_TOKEN.sub("", each).strip(".") or any(code not in fields_by_code for row in rows for code, _ in row):
        return []
    return [[Item(rule, fields_by_code[code], n) for code, mask in row for n in _parse_mask(mask)] for row in rows]


def _parse_mask(mask: str) -> list[int]:
    return [number for number, bit in enumerate(reversed(f"{int(mask, 16):b}")) if bit == "1"]


def _format_masks(items: list[Item], codes: dict[str, str]) -> Iterator[str]:
    """Return each field's code with a hexadecimal bitmask of its record numbers. A repeated item needs another mask."""
    masks: Counter[tuple[str, int]] = Counter()
    for item, count in Counter(items).items():
        for repetition in range(count):
            masks[item.field, repetition] |= 1 << item.record
    return (f"{codes[field]}{mask:x}" for (field, _), mask in masks.items())


def _format_field_code(index: int) -> str:
    return str(index).translate(_DIGITS_TO_LETTERS)


def _sort_case_names(contents: BaselineContents) -> list[str]:
    return sorted(contents.cases, key=lambda name: name.rpartition("/")[::2])


def _format_total(items: _ItemsByCase, noun: str) -> str:
    return f"{format_count(sum(map(len, items.values())), noun)} in {format_count(len(items), 'case')}"


def _group_by_rule(items_by_case: dict[str, Counter[Item]]) -> list[tuple[str, _ItemsByCase]]:
    groups: dict[str, _ItemsByCase] = {}
    for name, items in items_by_case.items():
        for item in sorted(items.elements()):
            groups.setdefault(item.rule, {}).setdefault(name, []).append(item)
    return sorted(groups.items())


def _format_baseline(contents: BaselineContents) -> Iterator[str]:
    cases = {name: contents.cases[name] for name in _sort_case_names(contents)}
    yield _HEADER_COMMENT + _format_line("version", VERSION) + _format_line("kit-cases", contents.kit_cases)
    yield _format_line("corpora", sorted(contents.corpora))
    yield _format_line("unjudged", " ".join(sorted(contents.unjudged)))
    for rule, items in _group_by_rule({name: recorded.findings for name, recorded in cases.items()}):
        notes = contents.notes.get(rule, {})
        yield f"\n[failures.{_format_key(rule)}]\n{tomli_w.dumps({'note': notes.get(ALL_CASES, '')})}"
        yield from _format_items(items, list(cases), "finding")
        yield from (f"notes.{_format_line(name, notes[name])}" for name in items if notes.get(name))
    for rule, items in _group_by_rule({name: recorded.lost for name, recorded in cases.items()}):
        yield f"\n[losses.{_format_key(rule)}]\n" + _format_line("note", contents.loss_notes.get(rule))
        yield from _format_items(items, list(cases), "fact")
    yield f"\n{_SEEN_COMMENT}[seen]\n"
    for directory, names in groupby(cases, lambda name: name.rpartition("/")[0]):
        yield _format_line(directory, {name.rpartition("/")[2]: _format_seen(cases[name]) for name in names})


def _format_seen(recorded: CaseBaseline) -> str | int:
    if recorded.facts is None:
        return "?"
    return f"{recorded.facts}:{recorded.digest}" if recorded.digest else recorded.facts


def _format_items(items: _ItemsByCase, seen: list[str], noun: str) -> Iterator[str]:
    if len(items) <= _MAX_NAMED_CASES and max(map(len, items.values())) <= _MAX_ITEMS_PER_NAMED_CASE:
        for name, row in items.items():
            numbers = {field: [item.record for item in group] for field, group in groupby(row, lambda item: item.field)}
            yield f"cases.{_format_line(name, numbers)}"
        return
    fields = sorted({item.field for row in items.values() for item in row})
    codes = {field: _format_field_code(index) for index, field in enumerate(fields)}
    rows = ("".join(_format_masks(items.get(name, []), codes)) for name in seen)
    yield _format_line("total", _format_total(items, noun)) + _format_line("fields", fields)
    yield _format_line("each", ".".join(rows))


def _format_line(key: str, value: Any) -> str:
    return f"{_format_key(key)} = {_format_value(value)}\n" if value else ""


def _format_key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")


def _format_value(value: Any) -> str:
    """Serialize `value` on one line. tomli-w would write each list item on a separate line."""
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_format_key(key)} = {_format_value(item)}' for key, item in value.items())} }}"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")
