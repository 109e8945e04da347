"""Solving the onsets that have arrived."""

from collections.abc import Callable
from sqlite3 import Connection

from edge.station.database import Database


def solve_pending(
    database: Database, neighbours_km: float, on_located: Callable[[Connection, set[int]], None]
) -> bool:
    return False
