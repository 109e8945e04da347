"""Species by day and hour.

Incidents are counted as they arrive, by the quarter of an hour, so that the chart costs the same however
many there are, and can be drawn for any time zone.
"""

from datetime import timedelta, tzinfo
from sqlite3 import Connection
from typing import Any

import numpy as np

from edge.station.clock import DAY_MS, from_ms
from edge.station.local_days import first_of_last, midnight_ms

MAX_DAYS = 92

_QUARTERS = 96
_QUARTER_MS = DAY_MS // _QUARTERS
_COUNT = np.dtype("<i4")


def tally(db: Connection, label: str, began_ms: int, change: int) -> None:
    day, quarter = divmod(began_ms // _QUARTER_MS, _QUARTERS)
    row = db.execute("SELECT quarters FROM species_days WHERE day = ? AND label = ?", (day, label)).fetchone()
    quarters = np.frombuffer(row[0], _COUNT).copy() if row else np.zeros(_QUARTERS, _COUNT)
    quarters[quarter] += change
    db.execute("REPLACE INTO species_days VALUES (?, ?, ?)", (day, label, quarters.tobytes()))


def activity(db: Connection, days: int, zone: tzinfo, now_ms: int) -> dict[str, Any]:
    """Each species' incidents of the last `days` local days, by day and by hour, the commonest first."""
    first = first_of_last(days, zone, now_ms)
    first_day, last_day = midnight_ms(first, zone) // DAY_MS, now_ms // DAY_MS
    starts = [
        from_ms(quarter * _QUARTER_MS).astimezone(zone)
        for quarter in range(first_day * _QUARTERS, (last_day + 1) * _QUARTERS)
    ]
    day_of = np.array([(start.date() - first).days for start in starts])
    inside = (day_of >= 0) & (day_of < days)
    cell_of = (day_of * 24 + [start.hour for start in starts])[inside]

    by_label: dict[str, Any] = {}
    rows = db.execute("SELECT * FROM species_days WHERE day BETWEEN ? AND ?", (first_day, last_day))
    for day, label, quarters in rows:
        if label not in by_label:
            by_label[label] = np.zeros((last_day - first_day + 1, _QUARTERS), _COUNT)
        by_label[label][day - first_day] = np.frombuffer(quarters, _COUNT)

    names = dict(db.execute("SELECT label, common_name FROM common_names").fetchall())
    species = []
    for label, counts in by_label.items():
        cells = np.bincount(cell_of, counts.ravel()[inside], days * 24).astype(int).reshape(days, 24)
        if cells.any():
            species.append(
                {
                    "label": label,
                    "common_name": names.get(label),
                    "total": int(cells.sum()),
                    "by_day": cells.sum(axis=1).tolist(),
                    "by_hour": cells.sum(axis=0).tolist(),
                }
            )
    return {
        "days": [(first + timedelta(day)).isoformat() for day in range(days)],
        "species": sorted(species, key=lambda each: (-each["total"], each["label"])),
    }
