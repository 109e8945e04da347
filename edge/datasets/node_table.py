"""The table of a fleet's nodes: an id and a place for each."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from edge.datasets.table import Row, read_table
from edge.system.errors import InputError

MAX_NODES = 10_000

_ALIASES = {
    **dict.fromkeys(["node_id", "node", "name"], "id"),
    **dict.fromkeys(["lat", "latitude_deg"], "latitude"),
    **dict.fromkeys(["lon", "long", "lng", "longitude_deg"], "longitude"),
}
_PART = r"(\d+(?:\.\d+)?(?:E[-+]\d\d?)?)"
_ANGLE = re.compile(rf"{_PART}(?:°(?:{_PART}['′’](?:{_PART}(?:\"|′′|''|”))?)?)?")


@dataclass(frozen=True)
class PlannedNode:
    id: str
    latitude: float
    longitude: float
    row: Row


def read_nodes(path: Path) -> list[PlannedNode]:
    rows = read_table(path, ["id", "latitude", "longitude"], _ALIASES)
    if not 0 < len(rows) <= MAX_NODES:
        raise InputError(f"{path} lists {len(rows)} nodes; it needs 1 to {MAX_NODES:,}, one in each row")
    nodes: dict[str, PlannedNode] = {}
    for row in rows:
        name = row.text("id")
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError(
                f'{row.where}: id is "{name}"; use up to 64 letters, digits, dots and dashes, as in ridge-07'
            )
        # Each id names a folder, and many file systems ignore case.
        if twin := nodes.get(name.casefold()):
            raise InputError(f'{row.where}: duplicate id "{name}", already in {twin.row.where}')
        place = _degrees(row, "latitude", "NS", 90), _degrees(row, "longitude", "EW", 180)
        if place == (0, 0):
            raise InputError(f"{row.where}: latitude and longitude are 0, as from a receiver with no fix")
        nodes[name.casefold()] = PlannedNode(name, *place, row)
    return list(nodes.values())


def _degrees(row: Row, column: str, hemispheres: str, limit: int) -> float:
    """Decimal, or with minutes and seconds. No coordinate has thousands, so a comma is a point."""
    written = row.text(column)
    text = unicodedata.normalize("NFKC", written.replace("º", "°")).upper().replace(" ", "")
    text = text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    parts = re.fullmatch(rf"([-+{hemispheres}]?)(.*?)([{hemispheres}]?)", text)
    angle = _ANGLE.fullmatch(parts[2]) if parts and not (parts[1] and parts[3]) else None
    if parts and angle:
        degrees, minutes, seconds = (float(part or 0) for part in angle.groups())
        size = degrees + minutes / 60 + seconds / 3600
        if size <= limit and max(minutes, seconds) < 60:
            return round(-size if parts[1] + parts[3] in ("-", hemispheres[1]) else size, 8)
    raise InputError(
        f'{row.where}: {column} is "{written}"; write degrees from -{limit} to {limit}, such as 49.07'
    )
