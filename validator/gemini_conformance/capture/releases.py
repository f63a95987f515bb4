"""Find a gemini-cli release at a path, or install it with npm into the user's cache."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.temporary import create_temporary_directory

PACKAGE = "@google/gemini-cli"
_EXACT_VERSION = re.compile(r"\d+\.\d+\.\d+(-[\w.-]+)?")
_TAG = re.compile(r"[a-z][a-z0-9-]*")
_RELATIVE_IMPORT = re.compile(rb'"\./([\w.-]+\.js)"')
_EXPORTS_RECORDER = re.compile(rb"\nexport \{[^}]*\bChatRecordingService\b")


class Release(msgspec.Struct, frozen=True):
    version: str
    directory: Path
    """The root of the npm package."""

    @property
    def entry(self) -> Path:
        return self.directory / "bundle" / "gemini.js"

    def read_modules(self) -> Iterator[tuple[Path, bytes]]:
        """Yield the path and code of each module that the entry point can import. A bundle has unused builds too."""
        paths = [self.entry]
        for path in paths:
            yield path, (code := path.read_bytes())
            imported = (path.with_name(name.decode()) for name in dict.fromkeys(_RELATIVE_IMPORT.findall(code)))
            paths += [module for module in imported if module not in paths and module.is_file()]

    def find_core_module(self) -> Path:
        """Return the module that exports `ChatRecordingService` and, from 0.39.0 on, `loadConversationRecord`."""
        for path, code in self.read_modules():
            if path.name.startswith(("dist-", "core-", "gemini")) and _EXPORTS_RECORDER.search(code):
                return path
        raise SetupError(f"No module of gemini-cli {self.version} exports ChatRecordingService.")


class _PackageManifest(msgspec.Struct):
    name: str
    version: str


def get_cache_directory() -> Path:
    return platformdirs.user_cache_path("gemini-conformance")


def find_required_program(name: str) -> str:
    """Return the path of `name`, which is `node` or `npm`, or raise SetupError."""
    if path := shutil.which(name):
        return path
    raise SetupError(f"Running gemini-cli needs Node.js 26 or later with npm, and `{name}` is not on PATH.")


def find_release(writer: str | Path) -> Release:
    """Return the release that `writer` names: a version or npm tag, which is installed on first use, or a path.

    Raises SetupError if Node.js or npm is missing, or there is no such release.
    """
    find_required_program("node")
    if isinstance(writer, str):
        if _EXACT_VERSION.fullmatch(version := writer.removeprefix("v")):
            return _install_cached(version)
        if _TAG.fullmatch(writer):
            with suppress(SetupError):  # A directory name can look like a tag.
                return _find_installed_release(Path(writer))
            return _install_cached(_run_npm("view", f"{PACKAGE}@{writer}", "version").strip())
    return _find_installed_release(Path(writer))


def _install_cached(version: str) -> Release:
    if not _EXACT_VERSION.fullmatch(version):
        raise SetupError(f"npm has no such release of {PACKAGE}.")
    prefix = get_cache_directory() / "writers" / version
    if not prefix.is_dir():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        # The rename makes the installation atomic.
        with create_temporary_directory(prefix.parent) as temporary_directory:
            staging_directory = temporary_directory / version
            options = ("--include=optional", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
            _run_npm("install", "--prefix", str(staging_directory), *options, f"{PACKAGE}@{version}")
            # Of the optional add-ons, the interactive shell needs the pseudoterminal. The keychain stays unreachable.
            for keychain_package in ("keytar", "@github/keytar"):
                shutil.rmtree(staging_directory / "node_modules" / keychain_package, ignore_errors=True)
            with suppress(OSError):  # Another process installed it first.
                staging_directory.rename(prefix)
    return _find_installed_release(prefix)


def _run_npm(*arguments: str) -> str:
    command = [find_required_program("npm"), *arguments, "--loglevel=error"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if result.returncode:
        cause = " ".join(result.stderr.replace("npm error", "").split())[:300]
        raise SetupError(f"`npm {arguments[0]}` failed for {PACKAGE}: {cause}")
    return result.stdout


def _find_installed_release(path: Path) -> Release:
    """Return the release at `path`: the package directory, a file in it, a symlink, or an npm prefix."""
    resolved = path.resolve()
    candidates = (resolved / "node_modules" / PACKAGE, resolved, *resolved.parents[:2]) if resolved.exists() else ()
    for directory in candidates:
        with suppress(OSError, msgspec.DecodeError):
            package = msgspec.json.decode((directory / "package.json").read_bytes(), type=_PackageManifest)
            if package.name == PACKAGE and (release := Release(package.version, directory)).entry.is_file():
                if not _EXACT_VERSION.match(package.version):
                    raise SetupError(f"The version {package.version} in {directory / 'package.json'} is not X.Y.Z.")
                return release
    raise SetupError(f"{path} is not a version, an npm tag, or an installed {PACKAGE} with a bundle/gemini.js.")
