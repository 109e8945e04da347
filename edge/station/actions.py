"""What rangers did about an event. The log is only ever added to."""

from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

ActionType = Literal["verdict", "on_my_way", "note", "outcome"]
Outcome = Literal["nothing_found", "traces_found", "people_found", "permitted", "not_reached"]


@dataclass(frozen=True)
class Action:
    time_ms: int
    ranger: str
    type: ActionType
    value: str | None
    """None takes a verdict or an `on_my_way` back."""


@dataclass(frozen=True)
class Attendance:
    on_the_way: tuple[str, ...]
    outcome: str | None
    disputed: bool
    """Two rangers' latest verdicts differ."""


def add(db: Connection, event: int, action: Action) -> None:
    db.execute(
        "INSERT INTO actions (incident, time_ms, ranger, type, value) VALUES (?, ?, ?, ?, ?)",
        (event, action.time_ms, action.ranger, action.type, action.value),
    )


def of_event(db: Connection, event: int) -> list[Action]:
    """The oldest first, with those of the events that were merged into it."""
    rows = db.execute(
        """
        SELECT time_ms, ranger, type, value FROM actions
        WHERE incident IN (SELECT id FROM incidents WHERE event = ?) ORDER BY id
        """,
        (event,),
    )
    return [Action(*row) for row in rows]


def attendance(log: Iterable[Action]) -> Attendance:
    walking: dict[str, str | None] = {}
    verdicts: dict[str, str | None] = {}
    outcome = None
    for action in log:
        if action.type == "on_my_way":
            walking[action.ranger] = action.value
        elif action.type == "verdict":
            verdicts[action.ranger] = action.value
        elif action.type == "outcome":
            walking, outcome = {}, action.value
    on_the_way = tuple(ranger for ranger, going in walking.items() if going)
    return Attendance(on_the_way, outcome, disputed={"real", "false"} <= set(verdicts.values()))
