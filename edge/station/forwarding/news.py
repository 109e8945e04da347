"""An event as forwarding sees it."""

from dataclasses import dataclass
from sqlite3 import Connection, Row
from typing import Self

from edge.detectors.kinds import THREATS
from edge.station.clock import DAY_MS, MINUTE_MS

_LATE_MS = 10 * MINUTE_MS


def plain_name(name: str) -> str:
    """A label as it is compared: the page shows `dog_bark` as "Dog bark"."""
    return " ".join(name.replace("_", " ").casefold().split())


def names_of(kind: str, label: str, common_name: str | None) -> set[str]:
    """What a rule or a target's `kinds` may call an event."""
    return {plain_name(name) for name in (kind, label, common_name) if name}


@dataclass(frozen=True)
class News:
    event: Row
    hearers: list[Row]
    """Its incidents, the sure ones first, in order of hearing. Each has its node's columns too."""

    @classmethod
    def of_incident(cls, db: Connection, incident: int) -> Self | None:
        event = db.execute(
            """
            SELECT events.*, common_name FROM events LEFT JOIN common_names USING (label)
            WHERE id = (SELECT event FROM incidents WHERE id = ?)
            """,
            (incident,),
        ).fetchone()
        if event is None:
            return None
        hearers = db.execute(
            """
            SELECT incidents.*, first_seq, first_ms, clock_offset_ms
            FROM incidents LEFT JOIN nodes ON nodes.id = node WHERE event = ? ORDER BY possible, began_ms, id
            """,
            (event["id"],),
        )
        return cls(event, hearers.fetchall())

    @property
    def first(self) -> Row:
        return self.hearers[0]

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(hearer["node"] for hearer in self.hearers))

    @property
    def names(self) -> set[str]:
        return names_of(self.event["kind"], self.event["label"], self.event["common_name"])

    @property
    def is_threat(self) -> bool:
        return self.event["kind"] in THREATS and not self.event["test"]

    @property
    def topic(self) -> str:
        """What its node's notices are counted by."""
        return "test" if self.event["test"] else str(self.event["label"])

    @property
    def confidence(self) -> float:
        return float(max(hearer["confidence"] for hearer in self.hearers))

    @property
    def delay_ms(self) -> int:
        """From its last hit to its arrival, allowing for what is known of the node's clock."""
        slow_ms = max(-(self.first["clock_offset_ms"] or 0), 0)
        return int(self.event["arrived_ms"] - self.event["last_ms"] - slow_ms)

    @property
    def is_late(self) -> bool:
        return self.delay_ms > _LATE_MS

    @property
    def is_history(self) -> bool:
        """A station asks a new node for all that it has sent. This goes by the node's clock alone."""
        return all(
            hearer["synced"]
            and 0 < (hearer["seq"] or 0) <= (hearer["first_seq"] or 0)
            and hearer["claimed_ms"] < hearer["first_ms"] - DAY_MS
            for hearer in self.hearers
        )
