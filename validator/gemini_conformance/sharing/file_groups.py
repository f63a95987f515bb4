"""Group the files that belong in one case, and choose their paths in it."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from gemini_conformance.native.discovery import RecordedSession, discover_sessions
from gemini_conformance.native.layout import get_segment_name, to_directory_name
from gemini_conformance.scrubbing.files import LOG_FILE_NAME, PROJECT_ROOT_FILE_NAME, Files
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import NotJsonError, decode

CONVERT_HINT = "`gemini-conformance convert` names each file that it cannot read, and why."
_MAX_BATCH_BYTES = 32 << 20
_AGENT_ID = re.compile(rb'"agentId":\s*("[^"\n]{1,200}")')


class SessionGroup(NamedTuple):
    sessions: list[RecordedSession]
    paths: list[Path]

    def find_path(self, name: str | None) -> Path:
        """Return the file that has the path `name` in a case, or else the common path of all files."""
        paths = [path for path in self.paths if name and name.endswith(get_segment_name(path))] or self.paths
        return Path(os.path.commonpath(path.absolute() for path in paths))

    def read_files(self) -> Files:
        """Read the files by their paths in a case. Another project's conflicting files get their own directory."""
        files: Files = {}
        for path in self.paths:
            name = ("" if _has_case_path(path) else "chats/") + get_segment_name(path)
            marker = _get_project_directory(path) / PROJECT_ROOT_FILE_NAME
            root = marker.read_bytes() if marker.is_file() else None
            prefix, project_number = "", 0
            while prefix + name in files or (root and files.get(prefix + PROJECT_ROOT_FILE_NAME, root) != root):
                prefix = f"chats/project-{(project_number := project_number + 1)}/"
            files[prefix + name] = path.read_bytes()
            if root:
                files[prefix + PROJECT_ROOT_FILE_NAME] = root
        return files


class RecordingSet:
    def __init__(self, path: Path) -> None:
        """Find the recordings at `path`. Raises SetupError if there are none."""
        discovery = discover_sessions([path])
        if path.is_file():
            discovery = discover_sessions([path, *_find_subagent_directories(path, discovery.sessions)])
        self._sessions = discovery.sessions
        self._paths = list(dict.fromkeys(path for session in discovery.sessions for path in _get_paths(session)))
        session_paths = set(self._paths)
        self._other_paths = [file for file in _find_project_files(path) if file not in session_paths]
        """Files that have no session, or only duplicate one."""
        if not self._sessions and not self._other_paths:
            raise SetupError(f"There are no sessions in the recordings. {CONVERT_HINT}")
        stems = set(map(_get_stem, session_paths))
        errors = [finding for finding in discovery.findings if finding.severity == "error"]
        unreadable_paths = {Path(error.recording.file) for error in errors if error.recording}
        self.unreadable_count = sum(_get_stem(file) not in stems for file in unreadable_paths)

    def group_sessions(self) -> list[SessionGroup]:
        """Group each session with its subagents, and with any session that shares a file with it."""
        parents: dict[object, object] = {}  # A union-find forest of session IDs and file stems

        def find_root(key: object) -> object:
            while (parent := parents.get(key, key)) != key:
                parents[key] = key = parents.get(parent, parent)
            return key

        for session in self._sessions:
            for path in _get_paths(session):
                for key in (_get_stem(path), *_find_agent_ids(path), session.enclosing_session or session.id):
                    parents[find_root(key)] = find_root(session.id)
        groups: dict[object, SessionGroup] = {}
        for session in self._sessions:
            groups.setdefault(find_root(session.id), SessionGroup([], [])).sessions.append(session)
        if len(groups) <= 1:
            return [SessionGroup(self._sessions, self._paths + self._other_paths)]
        for path in self._paths + self._other_paths:
            if group := groups.get(find_root(_get_stem(path))):
                group.paths.append(path)
        return list(groups.values())

    def group_projects(self) -> list[SessionGroup]:
        """Group each project's files, up to about _MAX_BATCH_BYTES, since a converter can fail on a combination."""
        session_groups = [group.paths for group in self.group_sessions()]
        grouped_paths = {path for paths in session_groups for path in paths}
        batches: dict[Path, list[SessionGroup]] = {}
        sizes: Counter[Path] = Counter()
        for paths in [*session_groups, [path for path in self._other_paths if path not in grouped_paths]]:
            for project, project_paths in groupby(sorted(paths, key=_get_project_directory), _get_project_directory):
                if project not in batches or sizes[project] > _MAX_BATCH_BYTES:
                    batches.setdefault(project, []).append(SessionGroup([], []))
                    sizes[project] = 0
                for path in project_paths:
                    batches[project][-1].paths.append(path)
                    sizes[project] += path.stat().st_size
        return [batch for project_batches in batches.values() for batch in project_batches]


def _get_paths(session: RecordedSession) -> list[Path]:
    return [copy.path for segment in session.segments for copy in (segment, *segment.copies)]


def _get_project_directory(path: Path) -> Path:
    return Path(os.path.abspath(path)).parents[get_segment_name(path).count("/")]  # noqa: PTH100


def _get_stem(path: Path) -> Path:
    """Return the path that a journal, its legacy document and their side files have in common."""
    return path.with_name(path.name.partition(".json")[0] or path.name)


def _find_project_files(path: Path) -> Iterable[Path]:
    """Yield the files under `path` that a converter could mistake for a recording."""
    for file in sorted(path.rglob("*.json*")):
        if _has_case_path(file) and file.is_file() and os.access(file, os.R_OK):
            yield file


def _has_case_path(path: Path) -> bool:
    """Return whether `path` is under a `chats` directory, or is a log or checkpoint beside one."""
    is_side_file = path.name == LOG_FILE_NAME or path.name.startswith("checkpoint-")
    return get_segment_name(path).startswith("chats/") or (is_side_file and path.with_name("chats").is_dir())


def _find_subagent_directories(path: Path, sessions: list[RecordedSession]) -> list[Path]:
    """Return the subagent directories of `sessions`, which are in the file `path`, recursively."""
    chats = _get_project_directory(path) / "chats"
    directories: list[Path] = []
    pending = list(sessions)
    while pending:
        directory = chats / to_directory_name(pending.pop().id)
        if directory.is_dir() and directory not in directories:
            directories.append(directory)
            pending += discover_sessions([directory]).sessions
    return directories


def _find_agent_ids(path: Path) -> Iterable[str]:
    for literal in set(_AGENT_ID.findall(path.read_bytes())):
        with suppress(NotJsonError):
            yield decode(literal)
