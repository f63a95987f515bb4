"""The `cases` and `explain` commands."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import click

import gemini_conformance as kit
from gemini_conformance.cli import options, progress
from gemini_conformance.cli.report_options import format_option
lazy from gemini_conformance.findings import format_count
lazy from gemini_conformance.report import rulebook
lazy from gemini_conformance.report.text import escape_text
lazy from gemini_conformance.suite.features.detection import FEATURES
lazy from gemini_conformance.util.workers import get_cpu_count


@click.group()
def cases() -> None:
    """List or export the corpus, or make cases of your own recordings."""


@cases.command("list")
@options.case
@format_option
def list_cases(patterns: tuple[str, ...], format_name: str) -> None:
    """Show each case's name, evidence and purpose."""
    selected_cases = kit.load_cases(patterns)
    if format_name == "json":
        fields = ("why", "evidence", "writer", "scenario", "rules")
        descriptions = [
            {"name": case.name, "pinned": case.is_pinned, **{name: getattr(case.manifest, name) for name in fields}}
            for case in selected_cases
        ]
        click.echo(json.dumps({"cases": descriptions, "findings": []}, indent=2))
        return
    width = max(len(case.name) for case in selected_cases)
    for case in selected_cases:
        evidence = f"{case.manifest.evidence} {case.manifest.writer or ''}"
        click.echo(f"{case.name:<{width}}  {evidence:<14}  {case.manifest.why}")


@cases.command()
@click.argument("directory", type=Path, metavar="DIR")
@options.case
@click.option(
    "--output-format", type=click.Choice(["asr", "atif"]), default="asr", help="Format of the expected output."
)
def export(directory: Path, patterns: tuple[str, ...], output_format: str) -> None:
    """Write the cases as plain files, each with its expected output."""
    exported = kit.export_cases(directory, kit.load_cases(patterns), output_format=output_format)
    click.echo(escape_text(f"Wrote {format_count(len(exported), 'case')} to {directory}."))


@cases.command(cls=options.ConverterCommand, context_settings={"show_default": True})
@click.argument("recordings", type=Path)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--to", type=Path, required=True, metavar="DIR", help="Parent directory of the new cases.")
@options.add_converter
@click.option("--shrink-time", type=click.FloatRange(0), default=30, metavar="SECONDS", help="Timeout for each rule.")
def add(recordings: Path, to: Path, spec: options.ConverterSpec, shrink_time: float) -> None:
    """Make cases of private recordings, scrubbed so that they are safe to share.

    RECORDINGS is a file or a directory, and each session in it becomes a case. If COMMAND, which is the same as for
    `run`, fails on them, each rule that it breaks gets the smallest case that still breaks it.

    \b
    Example:
      gemini-conformance cases add ~/.gemini/tmp --to cases -- my-converter {input} {output}
    """
    if spec.command and Path(spec.command[0]).suffix.startswith(".json"):
        raise kit.SetupError("RECORDINGS is one file or one directory. For several files, pass their directory.")
    converter = spec.load() if spec else ()
    with progress.show_status_line() as set_status:
        addition = kit.add_cases(
            recordings, to, converter, shrink_time=shrink_time, on_step=set_status, jobs=get_cpu_count()
        )
    for line in _format_addition(addition, to, spec):
        click.echo(escape_text(line))
    sys.exit(0 if addition.passed else 1)


def _format_addition(addition: kit.Addition, to: Path, spec: options.ConverterSpec) -> Iterator[str]:
    yield from addition.notes
    for added in addition.added:
        yield f"Wrote {added.case.folder}"
        if added.finding:
            yield f"  {added.finding.rule.id}: {added.finding.full_message}"
        if not added.is_smallest:
            yield "  A longer --shrink-time may make it smaller."
    if addition.added:
        yield from ("", "Kept from the recordings")
        yield "  gemini-cli's own keys and statuses, token counts, booleans, short intervals, and rough lengths"
        for kind in addition.added[0].kept:
            if names := sorted({name for added in addition.added for name in added.kept[kind]}):
                yield f"  {kind}: {', '.join(names)}"
        yield ""
        directory = addition.added[0].case.folder if len(addition.added) == 1 else to / "*"
        yield f"Read {directory / 'chats'} before you share {'it' if len(addition.added) == 1 else 'them'}."
        rerun = spec.format_command("run", "--config", "none", "--corpus", str(to)) + ("" if spec else " -- COMMAND")
        yield f"Run {format_count(len(addition.added), 'case')} with: {rerun}"
    yield from addition.refusals


@click.command()
@click.argument("rule_id", metavar="[RULE | FEATURE]", required=False)
@format_option
def explain(rule_id: str | None, format_name: str) -> None:
    """Show what a rule requires and how to meet it, or list the rules."""
    if rule_id in FEATURES:
        description = {"name": rule_id, "advice": FEATURES[rule_id].advice}
        text = f"{rule_id}: {description['advice']}\nRun its cases with --feature {rule_id}."
        click.echo(json.dumps({"features": [description], "findings": []}, indent=2) if format_name == "json" else text)
        return
    rules = [kit.explain(rule_id)] if rule_id else list(kit.all_rules().values())
    if format_name == "json":
        corpus = kit.load_cases()
        descriptions = [rulebook.to_json_object(rule, corpus) for rule in rules]
        click.echo(json.dumps({"rules": descriptions, "findings": []}, indent=2))
    elif rule_id:
        click.echo(rulebook.render_text(rules[0], kit.load_cases()), nl=False)
    else:
        for rule in rules:
            click.echo(f"{rule.id:<33} {rule.statement}")
