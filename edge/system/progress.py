"""Progress bars, kept off standard output and out of logs."""

import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_REDRAW_S = 0.2


def track(items: Iterable[T], description: str, total: float | None = None) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    return progress.track(items, description, total, console=console.Console(stderr=True), transient=True)


class Bar:
    """A bar that lines can be printed past. It has no thread, so its process may fork."""

    def __init__(self, description: str, total: float) -> None:
        self._progress: Progress | None = None
        self._done, self._drawn_at = 0.0, 0.0
        if sys.stderr.isatty():
            from rich import console, progress

            self._progress = progress.Progress(
                console=console.Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._progress.add_task(description, total=total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hide()

    def advance(self, amount: float) -> None:
        self._done += amount
        if self._progress and time.monotonic() - self._drawn_at > _REDRAW_S:
            self._drawn_at = time.monotonic()
            self._progress.start()
            self._progress.update(self._task, completed=self._done, refresh=True)

    def print(self, line: str, err: bool = False) -> None:
        if err or sys.stdout.isatty():
            self._hide()
        print(line, file=sys.stderr if err else sys.stdout)

    def _hide(self) -> None:
        if self._progress and self._progress.live.is_started:
            self._progress.stop()
