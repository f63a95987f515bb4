"""Copy comments from a TOML document to its regenerated replacement."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

_TOKEN = re.compile(r'''(?s)"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\r\n]*|[\w .-]+|.''')


class _Statement(NamedTuple):
    key_path: tuple[str, ...]
    """The absolute key of a value or table header. Empty for a blank or comment line."""
    text: str
    comments: list[str]


def copy_comments(source: str, target: str, ignored: Collection[str]) -> str:
    """Return `target` with each comment of `source` that is not in `ignored`. Both must be valid TOML.

    A comment stays with its key. If `target` lacks the key, it moves above the closest table, or to the end.
    """
    statements = list(_split_statements(target))
    indexes: dict[tuple[str, ...], int] = {(): len(statements)}
    for index, statement in enumerate(statements):
        for length in range(1, len(statement.key_path) + 1):
            indexes.setdefault(statement.key_path[:length], index)
    leading: defaultdict[int, str] = defaultdict(str)
    trailing: dict[int, str] = {}
    pending: list[str] = []
    for key_path, _, comments in _split_statements(source):
        pending += [comment for comment in comments if comment not in ignored]
        if key_path:
            if key_path in indexes and comments and pending:
                trailing[indexes[key_path]] = f"  {pending.pop()}"
            while key_path not in indexes:
                key_path = key_path[:-1] if len(key_path) > 2 else ()
            leading[indexes[key_path]] += "".join(f"{comment}\n" for comment in pending)
            pending = []
    lines = (f"{leading[index]}{item.text}{trailing.get(index, '')}\n" for index, item in enumerate(statements))
    return "".join(lines) + leading[len(statements)] + "".join(f"{comment}\n" for comment in pending)


def _split_statements(document: str) -> Iterator[_Statement]:
    table_path: tuple[str, ...] = ()
    tokens: list[str] = []
    depth = 0
    for token in _TOKEN.findall(document.removesuffix("\n") + "\n"):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token != "\n" or depth:
            tokens.append(token)
            continue
        comments = [part for part in tokens if part.startswith("#")]
        if "=" in tokens:
            key_path = table_path + _get_key_path(tomllib.loads("".join(tokens[: tokens.index("=")]) + "= {}"))
        elif "[" in tokens:
            key_path = table_path = _get_key_path(tomllib.loads("".join(tokens) + "\n"))
        else:
            key_path = ()
        yield _Statement(key_path, "".join(tokens), comments)
        tokens = []


def _get_key_path(table: dict[str, Any]) -> tuple[str, ...]:
    return next(((key, *_get_key_path(value)) for key, value in table.items()), ())
