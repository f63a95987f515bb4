"""The `check` command."""

from collections import Counter
from pathlib import Path
lazy import shutil

import click

import gemini_conformance as kit
from gemini_conformance.cli import options, progress
from gemini_conformance.cli.options import ConverterSpec
from gemini_conformance.cli.report_options import report_command
lazy from gemini_conformance.conversion.families import group_families
lazy from gemini_conformance.findings import downgrade_errors, format_count
lazy from gemini_conformance.native.discovery import discover_sessions
lazy from gemini_conformance.redaction.session_secrets import merge_secrets
lazy from gemini_conformance.suite.baseline.known import (
    partition_findings,
    partition_result_findings,
    read_known_rules,
    require_kept_facts,
    suggest_known_rules,
)
lazy from gemini_conformance.suite.converters import Function, get_input_mode
lazy from gemini_conformance.suite.homes import create_home_case
lazy from gemini_conformance.util.temporary import create_temporary_directory
lazy from gemini_conformance.util.workers import get_cpu_count


class _CheckCommand(options.ConverterCommand):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        """Parse the words after `RECORDINGS --` as COMMAND, or as OUTPUT if there is one and it has no `{input}`."""
        separator_index = arguments.index("--") if "--" in arguments else len(arguments)
        leading, command = arguments[:separator_index], arguments[separator_index + 1 :]
        if command and not isinstance(self.make_parser(context).parse_args(list(leading))[0].get("recordings"), str):
            leading, command = arguments, []  # This `--` only escapes paths that start with a dash.
        remaining = super().parse_args(context, list(leading))
        may_be_output = len(command) == 1 and "{input}" not in command[0]
        if may_be_output and not (context.params["keep_alive"] or context.params["output"]):
            context.params["output"], command = Path(command[0]), []
        context.params["command"] = command
        return remaining


@click.command(cls=_CheckCommand)
@click.argument("recordings", type=Path)
@click.argument("output", type=Path, required=False, metavar="[OUTPUT | -- COMMAND...]")
@options.add_converter
@options.known_rules
@options.baseline
@options.make_jobs_option("Processes to use")
@report_command
def check(
    recordings: Path,
    output: Path | None,
    spec: ConverterSpec,
    known_rules: tuple[str, ...],
    baseline: Path | None,
    jobs: int | None,
) -> kit.Report:
    """Judge a converter on any RECORDINGS: by its existing OUTPUT, or else by running it.

    Each is a file or a directory. Sessions are matched by ID, not by file name. COMMAND is the same as for `run`,
    here or in the settings, and gets a copy of one project's recordings at a time, or of all with --whole-home.

    \b
    Examples:
      gemini-conformance check ~/.gemini/tmp my-output/
      gemini-conformance check ~/.gemini/tmp -- my-converter {input} {output}
    """
    if output and click.get_current_context().params["command"]:
        raise click.UsageError("Give OUTPUT or a command, but not both.")
    if not (output or spec):
        raise click.UsageError("Give the converter's OUTPUT, or its command after `--` or in the settings.")
    baseline_rules = read_known_rules(baseline)
    if output:
        verdict, scope = _check_output(recordings, output, spec, jobs or get_cpu_count())
        verdict.findings, known = partition_findings(verdict.findings, known_rules)
    else:
        converter, known = spec.load(), []
        create_cases = create_home_case if get_input_mode(converter).whole_home else kit.cases_from
        with create_cases(recordings) as cases, progress.show_progress(len(cases)) as bar:
            run = kit.run(converter, cases, jobs=jobs, on_result=bar.record_case)
        for result in run.results:
            result.verdict.findings, known_in_case = partition_result_findings(result, known_rules)
            known += known_in_case
        verdict, scope = run.verdict, run.scope
        unreadable = discover_sessions([recordings]).findings  # They are not bugs of the converter.
        verdict.findings += downgrade_errors(unreadable, {finding.rule.id for finding in unreadable})
    known = require_kept_facts(verdict, known)
    verdict.findings = suggest_known_rules(verdict.findings, baseline_rules)
    sessions = format_count(verdict.sessions, "session")
    summary = f"A partial result: judged {sessions}." if scope.limits else f"Judged {sessions}."
    if known:
        known_counts = Counter(finding.rule.id for finding in known).most_common()
        counts = ", ".join(f"{count} of {rule}" for rule, count in known_counts)
        summary += f" Known failures: {counts}."
    report = kit.Report("check", verdict.findings, summary, verdict, known=known, converter=str(output or ""))
    report.scope = [limit.why for limit in scope.limits]
    report.share = spec.format_command("cases", "add", str(recordings), "--to", "cases")
    report.share += "" if spec else " -- COMMAND"
    return report


def _check_output(recordings: Path, output: Path, spec: ConverterSpec, jobs: int) -> tuple[kit.Verdict, kit.Scope]:
    def copy_output(_input: Path, raw_directory: Path) -> None:
        if output.is_dir():
            shutil.copytree(output, raw_directory, dirs_exist_ok=True)
        else:
            shutil.copy(output, raw_directory)

    with create_temporary_directory() as directory, progress.show_progress() as bar:
        scope, asr_path = kit.named_scope(spec.scope), output
        if spec.adapter and (spec.command or options.is_on_command_line("adapter")):  # Otherwise it runs a tool itself.
            adapter = kit.load_adapter(spec.adapter, Function(copy_output))
            scope, asr_path = kit.named_scope(spec.scope, adapter.scope), directory
            if failure := adapter.convert(recordings, asr_path):
                families = group_families(discover_sessions([recordings]).sessions)
                cause = merge_secrets(f.find_secrets() for f in families).mask(failure.full_message, keep_words=True)
                raise kit.SetupError(f"Cannot read {output} with the adapter {spec.adapter}. {cause}")
            shutil.rmtree(asr_path / "raw")
        return kit.check(recordings, asr_path, jobs=jobs, on_progress=bar.set_position, scope=scope), scope
