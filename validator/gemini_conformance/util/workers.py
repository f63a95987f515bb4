"""Distribute work among worker processes."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import islice

lazy from gemini_conformance.util.forks import Worker
lazy from gemini_conformance.util.signals import unwind_on_signals

_MIN_BYTES_PER_PROCESS = 2 << 20
"""Less input than this is processed before a worker would have started."""

type ProgressCallback = Callable[[int, int], None]
"""Receives the processed and the total number of bytes."""


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may run on."""
    return os.process_cpu_count() or 1


def map_in_workers[T, R](
    function: Callable[[T], R],
    tasks: Sequence[T],
    *,
    sizes: Sequence[int],
    jobs: int,
    on_progress: ProgressCallback | None,
) -> list[R]:
    """Return `function(task)` for each task, using up to `jobs` processes. `sizes` has each task's input bytes."""
    total_size = sum(sizes)
    process_count = max(min(jobs, len(tasks), total_size // _MIN_BYTES_PER_PROCESS), 1)
    local_indexes, *worker_indexes = _partition_by_size(sizes, process_count)
    results: dict[int, R] = {}
    with unwind_on_signals(), ExitStack() as stack:
        batches = ([tasks[index] for index in indexes] for indexes in worker_indexes)
        getters = [stack.enter_context(_start_call(partial(_map_to_list, function, batch))) for batch in batches]
        estimated_size = 0  # Assumes that the workers are as fast as this process.
        for index in local_indexes:
            results[index] = function(tasks[index])
            estimated_size += sizes[index] * process_count
            if on_progress:
                on_progress(min(estimated_size, total_size), total_size)
        for indexes, get_results in zip(worker_indexes, getters, strict=True):
            results.update(zip(indexes, get_results(), strict=True))
    if on_progress and estimated_size < total_size:
        on_progress(total_size, total_size)
    return [results[index] for index in range(len(tasks))]


@contextmanager
def run_in_subprocess[R](function: Callable[[], R], *, size: int, jobs: int) -> Iterator[Callable[[], R]]:
    """Yield a getter for `function()`, which runs in a worker if `jobs` and its `size` in input bytes justify one."""
    if jobs < 2 or size < 2 * _MIN_BYTES_PER_PROCESS:
        result = function()
        yield lambda: result
    else:
        with _start_call(function) as get_result:
            yield get_result


def prefetch_map[T, R](function: Callable[[T], R], tasks: Iterable[T], *, workers: int) -> Generator[R]:
    """Yield `function(task)` in order, while `workers` processes compute the next results. Close it to stop early."""
    if workers < 1:
        yield from map(function, tasks)
        return
    remaining_tasks = iter(tasks)
    busy_workers: deque[Worker[T, R]] = deque()
    with ExitStack() as stack:
        for task in islice(remaining_tasks, workers):
            busy_workers.append(stack.enter_context(Worker(function)))
            busy_workers[-1].submit(task)
        for task in remaining_tasks:
            result = busy_workers[0].get_result()
            busy_workers[0].submit(task)
            busy_workers.rotate(-1)
            yield result
        yield from (worker.get_result() for worker in busy_workers)


@contextmanager
def _start_call[R](function: Callable[[], R]) -> Iterator[Callable[[], R]]:
    with Worker[None, R](partial(_call_without_argument, function)) as worker:
        worker.submit(None, is_last=True)
        yield cache(worker.get_result)


def _call_without_argument[R](function: Callable[[], R], _: None) -> R:
    return function()


def _map_to_list[T, R](function: Callable[[T], R], tasks: list[T]) -> list[R]:
    return list(map(function, tasks))


def _partition_by_size(sizes: Sequence[int], count: int) -> list[list[int]]:
    """Split the indexes of `sizes` into `count` ascending lists with about equal total sizes."""
    partitions: list[list[int]] = [[] for _ in range(count)]
    totals = [0] * count
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        smallest = totals.index(min(totals))
        partitions[smallest].append(index)
        totals[smallest] += sizes[index]
    return [sorted(partition) for partition in partitions]
