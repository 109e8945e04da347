"""Progress bars, kept off standard output and out of logs."""

from collections.abc import Iterable
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: float | None = None) -> Iterable[T]:
    console = Console(stderr=True)
    return progress.track(
        items, description, total=total, console=console, transient=True, disable=not console.is_terminal
    )
