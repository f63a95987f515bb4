"""The `compare` command."""

import sys
from typing import Any

import click

import gemini_conformance as kit
from gemini_conformance.cli import options, progress
from gemini_conformance.cli.report_options import ReportFiles, emit_reports, report_options
lazy from gemini_conformance.suite.command_lines import split_words
lazy from gemini_conformance.suite.converters import Converter
lazy from gemini_conformance.suite.named_scopes import SCOPES

_MINE = "mine"


@click.command(cls=options.ConverterCommand)
@click.argument("implementations", nargs=-1, metavar="[IMPLEMENTATION]...")
@options.add_converter
@options.add_selection
@options.make_jobs_option("Cases at a time")
@report_options(("text", "json", "markdown", "html"))
def compare(
    implementations: tuple[str, ...],
    spec: options.ConverterSpec,
    selection: dict[str, Any],
    jobs: int | None,
    format_name: str,
    report_files: ReportFiles,
) -> None:
    """Judge several implementations on the same cases, and show them side by side.

    Each is `reference`, the name of an adapter, NAME=COMMAND for a converter, or `mine` for the one that the
    settings name. NAME:WORD,WORD=COMMAND adds an adapter and scopes. With none, `reference` and `mine` are compared.
    The exit status is 1 when any has a violation.

    \b
    Example:
      gemini-conformance compare reference ccusage 'new=node convert.js {input} {output}'
    """
    cases = kit.select_cases(**selection)
    implementations = implementations or ("reference", _MINE)
    if spec and _MINE not in implementations and not any("=" in text for text in implementations):
        click.echo(f"The converter of the settings is not compared. Add `{_MINE}` for that.", err=True)
    converters = dict(_parse_implementation(text, spec) for text in implementations)
    if len(converters) < len(implementations):
        raise kit.SetupError("Two implementations have the same name.")
    with progress.show_progress(len(cases) * len(converters)) as bar:
        comparison = kit.compare(converters, cases, jobs=jobs, on_result=bar.record_case)
    files = ((path, kit.render_comparison(comparison, name)) for name, path in report_files)
    emit_reports(kit.render_comparison(comparison, format_name), files)
    sys.exit(0 if comparison.passed else 1)


def _parse_implementation(text: str, spec: options.ConverterSpec) -> tuple[str, Converter]:
    """Parse the IMPLEMENTATION argument `text`. Command-line options apply to all of them, settings only to `mine`."""
    if text == _MINE:
        if not spec:
            raise kit.SetupError("The settings name no converter. Give implementations, such as NAME=COMMAND.")
        return text, spec.load()
    label, equals, command_line = text.partition("=")
    name, _, modifier_list = label.partition(":")
    try:
        command = split_words(command_line)
    except ValueError as error:
        raise kit.SetupError(f"Cannot read the command of {name}: {error}.") from None
    if not name or (equals and not command) or "{input}" in label:
        raise kit.SetupError(f"{text} is not NAME=COMMAND.")
    modifiers = modifier_list.split(",") if modifier_list else []
    adapters, scope = [word for word in modifiers if word not in SCOPES], [word for word in modifiers if word in SCOPES]
    if len(adapters) > 1:
        raise kit.SetupError(f"{label} can name one adapter, and these scopes: {', '.join(SCOPES)}.")
    if not (adapters or command or name == "reference"):
        adapters = [name]
    elif command and spec.adapter and not options.is_from_settings("adapter"):
        adapters = adapters or [spec.adapter]
    scope += [] if options.is_from_settings("scope") else spec.scope
    keep_alive = spec.keep_alive and bool(command) and "{input}" not in command_line
    whole_home = spec.whole_home and not options.is_from_settings("whole_home")
    incremental = spec.incremental and not options.is_from_settings("incremental")
    adapter = next(iter(adapters), None)
    return name, options.ConverterSpec(
        command, adapter, scope, keep_alive, spec.timeout, whole_home, incremental
    ).load()
