import json
import re
import uuid
from datetime import datetime
from pathlib import Path

import pytest

from edge.station.clock import MINUTE_MS, from_ms
from edge.station.simulated import SimulatedNode
from tests.station.harness import GUN, placed_nodes, shot_at_five_nodes

SOURCE = "0b6e2a52-8f0c-4f5e-9d53-6c1f0a7d2e11"
LOGIN = {"username": "station", "password": "s3cret"}
EVENT_FIELDS = {
    *("event_type", "eventsource", "external_event_id", "title", "message", "time", "priority"),
    *("location", "event_details"),
}
# A site's own. Only the shape is EarthRanger's.
SCHEMA = {
    "acoustic_soundtype": {"type": "string", "title": "Type of sound", "enum": ["Gunshot", "Elephant"]},
    "sensorName": {"type": "string"},
    "probability": {"type": "number", "title": "Probability (%)"},
    "bearing": {"type": "number", "title": "Bearing"},
}


class EarthRangerServer:
    """After the routes and event serializers of PADAS/er-server, and the sign-in of PADAS/er-client."""

    def __init__(self):
        self.events, self.tokens, self.fail, self.fields = {}, {"s3cret"}, {}, SCHEMA

    def __call__(self, request):
        if (request.method, request.path) == ("POST", "/oauth2/token"):
            if request.body != {"grant_type": "password", "client_id": "das_web_client", **LOGIN}:
                return 400, {"error": "invalid_grant"}
            self.tokens.add(token := uuid.uuid4().hex)
            return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 48 * 3600}
        if request.headers["Authorization"].removeprefix("Bearer ") not in self.tokens:
            return 401
        route = re.sub(
            r"[\da-f-]{36}", "ID", f"{request.method} {request.path.removeprefix('/api/v1.0/activity/')}"
        )
        event = next((each for id_, each in self.events.items() if id_ in request.path), None)
        if route == "GET events/schema/eventtype/acoustic_detection":
            return 200, {"data": {"schema": {"properties": self.fields}, "definition": list(self.fields)}}
        if route == "POST events":
            return self._create(request.body)
        if route == "POST event/ID/notes" and event and set(request.body) == {"text"}:
            if "note" in self.fail:
                return self.fail.pop("note")
            event["notes"].append(request.body["text"])
            return 201
        if route == "PATCH event/ID" and event and set(request.body) <= EVENT_FIELDS:
            event.update(request.body)
            return 200
        return 404

    def _create(self, event):
        if (
            set(event) - EVENT_FIELDS
            or set(event["event_details"]) - set(self.fields)
            or (event["event_type"], event["eventsource"]) != ("acoustic_detection", SOURCE)
            or event["priority"] not in (0, 100, 200, 300)
            or len(event["external_event_id"]) > 100
        ):
            return 400
        if any(each["external_event_id"] == event["external_event_id"] for each in self.events.values()):
            return 409
        self.events[id_ := str(uuid.uuid4())] = event | {"notes": []}
        return self.fail.pop("answer", (201, {"data": {"id": id_}, "status": {"code": 201}}))


@pytest.fixture
def server():
    return EarthRangerServer()


@pytest.fixture
def start(server, make_room, make_endpoint):
    url = make_endpoint(server).url
    return lambda **login: make_room(
        forward={"earthranger": {"url": f"{url}/", "event_source": SOURCE, **(login or LOGIN)}}
    )


def error(room):
    return room.get("overview")["forwarding"][0]["error"]


def test_an_event_has_its_types_own_fields_and_its_text_in_a_note(server, start):
    room = start()
    (node,) = placed_nodes(room, a=0)
    room.take(node.alert("gunshot", room.now), node.alert("chainsaw", room.now - 1))
    room.deliver()
    shot, saw = server.events.values()
    assert (shot["title"], shot["priority"]) == ("Gunshot at a", 300)
    assert shot["location"] == {"latitude": 52, "longitude": 23}
    assert datetime.fromisoformat(shot["time"]) == from_ms(room.now)
    assert shot["event_details"] == {"acoustic_soundtype": "Gunshot", "sensorName": "a", "probability": 90}
    assert "acoustic_soundtype" not in saw["event_details"]
    assert [note[:5] for note in shot["notes"]] == ["Heard"]


@pytest.mark.parametrize(("step", "notes"), [("answer", 0), ("note", 1)])
def test_a_failure_halfway_makes_no_second_event(server, start, step, notes):
    room, server.fail = start(), {step: 504}
    room.take(SimulatedNode("a").alert("chainsaw", room.now))
    room.deliver()
    assert "504" in error(room)
    start().deliver()
    (event,) = server.events.values()
    assert (len(event["notes"]), event["message"][:5], error(room)) == (notes, "Heard", None)


def test_it_signs_in_again_when_its_token_has_expired(server, start):
    room, node = start(), SimulatedNode("a")
    for _ in range(2):
        room.take(node.alert("chainsaw", room.now))
        room.deliver()
        server.tokens.clear()
    assert len(server.events) == 2


@pytest.mark.parametrize(
    ("login", "words"),
    [({"token": "old"}, "tokens expire"), (LOGIN | {"password": "old"}, "refused the login")],
)
def test_a_refusal_is_on_the_page(start, login, words):
    room = start(**login)
    room.take(SimulatedNode("a").alert("chainsaw", room.now))
    room.deliver()
    assert words in error(room)


def test_a_site_that_lacks_the_event_type_is_told_so(start):
    room = start(**LOGIN, event_type="missing")
    room.take(SimulatedNode("a").alert("chainsaw", room.now))
    room.deliver()
    assert 'has the event type "missing"' in error(room)


def test_every_field_of_the_documented_event_type_is_filled(server, start):
    page = (Path(__file__).parents[3] / "docs/station-forwarding.md").read_text()
    server.fields = json.loads(re.search(r'```json\n(\{"schema".*?)```', page, re.S)[1])["schema"][
        "properties"
    ]
    room = start()
    room.take(SimulatedNode("a").alert("chainsaw", room.now))
    room.deliver()
    (event,) = server.events.values()
    assert event["event_details"].keys() == server.fields.keys()
    assert [event["event_details"][key] for key in ("sound", "sensor", "score")] == ["chainsaw", "a", 0.9]


def test_a_position_moves_the_shots_event_even_after_a_restart(server, start):
    room = start(token="s3cret")
    room.take(*shot_at_five_nodes(room))
    room.deliver()
    room.locate()
    room.wait(MINUTE_MS)
    start().deliver()
    (event,) = server.events.values()
    assert tuple(event["location"].values()) == pytest.approx(GUN, abs=2e-4)
    assert event["notes"][1].startswith("Fired within")
