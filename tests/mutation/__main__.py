"""Run the default cases on each mutant of the example converter. Arguments select mutants by a part of their name.

Exits 1 if a survivor is not in survivors.toml, or if that file lists a mutant that does not survive.
"""

import io
import signal
import sys
import time
import tomllib
import types
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

from gemini_conformance import select_cases
from gemini_conformance.formats.registry import find_outputs
from gemini_conformance.suite.output_check import check_case
from tests.mutation.mutants import generate_mutants

EXAMPLE = Path(__file__).parents[2] / "docs/example_converter.py"
CPU_TIMEOUT_SECONDS = 10


def load_converter(source):
    module = sys.modules["mutant"] = types.ModuleType("mutant")
    exec(compile(source, "mutant", "exec"), module.__dict__)
    return module.convert


def convert_case(convert, case, output_directory):
    """Return the files that `convert` writes for `case`. The example converter does not change its input."""
    for path in output_directory.iterdir():
        path.unlink()
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_TIMEOUT_SECONDS)
    try:
        with redirect_stderr(io.StringIO()):
            convert(case.folder, output_directory, use_cache=False)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return {path.name: path.read_bytes() for path in output_directory.iterdir()}


def profile_case(convert, case, output_directory):
    """Return the duration, the executed lines and the output of the unmodified converter on `case`."""
    executed_lines = set()

    def record_line(frame, _event, _argument):
        executed_lines.add(frame.f_lineno)
        return record_line

    assert case.folder.is_dir()  # Generate it before tracing.
    start_time = time.process_time()
    sys.settrace(lambda frame, *_: record_line if frame.f_code.co_filename == "mutant" else None)
    output = convert_case(convert, case, output_directory)
    sys.settrace(None)
    duration = time.process_time() - start_time
    assert check_case(case, find_outputs(output_directory)).passed, f"The example converter fails {case.name}."
    return duration, executed_lines, output


def find_failing_case(convert, candidates, output_directory):
    """Return the first failing case of `candidates`, which are pairs of a case and a conforming output."""
    for case, conforming_output in candidates:
        try:
            output = convert_case(convert, case, output_directory)
        except Exception:
            if not case.manifest.unconvertible:
                return case
            continue
        if output != conforming_output and not check_case(case, find_outputs(output_directory)).passed:
            return case
    return None


def raise_timeout(*_):
    raise TimeoutError


def find_survivors(source, mutants, output_directory):
    signal.signal(signal.SIGVTALRM, raise_timeout)
    convert = load_converter(source)
    cases = [case for case in select_cases() if not case.is_home]  # A default run skips those.
    profiles = [(*profile_case(convert, case, output_directory), case) for case in cases]
    profiles.sort(key=lambda profile: profile[0])
    for mutant in mutants:
        candidates = [(case, output) for _, lines, output, case in profiles if not lines.isdisjoint(mutant.lines)]
        if failing_case := find_failing_case(load_converter(mutant.source), candidates, output_directory):
            profiles.sort(key=lambda profile: profile[3] is not failing_case)  # It may catch the next mutant too.
        else:
            yield mutant


def main(patterns):
    source = EXAMPLE.read_text(encoding="utf-8")
    mutants = [m for m in generate_mutants(source) if not patterns or any(part in m.name for part in patterns)]
    groups = tomllib.loads(Path(__file__).with_name("survivors.toml").read_text(encoding="utf-8")).get("group", [])
    explanations = {name: f"{group['kind']}: {group['why']}" for group in groups for name in group["mutants"]}
    survivors = set()
    with TemporaryDirectory() as directory:
        for mutant in find_survivors(source, mutants, Path(directory)):
            survivors.add(mutant.name)
            print(f"{mutant.line} {mutant.name}\n    {explanations.get(mutant.name, 'UNEXPLAINED')}", flush=True)
    stale_names = (explanations.keys() & {m.name for m in mutants} if patterns else explanations.keys()) - survivors
    for name in sorted(stale_names):
        print(f"Listed, but not a survivor: {name}")
    caught_count, unexplained = len(mutants) - len(survivors), survivors - explanations.keys()
    print(f"The default run catches {caught_count} of {len(mutants)} mutants ({caught_count / len(mutants):.1%}).")
    print(f"{len(unexplained)} of {len(survivors)} survivors are unexplained.")
    return int(bool(unexplained or stale_names))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
