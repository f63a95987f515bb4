"""Time whole processes, in turns, so that a busy machine slows each alike."""

import os
import resource
import shutil
import statistics
import subprocess
import time
from typing import NamedTuple

ROUNDS = 5


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


class Job(NamedTuple):
    command: list
    output: object = None
    """A directory to empty before each run."""
    memory_cap: int | None = None
    expected_status: int = 0

    def run(self):
        if self.output:
            shutil.rmtree(self.output, ignore_errors=True)
        cap = self.memory_cap and (lambda: resource.setrlimit(resource.RLIMIT_AS, (self.memory_cap,) * 2))
        start = time.perf_counter()
        process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL, preexec_fn=cap)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != self.expected_status:
            raise SystemExit(f"{self.command} exited with {process.returncode}")
        return Cost(seconds, usage.ru_maxrss / 1024)


def measure_interleaved(*jobs, rounds=ROUNDS):
    """Each job's median cost."""
    runs = [[job.run() for job in jobs] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]
