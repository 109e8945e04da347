"""One event: its clips, verdicts, and what rangers do about it."""

from dataclasses import replace
from sqlite3 import Connection

from starlette.exceptions import HTTPException
from starlette.responses import Response

from edge.station import actions, clips, event_search, requests, verdicts
from edge.station.clock import now_ms
from edge.station.context import Station
from edge.station.event_search import Search
from edge.station.events import Event
from edge.station.web import forms
from edge.station.web.handlers.answers import Json, known_event

_AHEAD = 3
_RECENT_VERDICTS = 100


def event(station: Station, form: forms.EventInList) -> Json:
    with station.database.reading() as db:
        found = known_event(db, form.id)
        offered = clips.of_event(db, found.id)
        queue = replace(form.search, name="possible" if found.possible else "unchecked")
        following = event_search.following(db, queue, (found.last_ms, found.id), _AHEAD)
        next_clip = clips.best(clips.of_event(db, following[0])) if following else None
        return {
            "event": found,
            "clips": offered,
            "best_clip": clips.best(offered),
            "actions": actions.of_event(db, found.id),
            "record": _track_record(db, found),
            "next": following,
            "next_clip": next_clip if next_clip and next_clip.state == "ready" else None,
        }


def _track_record(db: Connection, found: Event) -> dict[str, int]:
    """The latest verdicts on this label at the node that heard it first."""
    alike = Search("real", node=found.incidents[0].node, label=found.label)
    real, false = (
        set(event_search.find(db, search, _RECENT_VERDICTS))
        for search in (alike, replace(alike, name="false"))
    )
    recent = sorted(real | false)[-_RECENT_VERDICTS:]
    return {"real": len(real.intersection(recent)), "false": len(false.intersection(recent))}


def judge(station: Station, form: forms.Judgement) -> Json:
    with station.database.writing() as db:
        verdicts.record(db, known_event(db, form.id).id, form.verdict, now_ms(), form.ranger)
    return {}


def judge_as_seen(station: Station, form: forms.Judgements) -> Json:
    changed, refused = [], []
    with station.database.writing() as db:
        for each in form.verdicts:
            try:
                if verdicts.record(db, each.id, each.verdict, now_ms(), form.ranger, each.as_seen):
                    changed.append(each.id)
            except (verdicts.ChangedError, LookupError) as error:
                refused.append({"id": each.id, "error": str(error)})
    return {"changed": changed, "refused": refused}


def act(station: Station, form: forms.NewAction) -> Json:
    with station.database.writing() as db:
        action = actions.Action(now_ms(), form.ranger, form.type, form.value)
        actions.add(db, known_event(db, form.id).id, action)
    return {}


def fetch_clip(station: Station, form: forms.OfClip) -> Json:
    with station.database.writing() as db:
        clip = _clip(db, form)
        if clip.state != "ready":
            requests.ask_for_clip(db, clip.node, clip.alert)
    return {}


def prefetch(station: Station, form: forms.Prefetch) -> Json:
    with station.database.writing() as db:
        return {"asked": sum(clips.prefetch(db, each, now_ms()) for each in form.ids)}


def sound(station: Station, form: forms.OfClip) -> Response:
    return Response(clips.as_wav(_opus(station, form)), media_type="audio/wav")


def spectrogram(station: Station, form: forms.OfClip) -> Response:
    return Response(clips.spectrogram_png(_opus(station, form)), media_type="image/png")


def _clip(db: Connection, form: forms.OfClip) -> clips.OfferedClip:
    for clip in clips.of_event(db, known_event(db, form.id).id):
        if clip.incident == form.id and form.alert in (None, clip.alert):
            return clip
    raise HTTPException(404, "The node offers no sound for this incident.")


def _opus(station: Station, form: forms.OfClip) -> bytes:
    with station.database.reading() as db:
        clip = _clip(db, form)
        opus = clips.fetched(db, clip.node, clip.alert)
    if opus is None:
        raise HTTPException(404, "This sound has not been fetched from its node.")
    return opus
