"""The `fuzz` command."""

from pathlib import Path
from typing import Any

import click

import gemini_conformance as kit
from gemini_conformance.cli import options, progress
from gemini_conformance.cli.report_options import report_command
lazy from gemini_conformance.findings import format_count
lazy from gemini_conformance.suite.scope import get_scope
lazy from gemini_conformance.util.workers import get_cpu_count


@click.command(cls=options.ConverterCommand, context_settings={"allow_interspersed_args": False, "show_default": True})
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@options.add_converter
@options.known_rules
@options.baseline
@click.option("--examples", type=click.IntRange(1), default=100, metavar="N", help="Recordings to generate.")
@click.option("--seed", type=int, default=0, metavar="N", help="Another seed gives other recordings.")
@click.option("--all-writers", is_flag=True, help="Also write the $patch records of later releases.")
@click.option("--save", type=Path, default="fuzz-failures", metavar="DIR", help="Where to save a failing case.")
@click.option("--shrink-time", type=click.FloatRange(0), default=30, metavar="SECONDS", help="Timeout for shrinking.")
@options.make_jobs_option("Processes to use")
@report_command
def fuzz(spec: options.ConverterSpec, jobs: int | None, **search: Any) -> kit.Report:
    """Run a converter on generated recordings, and save the smallest that it fails as a case.

    COMMAND is the same as for `run`. Without it, here or in the settings, the reference converter is checked against
    the generator's ground truth. To search past a known bug, name its rule with --known-rule.

    \b
    Example:
      gemini-conformance fuzz -- my-converter {input} {output}
    """
    if not spec:
        options.warn_about_reference()
    converter = spec.load()
    with progress.show_progress(search["examples"]) as bar:
        result = kit.fuzz_converter(converter, **search, jobs=jobs or get_cpu_count(), on_example=bar.advance)
    summary = f"Tried {format_count(result.examples, 'recording')} from seed {search['seed']}."
    if result.known:
        summary += f" Went past known failures of {', '.join(finding.rule.id for finding in result.known)}."
    if result.saved and spec:
        # The project's settings would select other cases, and replace its reports.
        rerun = spec.format_command("run", "--config", "none", "--corpus", str(result.saved))
        summary += f" Rerun the smallest failure with `{rerun}`."
    elif result.saved:
        summary += f" The smallest failure is in {result.saved}."
    scope = [limit.why for limit in get_scope(converter).limits]
    return kit.Report("fuzz", result.verdict.findings, summary, result.verdict, known=result.known, scope=scope)
