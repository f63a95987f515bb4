"""Options that several commands share, and their defaults from the settings file."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
from click.core import ParameterSource
lazy import msgspec

import gemini_conformance as kit
lazy from gemini_conformance.suite.command_lines import join_words
lazy from gemini_conformance.suite.converters import Converter
lazy from gemini_conformance.suite.runner import DEFAULT_TIMEOUT
lazy from gemini_conformance.suite.settings import find_settings, read_settings

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_CONVERTER_SETTINGS = ("command", "adapter", "scope", "keep-alive", "whole-home", "incremental", "timeout", "baseline")
"""The other settings apply only to `run`."""

case = click.option(
    "--case", "patterns", multiple=True, metavar="NAME", help="Only cases with this name, directory or glob."
)
baseline = click.option(
    "--baseline", type=Path, metavar="FILE", help="Suggest --known-rule for the rules in this file. It waives nothing."
)
known_rules = click.option(
    "--known-rule",
    "known_rules",
    multiple=True,
    metavar="RULE",
    callback=lambda _context, _option, rule_ids: tuple(kit.explain(rule_id).id for rule_id in rule_ids),
    help="Treat the failures of this rule as known, and search past them.",
)


def make_jobs_option(description: str, default: str = "the CPU count") -> Decorator:
    help_text = f"{description}.  [default: {default}]"
    return click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help=help_text)


def add_selection(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add an option for each parameter of `select_cases`, and pass them to `command` as `selection`."""

    @case
    @click.option("--area", "areas", multiple=True, metavar="AREA", help="Only cases of this area, such as usage.")
    @click.option("--rule", "rules", multiple=True, metavar="RULE", help="Only cases that test this rule or glob.")
    @click.option("--feature", "features", multiple=True, metavar="NAME", help="Only cases with this feature.")
    @click.option("--skip", multiple=True, metavar="NAME", help="Exclude cases with this name, directory or glob.")
    @click.option("--all-writers", is_flag=True, help="Also run the cases of releases other than the pinned one.")
    @click.option("--shard", metavar="K/N", help="Only the Kth of N equal shards of the cases.")
    @click.option(
        "--corpus", multiple=True, metavar="DIR", help="Use exported or saved cases. `builtin` is the built-in corpus."
    )
    @functools.wraps(command)
    def wrapper(patterns: Sequence[str], **arguments: Any) -> Any:
        keys = ("areas", "rules", "features", "skip", "all_writers", "shard", "corpus")
        selection = {key: arguments.pop(key) for key in keys}
        return command(selection={"names": patterns, **selection}, **arguments)

    return wrapper


class ConverterSpec(NamedTuple):
    """A converter as the options and settings specify it. It is falsy if they specify none."""

    command: Sequence[str]
    adapter: str | None
    scope: Sequence[str]
    keep_alive: bool
    timeout: float
    whole_home: bool
    incremental: bool

    def __bool__(self) -> bool:
        return bool(self.command or self.adapter)

    def with_command(self, command: Sequence[str]) -> ConverterSpec:
        """Return a copy with `command`, if any. A command with `{input}` overrides the `keep-alive` setting."""
        if not command:
            return self
        is_single_case_command = is_from_settings("keep_alive") and any("{input}" in word for word in command)
        return self._replace(command=command, keep_alive=self.keep_alive and not is_single_case_command)

    @property
    def title(self) -> str:
        return " ".join(self.command) or self.adapter or ""

    def load(self) -> Converter:
        return kit.load_converter(**self._asdict())

    def format_command(self, *arguments: str) -> str:
        """Return the kit's command line with `arguments`, followed by the options that specify this converter."""
        words = ["gemini-conformance", *arguments, *(["--adapter", self.adapter] if self.adapter else [])]
        words += [word for name in self.scope for word in ("--scope", name)]
        words += ["--keep-alive"] if self.keep_alive else []
        words += ["--whole-home"] if self.whole_home else []
        words += ["--incremental"] if self.incremental else []
        words += ["--timeout", str(self.timeout)] if self.timeout != DEFAULT_TIMEOUT else []
        return join_words([*words, "--", *self.command] if self.command else words)


def add_converter(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the converter options, and pass them and any `command` argument to the function as `spec`."""

    @click.option(
        "--adapter", metavar="NAME", help="Adapter name or .py file, for a tool that writes neither ASR nor ATIF."
    )
    @click.option("--scope", multiple=True, metavar="NAME", help="Judge only a part, such as core-only.")
    @click.option(
        "--keep-alive/--no-keep-alive", help="Start COMMAND once for each job, and send it a line for each case."
    )
    @click.option(
        "--whole-home/--no-whole-home", help="{input} is a home with .gemini/, and can have several projects."
    )
    @click.option("--incremental/--no-incremental", help="Also judge a second read, after the recordings change.")
    @click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=60,
        show_default=True,
        metavar="SECONDS",
        help="The converter's timeout for one case.",
    )
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> Any:
        settings = click.get_current_context().meta.get("settings", {})
        spec = ConverterSpec(settings.get("command", ()), *map(arguments.pop, ConverterSpec._fields[1:]))
        return command(spec=spec.with_command(arguments.pop("command", ())), **arguments)

    return wrapper


class ConverterCommand(click.Command):
    """A command whose defaults come from a settings file."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        help_text = "Settings, or `none`.  [default: gemini-conformance.toml or pyproject.toml]"
        load = self._load_settings
        click.option("--config", metavar="FILE", is_eager=True, expose_value=False, callback=load, help=help_text)(self)

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        try:
            return super().parse_args(context, arguments)
        except click.BadParameter as error:
            if (option := error.param) and is_from_settings(option.name or ""):
                raise kit.SetupError(f"The setting `{option.opts[-1][2:]}` is wrong: {error.message}") from None
            raise

    def _load_settings(self, context: click.Context, _option: click.Parameter, file: str | None) -> None:
        if file == "none":
            return
        context.meta["settings_path"] = file and Path(file)
        values = msgspec.to_builtins(find_settings(Path()) if file is None else read_settings(Path(file)))
        keys = values if self.name == "run" else _CONVERTER_SETTINGS
        context.meta["settings"] = settings = {key: values[key] for key in keys if values[key]}
        names = {option.opts[-1]: option.name for option in self.params if option.name}
        context.default_map = {names[f"--{key}"]: value for key, value in settings.items() if f"--{key}" in names}


def is_from_settings(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is ParameterSource.DEFAULT_MAP


def is_on_command_line(*parameters: str) -> bool:
    return ParameterSource.COMMANDLINE in map(click.get_current_context().get_parameter_source, parameters)


def warn_about_reference() -> None:
    click.echo("There is no command, so the reference converter is judged.", err=True)
