"""Present recordings to a converter as a home directory, which contains `.gemini/tmp/<project>/chats/`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from gemini_conformance.conversion.runner import convert
from gemini_conformance.native.layout import REGISTRY_NAMES
from gemini_conformance.suite.cases import Case
from gemini_conformance.suite.converters import Converter, Reference, get_input_mode
from gemini_conformance.suite.new_cases import cases_from
from gemini_conformance.util.errors import SetupError, format_os_error
from gemini_conformance.util.temporary import create_temporary_directory

PROJECTS_DIRECTORY = Path(".gemini", "tmp")


def can_present(case: Case, converter: Converter) -> bool:
    """Return False for a home case, unless `converter` reads homes."""
    return isinstance(converter, Reference) or get_input_mode(converter).whole_home or not case.is_home


def get_project_directory(input_directory: Path, converter: Converter) -> Path:
    """Return where `converter` expects the files of a single project."""
    return input_directory / PROJECTS_DIRECTORY / "project" if get_input_mode(converter).whole_home else input_directory


def copy_input(case: Case, input_directory: Path, converter: Converter) -> Path:
    """Create `converter`'s `input_directory` for `case`. Return the directory that corresponds to `case.folder`."""
    case_directory = input_directory if case.is_home else get_project_directory(input_directory, converter)
    case.copy_input(case_directory)
    return case_directory


@contextmanager
def create_home_case(recordings: Path) -> Iterator[list[Case]]:
    """Like `cases_from`, but yield one case that has all the projects, and their registry files."""
    with cases_from(recordings) as project_cases, create_temporary_directory() as home:
        projects_directory = home / PROJECTS_DIRECTORY
        try:
            projects_directory.mkdir(parents=True)
            for index, case in enumerate(project_cases):
                source = Path(case.name)
                if (target := projects_directory / source.name).exists():
                    target = projects_directory / f"{source.name}-{index}"
                shutil.rmtree(case.expected)
                case.folder.rename(target)
                for name in REGISTRY_NAMES if source.parent.name == PROJECTS_DIRECTORY.name else ():
                    registry, copy = source.parents[1] / name, projects_directory.parent / name
                    if registry.is_file() and not copy.exists():
                        shutil.copyfile(registry, copy)
        except OSError as error:
            raise SetupError(f"Cannot copy the recordings in {recordings}. {format_os_error(error)}") from None
        convert(projects_directory, home / "expected", use_cache=False)
        unconvertible = [*case.manifest.unconvertible for case in project_cases]
        manifest = replace(project_cases[0].manifest, unconvertible=unconvertible)
        yield [Case(str(recordings), home, home / "expected", manifest)]
