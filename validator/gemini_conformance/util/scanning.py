"""Search bytes for many regular expressions in one linear pass."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

lazy import hyperscan

from gemini_conformance.util.errors import SetupError
lazy from gemini_conformance.util.atomic_file import AtomicFile

_CPU_INFO_PATH = "/proc/cpuinfo"
_REQUIRED_CPU_FLAGS = (b"ssse3", b"sse4_2")
_UNMATCHABLE = rb"\xff\xff\xff[\xfe\xff]"
"""No UTF-8 text matches it. Requesting the start offset of a non-literal expression stops Hyperscan from building a
second automaton for short inputs, which takes five times as long as the rest of the compilation."""


class Scanner:
    """Finds groups of expressions, each identified by its index in `groups`. It is compiled on first use.

    If `cache_path` is writable, later processes load the compiled database from it. It contains the expressions.
    """

    def __init__(self, groups: Sequence[Sequence[str]], cache_path: Path | None = None) -> None:
        self._groups, self._cache_path = groups, cache_path
        self._thread_local = threading.local()

    def find(self, data: bytes) -> dict[int, list[int]]:
        """Return the ascending end offsets of the matches in `data`, by group index."""
        ends: dict[int, list[int]] = {}
        self._database.scan(data, _record_match, 0, ends, self._get_scratch())
        return ends

    @cached_property
    def _database(self) -> hyperscan.Database:
        _check_cpu()
        group_indexes = [index for index, group in enumerate(self._groups) for _ in group]
        expressions = [_UNMATCHABLE, *(expression.encode() for group in self._groups for expression in group)]
        cache_key = repr((expressions, group_indexes)).encode()
        if self._cache_path and (database := _load_database(self._cache_path, cache_key)):
            return database
        database = hyperscan.Database()
        flags = [hyperscan.HS_FLAG_SOM_LEFTMOST] + [0] * len(group_indexes)
        database.compile(expressions, [len(self._groups), *group_indexes], flags=flags)
        if self._cache_path:
            _save_database(self._cache_path, cache_key, database)
        return database

    def _get_scratch(self) -> hyperscan.Scratch:
        """Return this thread's Hyperscan scratch space, which threads cannot share."""
        try:
            scratch: hyperscan.Scratch = self._thread_local.scratch
        except AttributeError:
            scratch = self._thread_local.scratch = hyperscan.Scratch(self._database)
        return scratch


def _load_database(path: Path, cache_key: bytes) -> hyperscan.Database | None:
    """Return None if `path` is missing or stale. Hyperscan checks the CRC, its version and the CPU's features."""
    with suppress(OSError, hyperscan.error):
        if (data := path.read_bytes()).startswith(cache_key):
            return hyperscan.loadb(data.removeprefix(cache_key), hyperscan.HS_MODE_BLOCK)
    return None


def _save_database(path: Path, cache_key: bytes, database: hyperscan.Database) -> None:
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with AtomicFile(path, 0o644) as temporary:
            temporary.file.write(cache_key + hyperscan.dumpb(database))
            temporary.commit(path)


@cache
def _check_cpu() -> None:
    """Raise `SetupError` if Hyperscan would end the process with SIGILL. Only Linux on x86 lists the flags."""
    try:
        with open(_CPU_INFO_PATH, "rb") as file:  # noqa: PTH123
            flags = next((line.split() for line in islice(file, 40) if line.startswith(b"flags")), [])
    except OSError:
        return
    if b"sse2" in flags and (missing := [flag.decode() for flag in _REQUIRED_CPU_FLAGS if flag not in flags]):
        raise SetupError(
            f"This CPU lacks {' and '.join(missing)}, which the hyperscan package requires. In a virtual machine, "
            "select a newer CPU model, such as QEMU's `-cpu host` or x86-64-v2."
        )


def _record_match(group: int, _start: int, end: int, _flags: int, ends: object) -> None:
    assert isinstance(ends, dict)
    ends.setdefault(group, []).append(end)
