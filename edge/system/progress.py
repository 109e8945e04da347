"""Progress bars, kept off standard output and out of logs."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Sequence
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
    """A bar with the time left, that lines can be printed past. It has no thread, so its process may fork."""

    def __init__(self, description: str, total: float) -> None:
        self._progress: Progress | None = None
        self._done, self._drawn_at = 0.0, 0.0
        if sys.stderr.isatty():
            from rich import console, progress

            self._progress = progress.Progress(
                *progress.Progress.get_default_columns(),
                "left",
                console=console.Console(stderr=True),
                auto_refresh=False,
                speed_estimate_period=120,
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


class FileBar(Bar):
    """Advanced by shares of the file in hand. Files count by their size, so that the time left is right."""

    def __init__(self, description: str, files: Sequence[str]) -> None:
        sizes = [_size(file) for file in files]
        super().__init__(description, sum(sizes))
        self._sizes = iter(sizes)
        self.next_file()

    def next_file(self) -> None:
        self._size = next(self._sizes, 0)

    def advance(self, amount: float) -> None:
        super().advance(amount * self._size)


def _size(file: str) -> int:
    with contextlib.suppress(OSError):
        return os.path.getsize(file)  # noqa: PTH202
    return 0
