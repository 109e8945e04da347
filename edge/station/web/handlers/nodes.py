"""The fleet: a node's health and thresholds, silent trials and mutes."""

from starlette.exceptions import HTTPException

from edge.station import event_search, events, fleet, gaps, requests, thresholds
from edge.station.clock import DAY_MS, HOUR_MS, now_ms
from edge.station.context import Station
from edge.station.forwarding import rules
from edge.station.web import forms
from edge.station.web.handlers.answers import RECENT_EVENTS, Json, known_node, with_visits

_HISTORY_MS = 30 * DAY_MS
_RATES_MS = 7 * DAY_MS


def node(station: Station, form: forms.OfNode) -> Json:
    with station.database.reading() as db:
        (described,) = with_visits(db, [known_node(db, form.id)])
        status = fleet.last_status(db, form.id)
        return {
            "node": described,
            "status": status and status.model_dump(mode="json", exclude_none=True),
            "missing": gaps.missing(db, form.id),
            "settings": thresholds.sent_settings(db, form.id),
            "events": events.by_ids(db, event_search.of_node(db, form.id, RECENT_EVENTS), now_ms()),
        }


def history(station: Station, form: forms.OfNode) -> Json:
    with station.database.reading() as db:
        rows = db.execute(
            """
            SELECT time_ms, battery_percent, battery_volts, noise_floor_db FROM node_history
            WHERE node = ? AND time_ms >= ? ORDER BY time_ms
            """,
            (form.id, now_ms() - _HISTORY_MS),
        )
        return {"readings": [dict(row) for row in rows]}


def send_settings(station: Station, form: forms.NewSettings) -> Json:
    with station.database.writing() as db:
        nodes = [known_node(db, form.node).id] if form.node else fleet.allowing_settings(db)
        for each in nodes:
            requests.ask_for_settings(db, each, form.detect)
    return {"nodes": len(nodes)}


def withdraw_settings(station: Station, form: forms.OfNode) -> Json:
    with station.database.writing() as db:
        if not thresholds.withdraw(db, form.id):
            raise HTTPException(409, "No threshold is waiting for this node any more.")
    return {}


def notice_rates(station: Station, form: forms.NoticeRates) -> Json:
    """Over as much of the last week as the station has a record of, or the whole of a longer trial."""
    now = now_ms()
    with station.database.reading() as db:
        trials = [
            rule.from_ms
            for rule in rules.active(db, now)
            if rule.type == "trial" and rule.node in (None, form.node)
        ]
        (first_ms,) = db.execute("SELECT coalesce(min(began_ms), ?) FROM incidents", (now,)).fetchone()
        since_ms = min([*trials, max(now - _RATES_MS, min(first_ms, station.database.created_ms))])
        also = [each for each in (form.threshold, form.present) if each is not None]
        return {"since_ms": since_ms, "rates": thresholds.notice_rates(db, form.node, since_ms, now, also)}


def start_rule(station: Station, form: forms.NewRule) -> Json:
    now = now_ms()
    with station.database.writing() as db:
        node_id, until_ms = form.node and known_node(db, form.node).id, now + round(form.hours * HOUR_MS)
        try:
            return {
                "id": rules.start(db, form.type, node_id, form.label, until_ms, form.reason, form.ranger, now)
            }
        except ValueError as error:
            raise HTTPException(400, str(error)) from None


def end_rule(station: Station, form: forms.OfRule) -> Json:
    with station.database.writing() as db:
        rules.end(db, form.id, now_ms())
    return {}


def ask_again(station: Station, form: forms.OfNode) -> Json:
    with station.database.writing() as db:
        gaps.try_again(db, form.id)
        if status := fleet.last_status(db, form.id):
            requests.ask_for_missing(db, status)
    return {}


def dismiss_lost(station: Station, form: forms.OfNode) -> Json:
    with station.database.writing() as db:
        gaps.dismiss(db, form.id)
    return {}


def retire(station: Station, form: forms.OfNode) -> Json:
    with station.database.writing() as db:
        fleet.retire(db, known_node(db, form.id).id)
    return {}
