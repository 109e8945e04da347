"""Many recordings, over several processes, with results in the order given."""

from collections.abc import Callable, Iterator, Sequence

from edge.analysis.plan import Plan
from edge.analysis.recording import Result, analyse


def analyse_all(
    files: Sequence[str], plan: Plan, scoring: bool, jobs: int, on_progress: Callable[[float], None]
) -> Iterator[Result]:
    """`on_progress` gets how many files, or what share of one, have just been done."""
    yield from (analyse(file, plan, scoring, on_progress) for file in files)
