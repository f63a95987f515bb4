"""gemini-cli's directory layout: `~/.gemini/tmp/<project>/chats/[<parent session>/]<file>`."""

import os
import re
from contextlib import suppress
from pathlib import Path

from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.jsonio import NotJsonError, decode

ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:[/\\]|\\\\[^\\]+\\[^\\]")
_MAX_PATH_BYTES = 1 << 15
REGISTRY_NAMES = ("projects.json", "trustedFolders.json")
_REGISTRY_KEY = re.compile(rb'("(?:[^"\\\n]|\\.)*+")\s*:')
PROJECT_MARKER_NAMES = frozenset({"chats", ".project_root"})
"""Either entry marks a project directory."""
NON_RECORDING_DIRECTORIES = frozenset(
    {"checkpoints", "degraded-blobs", "images", "logs", "memory", "plans", "tasks", "tracker"}
    | {"tool-outputs", "tool_output"}
)
"""Subdirectories of a project whose JSON files can mention a session ID, but are not recordings."""


def get_default_directories() -> list[Path]:
    """Return gemini-cli's usual recordings directory, and that of its macOS sandbox."""
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    return [home / ".gemini" / "tmp", home / ".cache" / ".gemini" / "tmp"]


def get_segment_name(path: Path) -> str:
    """Return `path` from its nearest `chats` directory on, or the file name if there is none."""
    return _split_at_chats(path.parent)[1] + path.name


def to_directory_name(session_id: str) -> str:
    """Sanitize `session_id` as gemini-cli does for a path."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", session_id)


def read_directory_info(path: str | Path) -> tuple[str, str | None]:
    """Return the prefix of the segment names in directory `path`, and the absolute path in its `.project_root`."""
    project_directory, prefix = _split_at_chats(path)
    try:
        with open(f"{project_directory}{os.sep}.project_root", "rb", buffering=0) as file:  # noqa: PTH123
            root = file.read(_MAX_PATH_BYTES).decode("utf-8-sig").rstrip("\r\n")
    except OSError, UnicodeError:
        return prefix, None
    return prefix, root if ABSOLUTE_PATH.match(root) else None


def get_registry_directory(path: str | Path) -> Path | None:
    """Return `DIRECTORY` if the directory `path` is, or is under, `DIRECTORY/tmp/<project>/chats`."""
    project_directory, prefix = _split_at_chats(path)
    projects_directory = Path(project_directory).parent
    return projects_directory.parent if prefix and projects_directory.name == "tmp" else None


def read_registered_roots(directory: Path) -> dict[str, str]:
    """Return the project paths in the registry files of `directory`, by their hash. The files may have comments."""
    roots = {}
    for path in (directory / name for name in REGISTRY_NAMES):
        with suppress(OSError):
            for key in _REGISTRY_KEY.findall(path.read_bytes() if path.is_file() else b""):
                with suppress(NotJsonError, UnicodeError):
                    if ABSOLUTE_PATH.match(root := decode(key)):
                        roots[compute_sha256(root)] = root
    return roots


def find_project_root(roots: list[str], project_hash: str) -> str | None:
    """Return the first of the `.project_root` paths in `roots` whose hash is `project_hash`.

    On Windows gemini-cli hashes the original path but writes it in lower case, so such a root is accepted unchecked.
    """
    for root in roots:
        if (not root.startswith("/") and root == root.lower()) or compute_sha256(root) == project_hash:
            return root
    return None


def _split_at_chats(directory: str | Path) -> tuple[str, str]:
    """Return the project directory and the segment name prefix. Symlinks are not resolved: `chats` may be one."""
    absolute = os.path.abspath(directory)  # noqa: PTH100
    project_directory, chats, rest = f"{absolute}{os.sep}".rpartition(f"{os.sep}chats{os.sep}")
    return (project_directory, f"chats/{rest.replace(os.sep, '/')}") if chats else (absolute, "")
