"""Downloads, and the station's own bookkeeping."""

import tempfile
from collections.abc import Iterator

from starlette.responses import Response

from edge.station import event_search, events, export, fleet, incidents
from edge.station.clock import now_ms
from edge.station.context import Station
from edge.station.database import counts
from edge.station.event_search import Search
from edge.station.local_days import first_of_last, midnight_ms
from edge.station.web import forms, gpx
from edge.station.web.handlers.answers import Json, download, known_event, known_node

_THREATS_IN_GPX = 100


def alerts(station: Station, form: forms.Alerts) -> Response:
    with station.database.reading() as db:
        return Response(incidents.latest_alerts_json(db, form.limit), media_type="application/json")


def totals(station: Station, _form: forms.Nothing) -> Json:
    with station.database.reading() as db:
        stored = event_search.last_arrival(db)
        return {"alerts": stored, "verdicts": export.count_verdicts(db), "counts": counts(db)}


def spreadsheet(station: Station, form: forms.Spreadsheet) -> Response:
    def chunks() -> Iterator[bytes]:
        since_ms = form.days and midnight_ms(first_of_last(form.days, form.zone, now_ms()), form.zone)
        with station.database.reading() as db:
            yield from export.incidents_csv(db, since_ms, form.threats_only, form.zone)

    return download(station, chunks(), "incidents.csv", "text/csv")


def verdicts(station: Station, _form: forms.Nothing) -> Response:
    def chunks() -> Iterator[bytes]:
        with tempfile.TemporaryFile() as file:
            with station.database.reading() as db:
                export.verdicts_to_zip(db, file)
            file.seek(0)
            yield from iter(lambda: file.read(1 << 16), b"")

    return download(station, chunks(), "verdicts.zip", "application/zip")


def places(station: Station, form: forms.Places) -> Response:
    """An event's, a node's, or by default every node and the latest unchecked shots."""
    with station.database.reading() as db:
        if form.event is not None:
            event = known_event(db, form.event)
            name, waypoints = (
                f"event-{event.id}",
                [*gpx.source_waypoints(event), *gpx.hearer_waypoints(event)],
            )
        elif form.node is not None:
            name, waypoints = "node", list(gpx.node_waypoints([known_node(db, form.node)]))
        else:
            name, waypoints = "places", list(gpx.node_waypoints(fleet.nodes(db, now_ms())))
            for event in events.by_ids(
                db, event_search.ids(db, Search("unchecked"), _THREATS_IN_GPX), now_ms()
            ):
                waypoints += gpx.source_waypoints(event)
    return download(station, [gpx.document(waypoints)], f"{name}.gpx", "application/gpx+xml")
