"""A temporary home and project, and the processes that run in them."""

import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gemini_conformance.capture.model import MockModel
from gemini_conformance.capture.releases import find_required_program, get_cache_directory
from gemini_conformance.capture.script import Scenario, ScenarioError
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.jsonio import JsonObject
from gemini_conformance.util.process_tree import ProcessTree
from gemini_conformance.util.temporary import create_temporary_directory

NODE_SCRIPTS = Path(__file__).with_name("node")
_PLACEHOLDER_ROOT = "/tmp/demo"
"""Replaces the sandbox's path in exported files."""
_CLOCK_START = datetime(2027, 1, 1, 10, tzinfo=UTC)
_WAIT_TIMEOUT_SECONDS = 90.0

_DEFAULT_FILES = {"a.txt": "alpha\n", "b.txt": "beta\n", "../.env": ""}  # The CLI loads the nearest `.env`.
_HIDDEN_UI = dict.fromkeys(("showShortcutsHint", "showSpinner", "showUserIdentity", "useBackgroundColor"), False)
_SETTINGS: JsonObject = {
    "advanced": {"autoConfigureMemory": False},
    "general": {
        "enableAutoUpdate": False,
        "enableAutoUpdateNotification": False,
        "sessionRetention": {"enabled": False},
    },
    "ide": {"enabled": False, "hasSeenNudge": True},
    "model": {"disableLoopDetection": True, "skipNextSpeakerCheck": True},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    "telemetry": {"enabled": False},
    "tools": {"shell": {"enableInteractiveShell": False}, "useRipgrep": False},
    "ui": {"hideBanner": True, "hideContextSummary": True, "hideFooter": True, "hideTips": True, **_HIDDEN_UI},
}
_ENVIRONMENT = {
    "GEMINI_API_KEY": "mock",
    "GEMINI_CLI_NO_RELAUNCH": "true",
    "GEMINI_FORCE_FILE_STORAGE": "true",
    "GEMINI_TELEMETRY_ENABLED": "false",
    "METADATA_SERVER_DETECTION": "none",
    "NO_BROWSER": "true",
    "NO_UPDATE_NOTIFIER": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "LANG": "C.UTF-8",
    "TERM": "xterm-256color",
    "TZ": "UTC",
} | {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Demo"), ("EMAIL", "demo@example.com"), ("DATE", _CLOCK_START.isoformat()))
}


class Sandbox:
    def __init__(self, root: Path, model: MockModel, stop_event: threading.Event, *, is_retry: bool) -> None:
        self.root, self.home, self.project = root, root / "home", root / "project"
        self.model, self._stop_event, self.is_retry = model, stop_event, is_retry
        self.typed_inputs: list[str] = []
        self.acp_session_id: str | None = None
        self.screen_text: str | None = None
        self._environment = _ENVIRONMENT
        self._clock = _CLOCK_START.timestamp() - 60

    def create_files(self, scenario: Scenario) -> None:
        settings = deepcopy(_SETTINGS)
        for name, value in scenario.settings.items():
            *groups, leaf_key = name.split(".")
            group = settings
            for key in groups:
                group = group.setdefault(key, {})
            group[leaf_key] = value
        files = {**_DEFAULT_FILES, "../home/.gemini/settings.json": json.dumps(settings), **scenario.files}
        for name, content in files.items():
            path = Path(os.path.normpath(self.project / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            if name.startswith("../bin/"):
                path.chmod(0o755)
        self._environment = _ENVIRONMENT | dict(scenario.environment)
        (self.root / "tmp").mkdir()
        if scenario.git:
            self.run_process(["git", "init", "-q", "-b", "main"], may_fail=True)

    def advance_clock(self, *, same_minute: bool) -> None:
        """Set the time at which the next process starts."""
        self._clock = self._clock + 20 if same_minute else (self._clock // 60 + 1) * 60

    @contextmanager
    def start_process(self, command: Sequence[str], **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Start `command` without the user's environment, and kill its process tree when the block exits."""
        self.screen_text = None
        node_directory = Path(find_required_program("node")).parent
        search_path = (self.root / "bin", node_directory, os.environ.get("PATH", os.defpath))
        environment = self._environment | {
            "PATH": os.pathsep.join(map(str, search_path)),
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "GEMINI_CLI_HOME": str(self.home),
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(self.root / "no-system-settings.json"),
            "GEMINI_CLI_SYSTEM_DEFAULTS_PATH": str(self.root / "no-system-defaults.json"),
            "GOOGLE_GEMINI_BASE_URL": f"http://127.0.0.1:{self.model.server_port}",
            "NODE_COMPILE_CACHE": str(get_cache_directory() / "compiled"),
            "CAPTURE_PORT": str(self.model.server_port),
            "CAPTURE_CLOCK": str(int(self._clock * 1000)),
        }
        with (self.root / "log").open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **streams}
            try:
                tree = ProcessTree(command, environment, cwd=self.project, **streams)
            except OSError as error:
                raise ScenarioError(f"{command[0]} could not start: {error.strerror}") from None
        with tree.root as process:
            try:
                yield process
            finally:
                tree.end()

    def run_process(self, command: Sequence[str], *, may_fail: bool = False) -> None:
        with self.start_process(command) as process:
            self.wait_until(lambda: process.poll() is not None, "the process to exit")
        if process.returncode and not may_fail:
            raise self.make_error(f"it exited with status {process.returncode}")

    def wait_until(self, condition: Callable[[], object], description: str) -> None:
        """Poll `condition` until it is true. A timeout error quotes `description`."""
        deadline = time.monotonic() + _WAIT_TIMEOUT_SECONDS
        while not condition():
            self.model.reject_unexpected_requests()
            if self._stop_event.wait(0.02) or time.monotonic() > deadline:
                raise self.make_error(f"timed out waiting for {description}")

    def read_output_tail(self) -> str:
        """Return the end of the current process's screen, or of its log if it has no terminal."""
        if self.screen_text is not None:
            return " ".join(re.sub("[\u2500-\u259f]", " ", self.screen_text).split())[-600:]
        return " ".join((self.root / "log").read_text(encoding="utf-8", errors="replace").split())[-400:]

    def make_error(self, cause: str) -> ScenarioError:
        return ScenarioError(f"{cause}. Last output: {self.read_output_tail()}")

    def find_chats_directory(self) -> Path:
        directories = list(self.home.glob(".gemini/tmp/*/chats"))
        if len(directories) != 1 or not any(directories[0].iterdir()):
            raise ScenarioError("expected exactly one non-empty ~/.gemini/tmp/*/chats directory")
        return directories[0]

    def export_recordings(self, target: Path, *, export_all_files: bool) -> None:
        """Copy the recordings to `target`, with placeholders for the sandbox's path and the project's hash."""
        placeholder_hash = compute_sha256(f"{_PLACEHOLDER_ROOT}/{self.project.name}")
        replacements = {str(self.root): _PLACEHOLDER_ROOT, compute_sha256(str(self.project)): placeholder_hash}
        source = self.find_chats_directory().parent
        patterns = ["**/*"] if export_all_files else [".project_root", "chats/**/*"]
        for file in (path for pattern in patterns for path in source.glob(pattern) if path.is_file()):
            data = file.read_bytes()
            for actual, placeholder in replacements.items():
                data = data.replace(actual.encode(), placeholder.encode())
            target_path = target / file.relative_to(source)
            target_path.parent.mkdir(parents=True, exist_ok=True)
            target_path.write_bytes(data)


@contextmanager
def create_sandbox(scenario: Scenario, stop_event: threading.Event, *, is_retry: bool = False) -> Iterator[Sandbox]:
    """Yield a sandbox with the files and settings of `scenario`. Setting `stop_event` aborts any wait in it."""
    # TMPDIR can be under the user's home or a repository, whose files the CLI would find.
    with create_temporary_directory(Path("/tmp")) as root, MockModel() as model:
        sandbox = Sandbox(root.resolve(), model, stop_event, is_retry=is_retry)
        sandbox.create_files(scenario)
        yield sandbox


def build_node_command(*arguments: str | Path) -> list[str]:
    """Return the command that runs a script with a fake clock, and with network access to the mock model only."""
    return [find_required_program("node"), "--import", (NODE_SCRIPTS / "confine.mjs").as_uri(), *map(str, arguments)]
