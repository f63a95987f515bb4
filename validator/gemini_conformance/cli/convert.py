"""The `convert` and `validate` commands."""

from pathlib import Path

import click

import gemini_conformance as kit
from gemini_conformance.cli import options, progress
from gemini_conformance.cli.report_options import report_command
lazy from gemini_conformance.findings import format_count
lazy from gemini_conformance.formats.validation import validate_paths
lazy from gemini_conformance.util.workers import get_cpu_count


@click.command()
@click.argument("paths", nargs=-1, type=Path, metavar="[PATH]...")
@click.option(
    "-o", "--output", type=Path, required=True, metavar="DIR", help="Output directory, for one file per session."
)
@click.option(
    "--output-format",
    type=click.Choice(["asr", "atif"]),
    default="asr",
    show_default=True,
    help="Write ID.jsonl in ASR 0.1, or ID.atif.jsonl in ATIF v2.",
)
@click.option("--no-redact", is_flag=True, help="Keep credentials, for an exact local copy. Do not share it.")
@options.make_jobs_option("Processes to use")
@report_command
def convert(paths: tuple[Path, ...], output: Path, output_format: str, no_redact: bool, jobs: int | None) -> kit.Report:
    """Convert recordings to ASR or ATIF, and redact their credentials.

    Each PATH is a file or a directory. With none, your own recordings in ~/.gemini/tmp are converted.
    An earlier output with values that the recordings no longer contain moves to DIR/superseded.
    """
    with progress.show_progress() as bar:
        conversion = kit.convert(
            paths,
            output,
            output_format=output_format,
            redact=not no_redact,
            jobs=jobs or get_cpu_count(),
            on_progress=bar.set_position,
        )
    summary = f"Wrote {format_count(len(conversion.files), 'session')} to {output}."
    files = {session_id: str(path) for session_id, path in conversion.files.items()}
    return kit.Report("convert", conversion.findings, summary, files=files)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="FILE...")
@report_command
def validate(paths: tuple[Path, ...]) -> kit.Report:
    """Check that files are valid ASR 0.1 or ATIF. Warnings alone pass.

    A directory is searched for outputs. Validity does not show that a file is
    faithful to its recording, or safe to share.
    """
    validation = validate_paths(paths)

    def reject_unreadable_files() -> None:
        if validation.unread:
            raise kit.SetupError(" ".join(finding.message for finding in validation.unread))

    if not validation.files:
        reject_unreadable_files()
    click.get_current_context().call_on_close(reject_unreadable_files)  # Exit 2, after the report on the other files.
    summary = f"Validated {format_count(validation.files, 'file')}."
    return kit.Report("validate", validation.findings + validation.unread, summary)
