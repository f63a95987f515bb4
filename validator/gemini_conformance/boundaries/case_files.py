"""Write a generated case to a temporary directory that lasts until the process exits."""

import atexit
import shutil
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from threading import Lock

from gemini_conformance.boundaries.generated_cases import GENERATED_CASES
from gemini_conformance.conversion.serializer import serialize_to_lines
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.util.errors import SetupError

_LOCK = Lock()


def get_case_directory(name: str, manifest: bytes) -> Path:
    """Return the directory of case `name`, with its recordings, `manifest` and the reference's output."""
    with _LOCK:
        try:
            return _write_case(name, manifest)
        except OSError as error:
            raise SetupError(f"Cannot generate the case {name} in a temporary directory: {error}.") from None


@cache
def _write_case(name: str, manifest: bytes) -> Path:
    directory, build_files = Path(mkdtemp(prefix="gemini-conformance-")), GENERATED_CASES[name][0]
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    for file_name, content in {**build_files(), "case.toml": manifest}.items():
        path = directory / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
            continue
        try:
            path.symlink_to(content)
        except OSError:  # Windows requires a privilege.
            shutil.copyfile(path.parent / content, path)
    (directory / "expected").mkdir()
    for session in discover_sessions([directory / "chats"]).sessions:
        (directory / "expected" / f"{session.id}.jsonl").write_bytes(b"".join(serialize_to_lines(session)))
    return directory
