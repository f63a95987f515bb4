"""Convert recordings into a directory, one file for each session."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct

from gemini_conformance.conversion.cache import ConversionCache, SessionResult, SignedListing
from gemini_conformance.conversion.output_directory import LOCK_NAME, OutputDirectory, lock_directory
from gemini_conformance.conversion.output_formats import validate_output_format
from gemini_conformance.findings import Finding, has_no_errors
from gemini_conformance.native.listing import resolve_roots
from gemini_conformance.util.errors import SetupError
lazy from gemini_conformance.conversion.families import group_families
lazy from gemini_conformance.conversion.family_output import convert_family
lazy from gemini_conformance.native.discovery import Discovery, discover_listed_sessions
lazy from gemini_conformance.util.workers import ProgressCallback, map_in_workers


class Conversion(Struct):
    files: dict[str, Path]
    """The file written for each session ID."""
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return has_no_errors(self.findings)


def convert(
    paths: Iterable[str | Path] | str | Path,
    output: str | Path,
    *,
    jobs: int = 1,
    on_progress: ProgressCallback | None = None,
    output_format: str = "asr",
    redact: bool = True,
    use_cache: bool = True,
) -> Conversion:
    """Convert the recordings under `paths`, or the user's own when there is no path.

    `output_format` is `asr` or `atif`. Credentials are replaced with markers, unless `redact` is False.
    A file that cannot be converted is a finding, and does not stop the others. Up to `jobs` processes convert the
    sessions, and `on_progress` receives the processed and the total byte counts.
    With `use_cache`, a hidden file in `output` records the conversion, and the next one skips what is unchanged.
    Raises SetupError if there are no recordings, or if the directory `output` cannot be written.
    """
    validate_output_format(output_format)
    roots, output = resolve_roots(paths), Path(output)
    listing = found = None
    if not os.path.isdir(output):  # noqa: PTH112
        found = _discover_sessions(listing := SignedListing(roots), roots)  # An error must not create `output`.
    with lock_directory(output):
        # Read the recordings after any earlier conversion has, so that the latest output has their latest state.
        if listing is None or any(path.name != LOCK_NAME for path in output.iterdir()):
            listing, found = SignedListing(roots), None
        with _report_directory_errors():
            directory = OutputDirectory(output, output_format)
        cache = ConversionCache(output, output_format, redact)
        if use_cache and not directory.has_numbered_outputs:
            cache.load()
        if cached_run := cache.get_run(listing):
            if on_progress:
                on_progress(listing.size, listing.size)
            return _create_conversion(output, *cached_run)
        found = found or _discover_sessions(listing, roots)
        with _report_directory_errors():
            directory.migrate_numbered_outputs(session.id for session in found.sessions)
        families = group_families(found.sessions)
        keys = [listing.compute_family_key(family.sessions) for family in families]
        results = [cache.get_family(key) for key in keys]
        stale = [index for index, family_results in enumerate(results) if not family_results]
        converted = map_in_workers(
            partial(convert_family, directory, redact, jobs if len(stale) == 1 else 1),
            [families[index] for index in stale],
            sizes=[families[index].size for index in stale],
            jobs=jobs,
            on_progress=on_progress,
        )
        for index, family_results in zip(stale, converted, strict=True):
            results[index] = family_results
        if use_cache:
            cache.save(listing, found.findings, list(zip(keys, results, strict=True)))
    return _create_conversion(output, found.findings, [*family_results for family_results in results])


def _discover_sessions(listing: SignedListing, roots: list[Path]) -> Discovery:
    found = discover_listed_sessions(listing.listing)
    if not found.sessions and has_no_errors(found.findings):
        detail = ", only empty files" if found.findings else ""
        raise SetupError(f"There are no recordings in {', '.join(map(str, roots))}{detail}.")
    return found


def _create_conversion(output: Path, discovery_findings: list[Finding], results: list[SessionResult]) -> Conversion:
    conversion = Conversion({}, list(discovery_findings))
    for result in sorted(results, key=lambda result: result.session_id):
        conversion.findings += result.findings + result.one_time_findings
        if result.file_name:
            conversion.files[result.session_id] = output / result.file_name
    return conversion


@contextmanager
def _report_directory_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"Cannot use {error.filename}: {error.strerror}.") from None
