"""Many recordings, over several processes, with results in the order given."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

from edge.analysis.plan import Plan
from edge.analysis.recording import BOTH_LANES, Result, analyse
from edge.system.workers import FORK, in_parallel


def analyse_all(
    files: Sequence[str], plan: Plan, scoring: bool, jobs: int, on_progress: Callable[[float], None]
) -> Iterator[Result]:
    """`on_progress` gets how many files, or what share of one, have just been done."""
    if jobs == 1:
        yield from (analyse(file, plan, scoring, on_progress) for file in files)
        return
    # With cores to spare, each listener gets its own. They share no state, so the result is the same.
    parts = [(lane,) for lane in BOTH_LANES] if len(files) < jobs else [BOTH_LANES]
    done, shown = FORK.Value("d"), 0.0

    def advance(share: float) -> None:
        with done.get_lock():
            done.value += share

    def show() -> None:
        nonlocal shown
        step = done.value - shown
        shown += step
        on_progress(step / len(parts))

    def work(task: tuple[str, Sequence[int]]) -> Result:
        return analyse(task[0], plan, scoring, advance, task[1])

    with contextlib.closing(in_parallel(work, list(itertools.product(files, parts)), jobs, show)) as results:
        while halves := list(itertools.islice(results, len(parts))):
            yield functools.reduce(Result.joined, halves)
