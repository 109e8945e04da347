"""Noticing that a node fires far above its usual rate, and holding its events for one summary.

Late events are counted apart from fresh ones, so that a backlog does not hold up what is happening now.
"""

import statistics
from collections import Counter
from collections.abc import Iterator
from sqlite3 import Connection, Row
from typing import Literal, NamedTuple

from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.forwarding.news import News

FEWEST_AN_HOUR = 5
"""Any node may have this many notices of one label in an hour."""
TIMES_USUAL = 12
SUMMARY_EVERY_MS = 30 * MINUTE_MS

_USUAL_DAYS = 7
# A flood is over after this many of its own gaps. One event in twenty of a steady one waits so long.
_PAUSE_GAPS, _SHORTEST_PAUSE_MS = 3, 5 * MINUTE_MS


class Flood(NamedTuple):
    held: list[News]
    last_hour: int
    usual_a_day: float


def is_flood(db: Connection, news: News, now_ms: int) -> bool:
    """Whether every node that heard it is flooding, and nothing sets it apart from their other events."""
    return all(_is_flooding(db, hearer, news, now_ms) for hearer in news.hearers) and not stands_out(
        db, news, now_ms
    )


def stands_out(db: Connection, news: News, now_ms: int) -> bool:
    """Whether it scores above its node's whole last hour. Of a steady flood, about one an hour does."""
    (highest,) = db.execute(
        """
        SELECT max(confidence) FROM notice_log AS log CROSS JOIN incidents ON event = incident
        WHERE (log.node, log.label) = (?, ?) AND time_ms >= ? AND (incident, state) != (?, 'held')
        """,
        (news.first["node"], news.topic, now_ms - HOUR_MS, news.event["id"]),
    ).fetchone()
    return highest is not None and news.confidence > highest


def note(db: Connection, news: News, state: Literal["sent", "held"], now_ms: int) -> None:
    """Only its first hearer holds an event."""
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


def release(db: Connection, news: News) -> bool:
    """Forget that it was held. False if it was not."""
    released = db.executemany(
        "DELETE FROM notice_log WHERE state = 'held' AND node = ? AND label = ? AND incident = ?",
        [(hearer["node"], news.topic, hearer["id"]) for hearer in news.hearers],
    )
    return released.rowcount > 0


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
                held, len(_last_hour(db, node, label, late, now_ms)), _usual_a_day(db, node, label, now_ms)
            )


def forget_old(db: Connection, now_ms: int) -> None:
    db.execute(
        "DELETE FROM notice_log WHERE state != 'held' AND abs(time_ms - ?) > ?",
        (now_ms, (_USUAL_DAYS + 1) * DAY_MS),
    )


def _is_flooding(db: Connection, hearer: Row, news: News, now_ms: int) -> bool:
    node = hearer["node"]
    if hearer["possible"] > news.first["possible"]:
        # Rain that floods one node gives its neighbours possible threats, which have no notices to count.
        (incidents,) = db.execute(
            "SELECT count(*) FROM incidents WHERE node = ? AND label = ? AND last_ms BETWEEN ? AND ?",
            (node, hearer["label"], hearer["last_ms"] - HOUR_MS, hearer["last_ms"]),
        ).fetchone()
        return bool(incidents > FEWEST_AN_HOUR)
    times_ms = _last_hour(db, node, news.topic, news.is_late, now_ms)
    if len(times_ms) < max(FEWEST_AN_HOUR, TIMES_USUAL * _usual_a_day(db, node, news.topic, now_ms) / 24):
        return False
    gap_ms = (times_ms[-1] - times_ms[0]) / (len(times_ms) - 1)
    return now_ms - times_ms[-1] <= max(_PAUSE_GAPS * gap_ms, _SHORTEST_PAUSE_MS)


def _last_hour(db: Connection, node: str, label: str, late: bool, now_ms: int) -> list[int]:
    rows = db.execute(
        """
        SELECT time_ms FROM notice_log
        WHERE (node, label, late) = (?, ?, ?) AND time_ms BETWEEN ? AND ? AND state != 'summary' ORDER BY 1
        """,
        (node, label, late, now_ms - HOUR_MS, now_ms + MINUTE_MS),
    )
    return [time_ms for (time_ms,) in rows]


def _usual_a_day(db: Connection, node: str, label: str, now_ms: int) -> float:
    """The median day, so that one bad day does not count as usual."""
    rows = db.execute(
        "SELECT time_ms FROM notice_log WHERE node = ? AND label = ? AND state != 'summary'", (node, label)
    )
    days = Counter((now_ms - time_ms) // DAY_MS for (time_ms,) in rows)
    return statistics.median(days[day] for day in range(_USUAL_DAYS))
