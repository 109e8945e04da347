"""Silent trials, mutes, and notices for other sounds. Each is for a time, and ends by itself."""

from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from edge.station.clock import DAY_MS

RuleType = Literal["trial", "mute", "notify"]

LONGEST_DAYS = {"trial": 90, "mute": 14, "notify": 366}

_RULES = "SELECT id, type, node, label, from_ms, until_ms, reason, ranger FROM notice_rules"


@dataclass(frozen=True)
class NoticeRule:
    id: int
    type: RuleType
    node: str | None
    """None for the whole fleet."""
    label: str | None
    """None for everything that would have a notice."""
    from_ms: int
    until_ms: int
    reason: str
    ranger: str

    def covers(self, node: str, label: str) -> bool:
        return self.node in (None, node) and (self.label or label).casefold() == label.casefold()


def start(
    db: Connection,
    type_: RuleType,
    node: str | None,
    label: str | None,
    until_ms: int,
    reason: str,
    ranger: str,
    now_ms: int,
) -> int:
    """Returns the rule's id. Raises ValueError, in words for a ranger."""
    if not now_ms < until_ms <= now_ms + LONGEST_DAYS[type_] * DAY_MS:
        raise ValueError(f"It must end within the next {LONGEST_DAYS[type_]} days.")
    if type_ == "notify" and not label:
        raise ValueError("Name the sound or species.")
    row = db.execute(
        """
        INSERT INTO notice_rules (type, node, label, from_ms, until_ms, reason, ranger)
        VALUES (?, ?, ?, ?, ?, ?, ?)
        """,
        (type_, node, label, now_ms, until_ms, reason, ranger),
    )
    return row.lastrowid or 0


def end(db: Connection, rule: int, now_ms: int) -> None:
    db.execute("UPDATE notice_rules SET until_ms = min(until_ms, ?) WHERE id = ?", (now_ms, rule))


def active(db: Connection, now_ms: int) -> list[NoticeRule]:
    """A clock that is set back, to before a rule's start or after its end, silences nothing."""
    rows = db.execute(f"{_RULES} WHERE open AND from_ms <= ?1 AND ?1 < until_ms ORDER BY id", (now_ms,))
    return [NoticeRule(*row) for row in rows]


def take_ended(db: Connection, now_ms: int) -> list[NoticeRule]:
    """The rules that have ended since the last call."""
    ended = [NoticeRule(*row) for row in db.execute(f"{_RULES} WHERE open AND until_ms <= ?", (now_ms,))]
    db.executemany("UPDATE notice_rules SET open = 0 WHERE id = ?", [(rule.id,) for rule in ended])
    return ended
