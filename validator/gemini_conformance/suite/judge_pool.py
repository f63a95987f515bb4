"""Judge in worker processes, because the threads that run the cases share one interpreter lock."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue

from gemini_conformance.judge.outputs import Mapper, Task
from gemini_conformance.judge.verdict import Verdict
from gemini_conformance.suite.named_scopes import is_picklable
from gemini_conformance.suite.scope import Scope
from gemini_conformance.util.forks import Worker
from gemini_conformance.util.workers import get_cpu_count

_MIN_CASES_PER_WORKER = 50
"""Fewer cases are judged before a worker would have loaded the judge."""
_MAX_WORKER_COUNT = 4
"""The main process copies the files and collects the verdicts, so it cannot keep more workers busy."""

type _Batch = tuple[Callable[[Task], Verdict], list[Task]]
type _JudgeWorker = Worker[_Batch, list[Verdict]]


@contextmanager
def open_judge_pool(thread_count: int, case_count: int, scope: Scope) -> Iterator[Mapper]:
    """Yield a `map` for `thread_count` threads. Call this before they start, so that the workers can be forked."""
    worker_count = min(thread_count, get_cpu_count(), case_count // _MIN_CASES_PER_WORKER, _MAX_WORKER_COUNT)
    if worker_count < 2 or not is_picklable(scope):
        yield map
        return
    idle_workers: SimpleQueue[_JudgeWorker] = SimpleQueue()
    with ExitStack() as stack:
        for _ in range(worker_count):
            idle_workers.put(stack.enter_context(Worker(_judge_batch)))
        yield partial(_map_in_idle_worker, idle_workers)


def _map_in_idle_worker(
    idle_workers: SimpleQueue[_JudgeWorker], judge: Callable[[Task], Verdict], tasks: list[Task]
) -> list[Verdict]:
    worker = idle_workers.get()
    try:
        worker.submit((judge, tasks))
        return worker.get_result()
    finally:
        idle_workers.put(worker)


def _judge_batch(batch: _Batch) -> list[Verdict]:
    return list(map(*batch))
