"""Print the benchmark's tables, or those of the named groups. `goals` names the first five groups."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import gemini_conformance as kit
from tests.benchmarks.inputs import LONG_RESULT_END
from tests.benchmarks.measure import Job, measure_interleaved

PROJECT = Path(__file__).parents[2]
KIT = [str(Path(sys.executable).with_name("gemini-conformance"))]
BARE_PASS = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in open(path, "rb"):
        json.loads(line)
"""
API = "import sys, gemini_conformance as kit; sys.exit(not kit.convert(*sys.argv[1:]).passed)"
SERVER = """
import json, sys, gemini_conformance as kit
for request in map(json.loads, sys.stdin):
    kit.convert(request["input"], request["output"], output_format=sys.argv[1], use_cache=False)
    print('{"status": 0}', flush=True)
"""
LOADER = """
import { mkdirSync, writeFileSync } from "node:fs";
const [module, journal, output] = process.argv.slice(1);
const { loadConversationRecord } = await import(module);
mkdirSync(output);
writeFileSync(`${output}/session.json`, JSON.stringify(await loadConversationRecord(journal)));
"""
HARBOR = """
import pathlib, sys
from harbor.agents.installed.gemini_cli import GeminiCli
directory, output = map(pathlib.Path, sys.argv[1:])
agent = GeminiCli(logs_dir=directory)
output.mkdir()
for path in directory.rglob("*.jsonl"):
    trajectory = agent._convert_gemini_to_atif(agent._load_gemini_session(path))
    (output / path.name).write_text(trajectory.model_dump_json(), encoding="utf-8")
"""


def generate_input(directory, call):
    """In a process of its own, since a child's peak memory starts at its parent's."""
    code = f"import sys, pathlib; from tests.benchmarks.inputs import *; at = pathlib.Path(sys.argv[1]); {call}"
    subprocess.run([sys.executable, "-c", code, directory], check=True)
    return directory


def generate_journal(directory, arguments):
    return generate_input(directory, f"write_journal(at / 'chats' / 's.jsonl', {arguments})")


def make_convert_job(directory, *options, memory_cap=None, command=KIT):
    output = directory.with_name(f"{directory.name}-out")
    return Job([*command, "convert", directory, "-o", output, *options], output, memory_cap)


class Setup:
    """The programs to compare, and the shared inputs, which are generated on first use."""

    def __init__(self, directory, compiled_python, harbor_python, node_modules):
        self.directory, self._harbor_python, self._node_modules = directory, harbor_python, node_modules
        self.builds = [KIT, [compiled_python.with_name("gemini-conformance")]]

    @cached_property
    def large(self):
        return generate_journal(self.directory / "large", "4000, seed=1")

    @cached_property
    def many(self):
        return generate_input(self.directory / "many", "write_sessions(at, 2000, seed=1)")

    @cached_property
    def small(self):
        return generate_journal(self.directory / "small", "2, seed=1, snapshots=0, output_size=200")

    @cached_property
    def short(self):
        return generate_journal(self.directory / "short", "3700, seed=1, snapshots=0, output_size=40")

    def list_workloads(self):
        """Return each input's name and directory, and the name and job of its fastest peer."""
        module = self._node_modules / "@google/gemini-cli-core/dist/src/services/chatRecordingService.js"
        output, loader = self.directory / "peer-out", ["node", "--input-type=module", "-e", LOADER, module]
        large, small = (Job([*loader, path / "chats" / "s.jsonl", output], output) for path in (self.large, self.small))
        harbor = Job([self._harbor_python, "-c", HARBOR, self.many, output], output)
        return [
            ("One 100 MB journal", self.large, "loader", large),
            ("2,000 sessions, 30 MB", self.many, "harbor", harbor),
            ("One 9 KB journal", self.small, "loader", small),
        ]


def format_cost(cost):
    return f"{cost.seconds:.{3 if cost.seconds < 0.3 else 2}f} s, {cost.peak_mib:.0f} MiB"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_table_header(*heads):
    print()
    print_row(*heads)
    print("|---" * len(heads) + "|")


def format_speedup(cost, peer_cost):
    return f"{format_cost(cost)}: **{peer_cost.seconds / cost.seconds:.2f}x**"


def format_slowdown(cost, base_cost):
    return f"{format_cost(cost)}: **{cost.seconds / base_cost.seconds:.2f}** times {base_cost.seconds:.2f} s"


def measure_convert(setup):
    print_table_header("`convert`", "Peer", "Plain", "Compiled", "API, plain, one process", "Bare `json.loads`")
    for name, directory, peer_name, peer in setup.list_workloads():
        jobs = [make_convert_job(directory, command=command) for command in setup.builds]
        api = Job([sys.executable, "-c", API, directory, jobs[0].output], jobs[0].output)
        theirs, *ours = measure_interleaved(peer, *jobs, api, Job([sys.executable, "-c", BARE_PASS, directory]))
        speedups = [format_speedup(cost, theirs) for cost in ours[:2]]
        print_row(name, f"{peer_name}: {format_cost(theirs)}", *speedups, *map(format_cost, ours[2:]))


def measure_unchanged(setup):
    print_table_header("`convert` again, nothing changed", "Peer", "Plain", "Compiled")
    for name, directory, peer_name, peer in setup.list_workloads()[:2]:
        outputs = [directory.with_name(f"{directory.name}-again-{index}") for index in range(2)]
        jobs = [
            Job([*command, "convert", directory, "-o", out]) for command, out in zip(setup.builds, outputs, strict=True)
        ]
        measure_interleaved(*jobs, rounds=1)
        theirs, *ours = measure_interleaved(peer, *jobs)
        print_row(name, f"{peer_name}: {format_cost(theirs)}", *(format_speedup(cost, theirs) for cost in ours))


def compare_jobs(name, base_jobs, jobs):
    """Print the cost of each of `jobs` against that of the base job with the same index."""
    costs = measure_interleaved(*base_jobs, *jobs, rounds=3)
    print_row(name, *map(format_slowdown, costs[len(jobs) :], costs))


def measure_check(setup):
    print_table_header("`check` against `convert`", "Plain", "Compiled")
    for name, directory in (("One 100 MB journal", setup.large), ("A 12 MB journal of short turns", setup.short)):
        converts = [make_convert_job(directory, command=command) for command in setup.builds]
        compare_jobs(
            name, converts, [Job([*command, "check", directory, converts[0].output]) for command in setup.builds]
        )


def measure_wrong_output(setup):
    print_table_header("`check` with an HTML report, plain", "Right output", "Wrong output", "Time", "Memory")
    for index, (name, call, old, new) in enumerate(
        [
            (
                "A 10 MiB legacy document, every text wrong",
                "write_document(at / 's.json', 110)",
                '"text":"',
                '"text":"x',
            ),
            (
                "A 20 MB result, its last character wrong",
                "write_long_result(at / 's.jsonl', 20_000_000)",
                LONG_RESULT_END,
                f"{LONG_RESULT_END[:-1]}x",
            ),
        ]
    ):
        directory = generate_input(setup.directory / f"judged-{index}", call)
        (convert := make_convert_job(directory)).run()
        wrong_output = directory.with_name(f"{directory.name}-wrong")
        generate_input(wrong_output, f"write_wrong_output(Path({str(convert.output)!r}), at, {old!r}, {new!r})")
        check = [*KIT, "check", "--report", f"html={setup.directory / 'report.html'}", directory]
        jobs = Job([*check, convert.output]), Job([*check, wrong_output], expected_status=1)
        right, wrong = measure_interleaved(*jobs, rounds=3)
        ratios = (f"**{wrong_value / right_value:.2f}**" for wrong_value, right_value in zip(wrong, right, strict=True))
        print_row(name, format_cost(right), format_cost(wrong), *ratios)


def measure_formats(setup):
    print_table_header("ATIF against ASR", "Plain", "Compiled")
    for name, directory, _, _ in setup.list_workloads():
        asr, atif = (
            [make_convert_job(directory, "--output-format", output_format, command=command) for command in setup.builds]
            for output_format in ("asr", "atif")
        )
        compare_jobs(f"`convert`: {name}", asr, atif)
    asr, atif = (
        Job([*KIT, "run", "--keep-alive", "--", sys.executable, "-c", SERVER, output_format])
        for output_format in ("asr", "atif")
    )
    asr_cost, atif_cost = measure_interleaved(asr, atif, rounds=3)
    print_row(f"`run --keep-alive`: {len(kit.select_cases())} cases", format_slowdown(atif_cost, asr_cost), "")


def measure_other_commands(setup):
    print_table_header("Command", "Plain", "Compiled")
    (convert := make_convert_job(setup.large)).run()
    cases_directory = setup.directory / "cases"
    for name, arguments in [
        ("`validate`, the 100 MB journal's output", ["validate", convert.output]),
        ("`cases add`, the 12 MB journal", ["cases", "add", setup.short, "--to", cases_directory]),
        (f"`run`, {len(kit.select_cases())} cases, converting too", ["run"]),
        ("`--help`", ["--help"]),
    ]:
        jobs = [Job([*command, *arguments], cases_directory) for command in setup.builds]
        print_row(name, *map(format_cost, measure_interleaved(*jobs, rounds=3)))


def measure_keep_alive(_setup):
    """The example converter, started for each case and kept alive."""
    example = [sys.executable, PROJECT / "docs" / "example_converter.py"]
    each, alive = ["--", *example, "{input}", "{output}"], ["--keep-alive", "--", *example, "--serve"]
    print("\n| With the example converter | A process for each | `--keep-alive` | Speed-up |\n|---|---|---|---|")
    slow, fast = measure_interleaved(Job([*KIT, "run", *each]), Job([*KIT, "run", *alive]), rounds=3)
    ratio = f"{slow.seconds / fast.seconds:.1f}x"
    print(f"| `run`, {len(kit.select_cases())} cases | {slow.seconds:.2f} s | {fast.seconds:.2f} s | {ratio} |")

    fuzz = [*KIT, "fuzz", "--examples", "300"]
    recordings = kit.fuzz_converter(examples=300).examples
    slow, fast = (
        recordings / cost.seconds for cost in measure_interleaved(Job([*fuzz, *each]), Job([*fuzz, *alive]), rounds=3)
    )
    print(f"| `fuzz`, recordings a second | {slow:.0f} | {fast:.0f} | {fast / slow:.1f}x |", flush=True)


def measure_scaling(setup):
    print("\n| `convert`, under a 1 GiB cap | A tenth of it | All of it | Time grows by |\n|---|---|---|---|")
    for name, call in [
        ("A 1 GB journal", "write_journal(at / 's.jsonl', 4000 * {n}, seed=2, snapshots=5 * {n})"),
        ("20,000 sessions", "write_sessions(at, 2000 * {n}, seed=2)"),
        (
            "10,000 rewinds",
            "write_journal(at / 's.jsonl', 1000 * {n}, snapshots=0, rewinds=1000 * {n}, output_size=200)",
        ),
        (
            "10,000 snapshots",
            "write_journal(at / 's.jsonl', 1000 * {n}, snapshots=1000 * {n}, kept_turns=3, output_size=200)",
        ),
        ("A 100 MB legacy document", "write_document(at / 's.json', 1050 * {n})"),
    ]:
        with tempfile.TemporaryDirectory(dir=setup.directory) as directory:
            jobs = [
                make_convert_job(generate_input(Path(directory, str(n)), call.format(n=n)), memory_cap=1 << 30)
                for n in (1, 10)
            ]
            tenth, whole = measure_interleaved(*jobs, rounds=1)
        print(
            f"| {name} | {format_cost(tenth)} | {format_cost(whole)} | {whole.seconds / tenth.seconds:.1f} |",
            flush=True,
        )


GROUPS = {
    "convert": measure_convert,
    "unchanged": measure_unchanged,
    "check": measure_check,
    "wrong-output": measure_wrong_output,
    "formats": measure_formats,
    "commands": measure_other_commands,
    "scaling": measure_scaling,
    "keep-alive": measure_keep_alive,
}
GOAL_GROUPS = list(GROUPS)[:5]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=["goals", *GROUPS])
    parser.add_argument("--compiled", type=Path, required=True, help="a Python that has the compiled build")
    parser.add_argument("--harbor", type=Path, required=True, help="a Python that has harbor")
    parser.add_argument("--node-modules", type=Path, required=True, help="a node_modules that has gemini-cli-core")
    arguments = parser.parse_args()
    names = [*(GOAL_GROUPS if name == "goals" else [name]) for name in arguments.groups] or GROUPS
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(HOME=directory, HARBOR_TELEMETRY="0", LITELLM_LOCAL_MODEL_COST_MAP="True", DO_NOT_TRACK="1")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program has bytecode.
        setup = Setup(Path(directory), arguments.compiled, arguments.harbor, arguments.node_modules.resolve())
        for name in dict.fromkeys(names):
            GROUPS[name](setup)


if __name__ == "__main__":
    main()
