"""The `run` command."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import gemini_conformance as kit
from gemini_conformance.cli import options, progress
from gemini_conformance.cli.report_options import report_command
lazy from gemini_conformance.findings import format_count
lazy from gemini_conformance.report.model import FailureArtifacts, group_by_writer, run_report
lazy from gemini_conformance.suite.homes import can_present
lazy from gemini_conformance.suite.selection import list_excluded_cases

_DEFAULT_BASELINE = Path("(the baseline)")
"""The value of `--write-baseline` without FILE."""


@click.command(cls=options.ConverterCommand, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@options.add_converter
@options.add_selection
@options.make_jobs_option("Cases at a time")
@click.option("--baseline", type=Path, metavar="FILE", help="Fail only on regressions against this file.")
@click.option(
    "--write-baseline",
    type=Path,
    is_flag=False,
    flag_value=_DEFAULT_BASELINE,
    metavar="[FILE]",
    help="Record this run's failures and losses. A different --baseline still gates.  [default FILE: the baseline]",
)
@click.option("--forbid-loss", multiple=True, metavar="NAME", help="Fail on this loss even if it is declared.")
@click.option("--min-fidelity", multiple=True, metavar="[AREA=]PERCENT", help="Fail below this fidelity.")
@click.option("--keep", type=Path, metavar="DIR", help="Save failing cases' files, and show how to rerun each.")
@report_command
def run(
    spec: options.ConverterSpec,
    selection: dict[str, Any],
    jobs: int | None,
    baseline: Path | None,
    write_baseline: Path | None,
    forbid_loss: tuple[str, ...],
    min_fidelity: tuple[str, ...],
    keep: Path | None,
) -> kit.Report:
    """Run a converter over the corpus, and judge it.

    In COMMAND, {input} is a directory with a case's chats/, and {output} an empty directory for one ATIF or ASR
    file per session. Without {output}, standard output is read. Without COMMAND, here or in the settings, the
    reference converter runs.

    \b
    Example:
      gemini-conformance run -- my-converter {input} {output}
    """
    if selection["shard"] and min_fidelity:
        raise kit.SetupError("--min-fidelity cannot be combined with --shard: a shard is not representative.")
    if write_baseline == _DEFAULT_BASELINE and not (write_baseline := baseline):
        raise click.UsageError("--write-baseline needs a FILE, since the settings name no baseline.")
    cases, corpus = kit.select_cases(**selection), selection["corpus"]
    if write_baseline and baseline and options.is_from_settings("baseline") and not baseline.exists():
        baseline = None
    gate = kit.Gate(baseline, write_to=write_baseline, min_fidelity=min_fidelity, corpus=corpus)
    if not spec and write_baseline and write_baseline.exists():  # The reference converter would empty it.
        raise kit.SetupError(f"There is no command, so {write_baseline} is unchanged. Put the converter after `--`.")
    if not spec:
        options.warn_about_reference()
    converter = spec.load()
    home_case_count = sum(not can_present(case, converter) for case in cases)
    run_cases = partial(kit.run, converter, cases, jobs=jobs, forbid_losses=forbid_loss, keep=keep)
    with progress.show_progress(len(cases) - home_case_count) as bar:
        suite_run = run_cases(on_result=bar.record_case, is_known=gate.knows)
    report = run_report(suite_run, gate.decide(suite_run))
    report.converter = spec.title or "the reference converter"
    # A rerun ignores the settings, so that it writes no report or baseline.
    rerun_options = ["--config", "none"] if click.get_current_context().meta.get("settings") else []
    rerun_options += [word for directory in corpus for word in ("--corpus", directory)]
    rerun_options += [word for loss in forbid_loss for word in ("--forbid-loss", loss)]
    report.rerun = lambda name: spec.format_command("run", "--case", name, *rerun_options)
    for result in suite_run.results:
        if result.kept:
            report.kept[result.case.name] = FailureArtifacts(str(result.kept), report.rerun(result.case.name))
    if selection["all_writers"]:
        report.writers = group_by_writer(result.case for result in suite_run.results)
    else:
        filters = {name: selection[name] for name in ("names", "areas", "rules", "features", "skip", "corpus")}
        report.left_out = group_by_writer(list_excluded_cases(**filters))
    if home_case_count:
        report.summary += f" --whole-home adds {format_count(home_case_count, 'case')}."
    if write_baseline:
        report.summary += f" Wrote {write_baseline}."
    return report
