"""Finding events, the latest first, at a cost that does not grow with the birds stored beside them."""

import json
from dataclasses import dataclass, replace
from sqlite3 import Connection, Row
from typing import Literal

from edge.detectors.kinds import Kind
from edge.station.events import VERSION, Category

ListName = Literal["unchecked", "possible", "checked", "real", "false", "threats", "other", "test", "all"]

Cursor = tuple[int, int]
"""An event's `last_ms` and id, by which every list is ordered."""

# Each condition is one range of an index that is in order of time.
_THREATS = ("category = 'unchecked'", "category = 'possible'", "category = 'checked'")
_CONDITIONS: dict[ListName, tuple[str, ...]] = {
    "unchecked": _THREATS[:1],
    "possible": _THREATS[1:2],
    "checked": _THREATS[2:],
    "real": ("verdict = 'real'",),
    "false": ("verdict = 'false'",),
    "threats": _THREATS,
    "other": ("category = 'other'",),
    "test": ("category = 'test'",),
    "all": (*_THREATS, "category = 'other'", "category = 'test'"),
}
_FEW_INCIDENTS = 3000


@dataclass(frozen=True)
class Search:
    name: ListName
    node: str | None = None
    kind: Kind | None = None
    label: str | None = None
    since_ms: int | None = None
    until_ms: int | None = None
    before: Cursor | None = None
    through: int | None = None
    """The last arrival that counts."""


def find(db: Connection, search: Search, limit: int) -> list[Cursor]:
    before_ms, before_id = search.before or (None, None)
    values = vars(search) | {"before_ms": before_ms, "before_id": before_id, "limit": limit}
    clauses = {
        "kind": "kind = :kind",
        "label": "+label = :label",
        "since_ms": "last_ms >= :since_ms",
        "until_ms": "last_ms < :until_ms",
        "before": "(last_ms, id) < (:before_ms, :before_id)",
        "through": "+arrival <= :through",
    }
    where = [clause for name, clause in clauses.items() if values[name] is not None]
    source, ranges = "events", _CONDITIONS[search.name]
    if search.node is not None and _has_few_incidents(db, search.node):
        source = "(SELECT DISTINCT event FROM incidents WHERE node = :node) CROSS JOIN events ON id = event"
        ranges = (f"({' OR '.join(ranges)})",)
    elif search.node is not None:
        # Its incidents are read from the index alone, and once.
        where.append("+id IN (SELECT event FROM incidents WHERE node = :node)")
    found: list[Cursor] = []
    for condition in ranges:
        query = f"SELECT last_ms, id FROM {source} WHERE {' AND '.join([condition, *where])}"
        found += map(tuple, db.execute(f"{query} ORDER BY last_ms DESC, id DESC LIMIT :limit", values))
    return sorted(found, reverse=True)[:limit]


def ids(db: Connection, search: Search, limit: int) -> list[int]:
    return [event for _, event in find(db, search, limit)]


def following(db: Connection, search: Search, event: Cursor, limit: int) -> list[int]:
    """The events after this one in its list, going round to the top."""
    found = ids(db, replace(search, before=event), limit) + ids(db, replace(search, before=None), limit + 1)
    return [each for each in dict.fromkeys(found) if each != event[1]][:limit]


def of_label(db: Connection, label: str, limit: int) -> list[int]:
    rows = db.execute("SELECT id FROM events WHERE label = ? ORDER BY last_ms DESC LIMIT ?", (label, limit))
    return [event for (event,) in rows]


def of_node(db: Connection, node: str, limit: int) -> list[int]:
    rows = db.execute(
        "SELECT DISTINCT event FROM incidents WHERE node = ? ORDER BY last_ms DESC LIMIT ?", (node, limit)
    )
    return [event for (event,) in rows]


def arrived_after(db: Connection, arrival: int, limit: int) -> list[int]:
    """Unchecked threats, the last to arrive first."""
    rows = db.execute(
        "SELECT id FROM events WHERE category = 'unchecked' AND arrival > ? ORDER BY arrival DESC LIMIT ?",
        (arrival, limit),
    )
    return [event for (event,) in rows]


def count(db: Connection, category: Category, after_arrival: int = -1) -> int:
    query = "SELECT count(*) FROM events WHERE category = ? AND arrival > ?"
    return int(db.execute(query, (category, after_arrival)).fetchone()[0])


def last_arrival(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(arrival), 0) FROM alerts").fetchone()[0])


def settled_arrival(db: Connection) -> int:
    """No event up to this arrival is still waiting to be promoted."""
    query = "SELECT min(arrival) - 1 FROM events INDEXED BY events_to_review WHERE review_ms IS NOT NULL"
    (before_waiting,) = db.execute(query).fetchone()
    return last_arrival(db) if before_waiting is None else int(before_waiting)


def as_seen(db: Connection, events: list[int]) -> list[Row]:
    """What a verdict on each of these must say that it has seen. Tests take none."""
    return db.execute(
        f"""
        SELECT events.id, {VERSION} AS seen, verdict AS was
        FROM json_each(?) CROSS JOIN events ON events.id = value WHERE NOT test
        """,
        (json.dumps(events),),
    ).fetchall()


def _has_few_incidents(db: Connection, node: str) -> bool:
    beyond = db.execute("SELECT 1 FROM incidents WHERE node = ? LIMIT 1 OFFSET ?", (node, _FEW_INCIDENTS))
    return beyond.fetchone() is None
