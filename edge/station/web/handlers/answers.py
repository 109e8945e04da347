"""What the handlers share."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from edge.station import events, fleet, visits
from edge.station.clock import now_ms
from edge.station.context import Station

Json = dict[str, Any]

RECENT_EVENTS = 12


def known_event(db: Connection, incident: int) -> events.Event:
    event = events.of_incident(db, incident, now_ms())
    if event is None:
        raise HTTPException(404, "There is no such incident.")
    return event


def known_node(db: Connection, node_id: str) -> fleet.FleetNode:
    node = fleet.node(db, node_id, now_ms())
    if node is None:
        raise HTTPException(404, "There is no such node.")
    return node


def with_visits(db: Connection, nodes: list[fleet.FleetNode]) -> list[Json]:
    needed = visits.of_nodes(db, nodes)
    return [vars(node) | {"visits": needed[node.id]} for node in nodes]


def download(station: Station, chunks: Iterable[bytes], name: str, media_type: str) -> Response:
    disposition = f'attachment; filename="{"simulated-" * station.simulated}{name}"'
    return StreamingResponse(chunks, headers={"Content-Disposition": disposition}, media_type=media_type)
