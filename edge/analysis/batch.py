"""Many recordings, over several processes, with results in the order given."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

from edge.analysis.recording import Result, analyse
from edge.config.plan import Plan

_work: Callable[[str], Result]


def analyse_all(
    files: Sequence[str], plan: Plan, scoring: bool, jobs: int, on_progress: Callable[[float], None]
) -> Iterator[Result]:
    """`on_progress` gets how many files, or what share of one, have just been done."""
    if min(jobs, len(files)) == 1:
        yield from (analyse(file, plan, scoring, on_progress) for file in files)
        return
    # Forked workers share the loaded models and kernels, and so start at once.
    plan.models.warm()
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(jobs, len(files)), context, _begin, (plan, scoring))
    try:
        for result in pool.map(_analyse, files):
            on_progress(1)
            yield result
    finally:
        for worker in context.active_children():
            worker.terminate()
        pool.shutdown(cancel_futures=True)


def _begin(plan: Plan, scoring: bool) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _work = lambda file: analyse(file, plan, scoring, lambda share: None)  # noqa: E731


def _analyse(file: str) -> Result:
    return _work(file)
