"""Many recordings, over several processes, with results in the order given."""

import functools
import itertools
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, wait
from multiprocessing.sharedctypes import Synchronized

from edge.analysis.recording import BOTH_LANES, Result, analyse
from edge.config.plan import Plan

_QUEUED_PER_JOB = 16

_work: Callable[[str, Sequence[int]], Result]


def analyse_all(
    files: Sequence[str], plan: Plan, scoring: bool, jobs: int, on_progress: Callable[[float], None]
) -> Iterator[Result]:
    """`on_progress` gets how many files, or what share of one, have just been done."""
    if jobs == 1:
        yield from (analyse(file, plan, scoring, on_progress) for file in files)
        return
    # With cores to spare, each listener gets its own. They share no state, so the result is the same.
    parts = [(lane,) for lane in BOTH_LANES] if len(files) < jobs else [BOTH_LANES]
    # Forked workers share the models and kernels that are loaded, and so start at once.
    context = multiprocessing.get_context("fork")
    done, shown = context.Value("d"), 0.0
    pool = ProcessPoolExecutor(min(jobs, len(files) * len(parts)), context, _begin, (plan, scoring, done))
    submitted = ([pool.submit(_analyse, file, lanes) for lanes in parts] for file in files)
    queue: deque[list[Future[Result]]] = deque(itertools.islice(submitted, jobs * _QUEUED_PER_JOB))
    try:
        while queue:
            if not wait(queue[0], timeout=0.2).not_done:
                queue.extend(itertools.islice(submitted, 1))
                yield functools.reduce(Result.joined, (part.result() for part in queue.popleft()))
            step = done.value - shown
            shown += step
            on_progress(step / len(parts))
    finally:
        if queue:
            for worker in context.active_children():
                worker.terminate()
        pool.shutdown(cancel_futures=True)


def _begin(plan: Plan, scoring: bool, done: "Synchronized[float]") -> None:
    def advance(share: float) -> None:
        with done.get_lock():
            done.value += share

    def work(file: str, lanes: Sequence[int]) -> Result:
        return analyse(file, plan, scoring, advance, lanes)

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _analyse(file: str, lanes: Sequence[int]) -> Result:
    return _work(file, lanes)
