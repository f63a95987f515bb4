"""Compile the hot modules with mypyc, given HATCH_BUILD_HOOKS_ENABLE=1. It leaves the checkout as it is."""

import shutil
import subprocess
import sys
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "gemini_conformance"
SETUP = """\
from mypyc.build import mypycify
from setuptools import setup
setup(packages=[], ext_modules=mypycify({arguments!r}, debug_level="0", group_name="{package}.compiled"))
"""


class Mypyc(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        self._temporary_directory = tempfile.TemporaryDirectory()
        build_directory = Path(self._temporary_directory.name)
        shutil.copytree(Path(self.root, "validator", PACKAGE), build_directory / PACKAGE)
        arguments = ["--follow-imports=silent", *(f"{PACKAGE}/{name}.py" for name in self.config["modules"])]
        (build_directory / "setup.py").write_text(SETUP.format(arguments=arguments, package=PACKAGE), encoding="utf-8")
        subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "--inplace"], cwd=build_directory, check=True)
        for library in (build_directory / PACKAGE).rglob(f"*{EXTENSION_SUFFIXES[0]}"):
            build_data["force_include"][str(library)] = library.relative_to(build_directory).as_posix()
        build_data["pure_python"], build_data["infer_tag"] = False, True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self._temporary_directory.cleanup()
