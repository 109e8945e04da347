"""The same work on many items, over the cores, with results in the order given."""

import itertools
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from typing import Any, TypeVar

from edge.system.progress import Bar

T = TypeVar("T")
R = TypeVar("R")

FORK = multiprocessing.get_context("fork")
_QUEUED_PER_JOB = 16

_work: Callable[[int], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0))


def in_parallel(
    work: Callable[[T], R], items: Sequence[T], jobs: int, while_waiting: Callable[[], None] = lambda: None
) -> Generator[R, None, None]:
    """Workers are forked, so they share the loaded models, and only the results are pickled."""
    if (jobs := min(jobs, len(items))) <= 1:
        yield from map(work, items)
        return
    strangers = set(FORK.active_children())
    pool = ProcessPoolExecutor(jobs, FORK, _begin, (lambda index: work(items[index]),))
    submitted = (pool.submit(_do, index) for index in range(len(items)))
    queue = deque(itertools.islice(submitted, jobs * _QUEUED_PER_JOB))
    try:
        while queue:
            if wait([queue[0]], timeout=0.2).done:
                queue.extend(itertools.islice(submitted, 1))
                yield queue.popleft().result()
            while_waiting()
    finally:
        if queue:
            for worker in set(FORK.active_children()) - strangers:
                worker.terminate()
        pool.shutdown(cancel_futures=True)


def on_all_cores(work: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
    """With a progress bar."""
    results = []
    with Bar(description, len(items)) as bar:
        for result in in_parallel(work, items, cores()):
            results.append(result)
            bar.advance(1)
    return results


def _begin(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _do(index: int) -> Any:
    return _work(index)
