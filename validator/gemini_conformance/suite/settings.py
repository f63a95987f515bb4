"""Read a project's TOML settings: the options of `run`, and the converter for every command."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from gemini_conformance.suite.cases import BUILTIN
from gemini_conformance.suite.command_lines import split_words
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.toml_file import parse_toml

SETTINGS_FILE = "gemini-conformance.toml"
SETTINGS_FILES = (SETTINGS_FILE, "pyproject.toml")
_TABLE = "gemini-conformance"
_REPEATABLE_OPTIONS = ("case", "area", "rule", "feature", "skip", "scope", "corpus", "forbid-loss", "report")


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """Each field is the option of the same name."""

    command: list[str] | str = []
    adapter: str | None = None
    scope: list[str] = []
    keep_alive: bool = False
    whole_home: bool = False
    incremental: bool = False
    case: list[str] = []
    area: list[str] = []
    rule: list[str] = []
    feature: list[str] = []
    skip: list[str] = []
    all_writers: bool = False
    corpus: list[str] = []
    jobs: Annotated[int, msgspec.Meta(ge=1)] | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0)] | None = None
    baseline: str | None = None
    forbid_loss: list[str] = []
    min_fidelity: list[str | float] | str | float = []
    keep: str | None = None
    format: str | None = None
    report: list[str] = []


def find_settings(directory: Path) -> Settings:
    if (directory / SETTINGS_FILE).exists(follow_symlinks=False):
        return read_settings(directory / SETTINGS_FILE)
    pyproject = directory / "pyproject.toml"
    # Do not parse a pyproject.toml that never mentions the kit: it may be invalid. UTF-16 has null bytes.
    data = pyproject.read_bytes().replace(b"\0", b"") if pyproject.is_file() else b""
    if _TABLE.encode() in data.replace(b"_", b"-") and (table := _read_table(pyproject)) is not None:
        return _parse_settings(table, str(pyproject), directory)
    return Settings()


def read_settings(path: Path) -> Settings:
    if (table := _read_table(path)) is None:
        raise SetupError(f"{path} has no [tool.{_TABLE}] table.")
    return _parse_settings(table, str(path), path.parent)


def override_settings(settings: Settings, values: dict[str, Any], directory: Path) -> Settings:
    """Return `settings` with `values` replacing its fields. Relative paths are resolved against `directory`."""
    table = {name.replace("_", "-"): _to_toml_value(value) for name, value in values.items()}
    overrides = _parse_settings(table, "The marker", directory)
    return msgspec.structs.replace(settings, **{name: getattr(overrides, name) for name in values})


def _to_toml_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_to_toml_value(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _read_table(path: Path) -> Any:
    """Return the settings table of the TOML file `path`, or None if a `pyproject.toml` has none."""
    try:
        document = parse_toml(path.read_bytes())
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise SetupError(f"{path} is not TOML: {error}.") from None
    tools = document["tool"] if isinstance(document.get("tool"), dict) else {}
    if _TABLE in tools:
        if key := next(_find_misplaced_keys(document, tools), None):
            raise SetupError(f"{path} has the setting `{key}` outside [tool.{_TABLE}]. Move it below that header.")
        return tools[_TABLE]
    # Ignoring a misnamed table would judge the reference converter, so the gate would always pass.
    if _TABLE in document or "gemini_conformance" in tools:
        raise SetupError(f"{path} has a misnamed table. Call it [tool.{_TABLE}].")
    return None if path.name == "pyproject.toml" else document


def _find_misplaced_keys(document: dict[str, Any], tools: dict[str, Any]) -> Iterator[str]:
    """Yield the settings that are above the table header, which TOML assigns to the root or the preceding table."""
    for table in (document, document.get("project"), document.get("build-system")):
        if isinstance(table, dict):
            yield from (key for key in table if key.replace("_", "-") in Settings.__struct_encode_fields__)
    own_table = tools[_TABLE]
    if isinstance(own_table, dict) and not own_table.keys() & {"command", "adapter"}:
        tables = [document]
        for table in tables:  # A breadth-first search, which appends to the list.
            tables += [value for value in table.values() if isinstance(value, dict)]
            if "{input}" in str(table.get("command")) or (not own_table and table.keys() & {"command", "adapter"}):
                yield "command" if "command" in table else "adapter"


def _parse_settings(table: Any, source: str, directory: Path) -> Settings:
    """Validate `table` and resolve its paths against `directory`. `source` names it in error messages."""
    try:
        settings = msgspec.convert(_normalize_table(table) if isinstance(table, dict) else table, Settings)
        command = split_words(settings.command) if isinstance(settings.command, str) else settings.command
    except (msgspec.ValidationError, ValueError) as error:
        raise SetupError(f"{source} has a wrong setting: {error}.") from None
    paths = {"baseline": settings.baseline, "keep": settings.keep}
    if settings.adapter and settings.adapter.endswith(".py"):
        paths["adapter"] = settings.adapter
    reports = [report.partition("=") for report in settings.report]
    return msgspec.structs.replace(
        settings,
        command=command,
        corpus=[name if name == BUILTIN else _format_corpus_path(directory / name) for name in settings.corpus],
        min_fidelity=settings.min_fidelity if isinstance(settings.min_fidelity, list) else [settings.min_fidelity],
        report=[f"{name}={directory / file}" if file else name for name, _, file in reports],
        **{name: str(directory / value) for name, value in paths.items() if value is not None},
    )


def _format_corpus_path(path: Path) -> str:
    """Return `path` as a string that is distinct from the name of the built-in corpus."""
    return f"./{BUILTIN}" if str(path) == BUILTIN else str(path)


def _normalize_table(table: dict[str, Any]) -> dict[str, Any]:
    """Wrap single values of repeatable options in lists. Raise ValueError for an unknown key or invalid value."""
    keys = Settings.__struct_encode_fields__
    for key, value in table.items():
        if key not in keys:
            close_matches = difflib.get_close_matches(key, keys, 1)
            hint = f"The nearest is `{close_matches[0]}`" if close_matches else f"Valid keys: {', '.join(keys)}"
            raise ValueError(f"`{key}`. {hint}")
        if any(isinstance(item, str) and "\0" in item for item in (value if isinstance(value, list) else [value])):
            raise ValueError(f"`{key}` contains a null character")
        if value == "" or (key in ("command", "corpus") and value == []):
            raise ValueError(f"`{key}` is empty")
    return table | {key: [table[key]] for key in _REPEATABLE_OPTIONS if isinstance(table.get(key), str)}
