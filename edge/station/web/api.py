"""The answers under /api. Each takes a checked form, and returns a response or a value to send as JSON."""

import json
import tempfile
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from edge.station import clips, events, export, fleet, gaps, incidents, requests, species
from edge.station.clock import DAY_MS, HOUR_MS, now_ms
from edge.station.context import Desk
from edge.station.database import counts
from edge.station.forwarding.notices import backlog
from edge.station.web import forms

Json = dict[str, Any]

_RECENT_EVENTS = 12


class Api:
    def __init__(self, desk: Desk, locked: bool) -> None:
        self._desk, self._locked = desk, locked
        self._reading, self._writing = desk.database.reading, desk.database.writing

    def alerts(self, form: forms.Alerts) -> Response:
        with self._reading() as db:
            return Response(incidents.latest_alerts_json(db, form.limit), media_type="application/json")

    def overview(self, form: forms.Shelves) -> Json:
        """Everything on the first screen, in one round trip."""
        now = now_ms()
        with self._reading() as db:
            tests = [each for each in events.on_shelf(db, "test", 3, now) if now - each.last_ms < HOUR_MS]
            return {
                "now_ms": now,
                "simulated": self._desk.simulated,
                "locked": self._locked,
                "problem": self._desk.problem,
                "to_check": events.count_unchecked(db),
                "unchecked": events.on_shelf(db, "unchecked", form.unchecked, now),
                "checked": events.on_shelf(db, "checked", form.checked, now),
                "other": events.on_shelf(db, "other", form.other, now),
                "tests": tests,
                "nodes": fleet.nodes(db, now),
                "lost": gaps.lost_by_node(db),
                "forwarding": [backlog(db, target) for target in self._desk.targets],
            }

    def records(self, _form: forms.Nothing) -> Json:
        with self._reading() as db:
            (stored,) = db.execute("SELECT coalesce(max(arrival), 0) FROM alerts").fetchone()
            return {"alerts": stored, "verdicts": export.count_verdicts(db), "counts": counts(db)}

    def event(self, form: forms.OfIncident) -> Json:
        with self._reading() as db:
            event = _event(db, form.id)
            return {"event": event, "clips": {each.id: clips.progress(db, each) for each in event.incidents}}

    def judge(self, form: forms.Judgement) -> Json:
        with self._writing() as db:
            events.judge(db, _event(db, form.id), form.verdict)
        return {}

    def fetch_clip(self, form: forms.OfIncident) -> Json:
        with self._writing() as db:
            incident = _incident(db, form.id)
            if incident.clip_alert is None:
                raise HTTPException(404, "The node offers no sound for this incident.")
            if not clips.fetched(db, incident.node, incident.clip_alert):
                requests.ask_for_clip(db, incident.node, incident.clip_alert)
        return {}

    def sound(self, form: forms.OfIncident) -> Response:
        return Response(clips.as_wav(self._opus(form.id)), media_type="audio/wav")

    def spectrogram(self, form: forms.OfIncident) -> Response:
        return Response(clips.spectrogram_png(self._opus(form.id)), media_type="image/png")

    def node(self, form: forms.OfNode) -> Json:
        with self._reading() as db:
            node = _node(db, form.id)
            status, request = fleet.last_status(db, node.id), requests.latest(db, node.id, "settings")
            return {
                "node": node,
                "status": status and status.model_dump(mode="json", exclude_none=True),
                "missing": gaps.missing(db, node.id),
                "settings": request
                and {
                    "state": request["state"],
                    "error": request["error"],
                    "detect": json.loads(request["body"])["detect"],
                },
                "events": events.of_node(db, node.id, _RECENT_EVENTS, now_ms()),
            }

    def send_settings(self, form: forms.NewSettings) -> Json:
        with self._writing() as db:
            nodes = [_node(db, form.node).id] if form.node else fleet.allowing_settings(db)
            for node in nodes:
                requests.ask_for_settings(db, node, form.detect)
        return {"nodes": len(nodes)}

    def ask_again(self, form: forms.OfNode) -> Json:
        with self._writing() as db:
            gaps.try_again(db, form.id)
            if status := fleet.last_status(db, form.id):
                requests.ask_for_missing(db, status)
        return {}

    def retire(self, form: forms.OfNode) -> Json:
        with self._writing() as db:
            fleet.retire(db, _node(db, form.id).id)
        return {}

    def species(self, form: forms.Activity) -> Json:
        with self._reading() as db:
            return species.activity(db, form.days, form.zone, now_ms())

    def sightings(self, form: forms.OfLabel) -> Json:
        with self._reading() as db:
            return {"events": events.of_label(db, form.label, _RECENT_EVENTS, now_ms())}

    def spreadsheet(self, form: forms.Spreadsheet) -> Response:
        def chunks() -> Iterator[bytes]:
            since_ms = form.days and now_ms() - form.days * DAY_MS
            with self._reading() as db:
                yield from export.incidents_csv(db, since_ms, form.threats_only, form.zone)

        return self._download(chunks(), "incidents.csv", "text/csv")

    def verdicts(self, _form: forms.Nothing) -> Response:
        def chunks() -> Iterator[bytes]:
            with tempfile.TemporaryFile() as file:
                with self._reading() as db:
                    export.verdicts_to_zip(db, file)
                file.seek(0)
                yield from iter(lambda: file.read(1 << 16), b"")

        return self._download(chunks(), "verdicts.zip", "application/zip")

    def _download(self, chunks: Iterator[bytes], name: str, media_type: str) -> Response:
        disposition = f'attachment; filename="{"simulated-" * self._desk.simulated}{name}"'
        return StreamingResponse(chunks, headers={"Content-Disposition": disposition}, media_type=media_type)

    def _opus(self, incident_id: int) -> bytes:
        with self._reading() as db:
            incident = _incident(db, incident_id)
            opus = clips.fetched(db, incident.node, incident.clip_alert)
        if opus is None:
            raise HTTPException(404, "This sound has not been fetched from its node.")
        return opus


def _event(db: Connection, incident_id: int) -> events.Event:
    event = events.of_incident(db, incident_id, now_ms())
    if event is None:
        raise HTTPException(404, "There is no such incident.")
    return event


def _incident(db: Connection, incident_id: int) -> events.Incident:
    return next(each for each in _event(db, incident_id).incidents if each.id == incident_id)


def _node(db: Connection, node_id: str) -> fleet.Node:
    node = fleet.node(db, node_id, now_ms())
    if node is None:
        raise HTTPException(404, "There is no such node.")
    return node
