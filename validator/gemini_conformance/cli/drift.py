"""The `capture` and `drift` commands."""

from pathlib import Path

import click

import gemini_conformance as kit
from gemini_conformance.cli import options, progress
from gemini_conformance.cli.report_options import report_command
lazy from gemini_conformance.drift.changes import read_accepted_changes
lazy from gemini_conformance.findings import format_count
lazy from gemini_conformance.report.drift_report import build_drift_report
lazy from gemini_conformance.report.text import escape_text

_WRITER_HELP = "A version or npm tag of @google/gemini-cli, or the path of an installed one."
_scenario_option = click.option(
    "--scenario", "patterns", multiple=True, metavar="NAME", help="Only scenarios with this name, directory or glob."
)
_jobs_option = options.make_jobs_option("Scenarios at a time", "twice the CPU count")


def _format_progress_label(writer: str, scenario_count: int) -> str:
    return escape_text(f"Recording {format_count(scenario_count, 'scenario')} with gemini-cli {writer}")


def _list_scenarios(context: click.Context, _option: click.Parameter, is_requested: bool) -> None:
    if is_requested:
        for scenario in kit.load_scenarios():
            click.echo(f"{scenario.name:<29} {scenario.about}")
        context.exit()


@click.command()
@click.option("--writer", default=kit.PINNED_WRITER, show_default=True, metavar="VERSION", help=_WRITER_HELP)
@click.option(
    "-o", "--output", type=Path, required=True, metavar="DIR", help="Output directory, for one case per scenario."
)
@_scenario_option
@_jobs_option
@click.option(
    "--list", is_flag=True, is_eager=True, expose_value=False, callback=_list_scenarios, help="Show the scenarios."
)
@report_command
def capture(writer: str, output: Path, patterns: tuple[str, ...], jobs: int | None) -> kit.Report:
    """Record the scenarios with the real gemini-cli.

    It needs Node.js and npm, but no account: the model is a mock on loopback, and HOME is a temporary directory.
    A release is installed into your cache on first use. `run --corpus DIR` judges a converter on the result.
    """
    scenarios = kit.load_scenarios(patterns)
    with progress.show_progress(len(scenarios), _format_progress_label(writer, len(scenarios))) as bar:
        result = kit.capture_writer(writer, output, scenarios, jobs=jobs, on_done=bar.advance)
    scenario_count = format_count(len(scenarios), "scenario")
    summary = f"Captured {len(result.cases)} of {scenario_count} with {result.writer} in {output}."
    return kit.Report("capture", result.findings, summary)


@click.command(cls=options.ConverterCommand)
@click.argument("arguments", nargs=-1, metavar="[PATH]... | --writer VERSION [-- COMMAND...]")
@click.option("--writer", metavar="VERSION", help=_WRITER_HELP)
@click.option("--accept", type=Path, metavar="FILE", help="The drift that this file lists is only a warning.")
@click.option("--accept-new", is_flag=True, help="First add the drift that is found to that file.")
@click.option("-o", "--output", type=Path, metavar="DIR", help="Keep the release's recordings.")
@_scenario_option
@_jobs_option
@options.add_converter
@click.option("--baseline", type=Path, metavar="FILE", help="Waive the rules that it lists for the same scenario.")
@report_command
def drift(
    arguments: tuple[str, ...],
    writer: str | None,
    accept: Path | None,
    accept_new: bool,
    output: Path | None,
    patterns: tuple[str, ...],
    jobs: int | None,
    spec: options.ConverterSpec,
    baseline: Path | None,
) -> kit.Report:
    """Show what differs from the pinned writer.

    With PATH, or with nothing for your own recordings: each new record kind, field, message type, part and status.

    With --writer: records the scenarios with that release (see `capture`), and says whether the converter COMMAND
    (see `run`) conforms on its recordings. It also reports changes of meaning, fixed texts that the release has
    lost, and disagreement with its own loader.
    """
    if accept_new and not accept:
        raise click.UsageError("--accept-new needs --accept FILE.")
    if writer is None and (output or patterns or jobs):
        raise click.UsageError("--output, --scenario and --jobs need --writer.")
    if writer is None and ("{input}" in " ".join(arguments) or options.is_on_command_line("keep_alive", "adapter")):
        raise click.UsageError("A command needs --writer. `check` judges its output for recordings that you have.")
    if accept and (accept.exists() or not accept_new):
        read_accepted_changes(accept)  # Validate the file before the slow capture.
    if writer is None:
        result = kit.drift_in(arguments)
    else:
        scenarios, spec = kit.load_scenarios(patterns), spec.with_command(arguments)
        converter, baseline = (spec.load(), baseline) if spec else ((), None)
        with progress.show_progress(len(scenarios), _format_progress_label(writer, len(scenarios))) as bar:
            result = kit.drift_of_writer(
                writer, converter, scenarios, output=output, baseline=baseline, jobs=jobs, on_done=bar.advance
            )
    if accept:
        result.accept(accept, add_new=accept_new, is_whole=writer is not None and not patterns)
    return build_drift_report(result)
