"""Noticing that a node fires far above its usual rate, and holding its events for one summary.

Late events are counted apart from fresh ones, so that a backlog does not hold up what is happening now.
"""

import statistics
from collections import Counter
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Literal, NamedTuple

from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.forwarding.news import News

FEWEST_AN_HOUR = 5
"""Any node may have this many notices of one label in an hour."""
TIMES_USUAL = 12
SUMMARY_EVERY_MS = 30 * MINUTE_MS

_USUAL_DAYS = 7


class Flood(NamedTuple):
    held: list[News]
    last_hour: int
    usual_a_day: float


def is_flood(db: Connection, news: News, now_ms: int) -> bool:
    """Whether every node that heard it is over its limit."""
    return all(
        (last_hour := _last_hour(db, node, news.topic, news.is_late, now_ms)) >= FEWEST_AN_HOUR
        and last_hour >= TIMES_USUAL * _usual_a_day(db, node, news.topic, now_ms) / 24
        for node in news.nodes
    )


def note(db: Connection, news: News, state: Literal["sent", "held"], now_ms: int) -> None:
    """A burst's summary counts as one. Only its first hearer holds an event."""
    db.executemany(
        "INSERT INTO notice_log VALUES (?, ?, ?, ?, ?, ?)",
        [
            (
                node,
                news.topic,
                now_ms,
                news.is_late,
                news.event["id"],
                "folded" if number and state == "held" else state,
            )
            for number, node in enumerate(news.nodes)
        ],
    )


def release(db: Connection, news: News) -> None:
    """Forget that it was held: another node has heard it."""
    db.executemany(
        "DELETE FROM notice_log WHERE state = 'held' AND node = ? AND label = ? AND incident = ?",
        [(hearer["node"], news.topic, hearer["id"]) for hearer in news.hearers],
    )


def take_floods(db: Connection, now_ms: int) -> Iterator[Flood]:
    """What each node holds, unless it has had a summary lately."""
    holders = db.execute(
        """
        SELECT DISTINCT node, label, late FROM notice_log AS held WHERE state = 'held' AND NOT EXISTS (
            SELECT 1 FROM notice_log
            WHERE (node, label, late, state) = (held.node, held.label, held.late, 'summary')
                AND time_ms BETWEEN ?1 - ?2 + 1 AND ?1 + ?2
        )
        """,
        (now_ms, SUMMARY_EVERY_MS),
    )
    for node, label, late in holders.fetchall():
        incidents = db.execute(
            """
            UPDATE notice_log SET state = 'folded' WHERE (node, label, late, state) = (?, ?, ?, 'held')
            RETURNING incident
            """,
            (node, label, late),
        ).fetchall()
        db.execute("INSERT INTO notice_log VALUES (?, ?, ?, ?, 0, 'summary')", (node, label, now_ms, late))
        events = {news.event["id"]: news for (each,) in incidents if (news := News.of_incident(db, each))}
        held = [news for news in events.values() if not news.event["verdict"]]
        if held:
            held.sort(key=lambda news: news.event["last_ms"])
            yield Flood(
                held, _last_hour(db, node, label, late, now_ms), _usual_a_day(db, node, label, now_ms)
            )


def forget_old(db: Connection, now_ms: int) -> None:
    db.execute(
        "DELETE FROM notice_log WHERE state != 'held' AND abs(time_ms - ?) > ?",
        (now_ms, (_USUAL_DAYS + 1) * DAY_MS),
    )


def _last_hour(db: Connection, node: str, label: str, late: bool, now_ms: int) -> int:
    (count,) = db.execute(
        """
        SELECT count(*) FROM notice_log
        WHERE (node, label, late) = (?, ?, ?) AND time_ms BETWEEN ? AND ? AND state != 'summary'
        """,
        (node, label, late, now_ms - HOUR_MS, now_ms + MINUTE_MS),
    ).fetchone()
    return int(count)


def _usual_a_day(db: Connection, node: str, label: str, now_ms: int) -> float:
    """The median day, so that one bad day does not count as usual."""
    rows = db.execute(
        "SELECT time_ms FROM notice_log WHERE node = ? AND label = ? AND state != 'summary'", (node, label)
    )
    days = Counter((now_ms - time_ms) // DAY_MS for (time_ms,) in rows)
    return statistics.median(days[day] for day in range(_USUAL_DAYS))
