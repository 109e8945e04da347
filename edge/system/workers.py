"""The same work on many items, over the cores, with results in the order given."""

import contextlib
import gc
import itertools
import multiprocessing
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any, TypeVar

from edge.system.progress import Bar

T = TypeVar("T")
R = TypeVar("R")

_QUEUED_PER_JOB = 16
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

_work: Callable[[Any], Any]


def cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


def in_parallel(
    work: Callable[[T], R], items: Iterable[T], jobs: int | None = None, executor: Executor | None = None
) -> Generator[R, None, None]:
    """Items are drawn only a little ahead of the results. Closing the generator stops the work.

    `work` goes to each worker once. It may be a closure, but what it holds must pickle, as must the items.
    With an `executor`, `jobs` is the number of its workers, and sets only how many items are under way.
    """
    jobs, items = jobs or cores(), iter(items)
    if executor is not None:
        yield from _in_order((executor.submit(work, item) for item in items), jobs)
        return
    first = list(itertools.islice(items, jobs))
    items = itertools.chain(first, items)
    if len(first) <= 1:
        yield from map(work, items)
        return
    with _pool(work, len(first)) as pool:
        yield from _in_order((pool.submit(_do, item) for item in items), jobs, cancel=False)


def on_all_cores(
    work: Callable[[T], R], items: Sequence[T], description: str, jobs: int | None = None
) -> list[R]:
    """With a progress bar."""
    results = []
    with Bar(description, len(items)) as bar:
        for result in in_parallel(work, items, jobs):
            results.append(result)
            bar.advance(1)
    return results


def _in_order(submitted: Iterator["Future[R]"], jobs: int, cancel: bool = True) -> Iterator[R]:
    queue = deque(itertools.islice(submitted, jobs * _QUEUED_PER_JOB))
    try:
        while queue:
            result = queue.popleft().result()
            queue.extend(itertools.islice(submitted, 1))
            yield result
    finally:
        while cancel and queue:
            queue.pop().cancel()


@contextlib.contextmanager
def _pool(work: Callable[[Any], Any], jobs: int) -> Iterator[Executor]:
    """A forked worker starts at once, with the models loaded.

    Forking beside another thread, such as TensorFlow's, can deadlock, so then workers start afresh.
    """
    from loky import ProcessPoolExecutor

    start = {"context": multiprocessing.get_context("fork")} if _can_fork() else {"env": _ONE_THREAD}
    pool = ProcessPoolExecutor(jobs, initializer=_begin, initargs=(work, os.getpid()), **start)
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def _can_fork() -> bool:
    threads = Path("/proc/self/task")
    if not threads.exists() or threading.active_count() > 1:
        return False
    if len(list(threads.iterdir())) > 1:
        # NumPy's BLAS threads leave at a fork, so this one shows whether there are others.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            os.waitpid(os.fork() or os._exit(0), 0)
    return len(list(threads.iterdir())) == 1


def _begin(work: Callable[[Any], Any], parent: int) -> None:
    global _work
    _work = work
    gc.freeze()  # A collection would copy every page that is shared with the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    """A worker whose parent was killed would otherwise wait for work for ever."""
    while os.getppid() == parent:
        threading.Event().wait(1)
    os._exit(1)


def _do(item: Any) -> Any:
    return _work(item)
