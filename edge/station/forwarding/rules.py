"""Silent trials, mutes, and notices for other sounds. Each is for a time, and ends by itself."""

import difflib
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from edge.detectors.kinds import THREATS
from edge.station.clock import DAY_MS
from edge.station.forwarding.news import plain_name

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

    def covers(self, node: str, names: set[str]) -> bool:
        return self.node in (None, node) and (not self.label or plain_name(self.label) in names)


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
    if label:
        _check_label(db, label)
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


def past(db: Connection, now_ms: int) -> list[NoticeRule]:
    return [NoticeRule(*row) for row in db.execute(f"{_RULES} WHERE until_ms <= ? ORDER BY id", (now_ms,))]


def take_ended(db: Connection, now_ms: int) -> list[NoticeRule]:
    """The rules that have ended since the last call."""
    ended = [NoticeRule(*row) for row in db.execute(f"{_RULES} WHERE open AND until_ms <= ?", (now_ms,))]
    db.executemany("UPDATE notice_rules SET open = 0 WHERE id = ?", [(rule.id,) for rule in ended])
    return ended


def _check_label(db: Connection, label: str) -> None:
    """A species may not have been heard yet, so of longer names only a near miss can be caught."""
    rows = db.execute(
        """
        SELECT key FROM nodes, json_each(iif(json_valid(status), status, NULL), '$.thresholds')
        UNION SELECT label FROM common_names UNION SELECT common_name FROM common_names
        """
    )
    reported = [name for (name,) in rows]
    known, asked = {plain_name(name): name for name in (*THREATS, *reported)}, plain_name(label)
    if asked in known:
        return
    if near := difflib.get_close_matches(asked, known, 1, 0.85):
        raise ValueError(f'No node has reported "{label}". Did you mean "{known[near[0]]}"?')
    if reported and " " not in asked:
        raise ValueError(
            f'No node listens for "{label}". Name a sound that is under detect in a node\'s settings,'
            " or a species in full."
        )
