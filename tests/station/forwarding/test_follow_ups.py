import csv
import io
from types import SimpleNamespace

import pytest

from edge.station.clock import MINUTE_MS, now_ms
from edge.station.forwarding.follow_ups import SETTLE_MS
from edge.station.shots import distance_km
from edge.station.simulated import SimulatedNode
from tests.broker import wait_for
from tests.station.harness import GUN, Radio, shot_at_five_nodes


def test_a_position_follows_the_first_notice_once_and_is_in_the_spreadsheet(told):
    room = told.room
    *early, last = shot_at_five_nodes(room)
    room.take(*early)
    (first,) = told()
    assert first["type"] == "threat" and "source_latitude" not in first
    room.locate()
    (located,) = told(SETTLE_MS)
    assert (located["type"], located["follows"]) == ("located", first["id"])
    source = located["source_latitude"], located["source_longitude"]
    assert 1000 * distance_km(source, GUN) <= located["source_error_m"] < 100
    room.take(last)
    room.locate()
    assert told(MINUTE_MS) == []
    room.take(shot_at_five_nodes(room, onsets_ms=None)[0])
    *rows, lone = csv.DictReader(io.StringIO(room.http.get("/api/incidents.csv").content.decode("utf-8-sig")))
    places = {(float(row["source_latitude"]), float(row["source_longitude"])) for row in rows}
    assert (len(rows), [*places], lone["source_error_m"]) == (5, [pytest.approx(GUN, abs=2e-4)], "")


def test_one_round_at_three_nodes_has_a_wide_circle_until_a_second_shot_confirms_it(told):
    room, follow_ups = told.room, []
    places = (52, 23), (52.006, 23.002), (52, 23.008)
    nodes = [SimulatedNode(f"n{n}", latitude=north, longitude=east) for n, (north, east) in enumerate(places)]
    room.take(*(node.status(room.now) for node in nodes))
    for phase in ("start", "update"):
        timed = {"incident": "i", "phase": phase, "onsets_ms": (0,), "clock_error_ms": 1}
        for node, place in zip(nodes, places, strict=True):
            room.take(
                node.alert("gunshot", room.now - 5000 + round(distance_km(GUN, place) / 0.00034), **timed)
            )
        room.locate()
        follow_ups.append(told(MINUTE_MS)[-1])
    assert [(each["title"].partition(" near")[0], each["source_error_m"] > 400) for each in follow_ups] == [
        ("Gunshot roughly located", True),
        ("Gunshot located", False),
    ]


def test_two_hearers_give_no_follow_up(told):
    told.room.take(*shot_at_five_nodes(told.room)[:2])
    told.room.locate()
    assert [notice["type"] for notice in told(MINUTE_MS)] == ["threat"]


def test_a_position_never_overtakes_a_first_notice_that_is_being_retried(make_room, make_endpoint):
    hook = make_endpoint(lambda _: 503)
    room = make_room(forward={"webhook": hook.url})
    room.take(*shot_at_five_nodes(room))
    room.deliver()
    room.locate()
    room.wait(SETTLE_MS)
    hook.respond = lambda _: 200
    make_room(forward={"webhook": hook.url}).deliver()
    assert [notice["type"] for notice in hook.taken] == ["threat", "located"]


def test_a_running_station_promotes_a_faint_shot_and_then_locates_it(broker, make_station, make_endpoint):
    hook = make_endpoint()
    make_station(broker, forward={"webhook": hook.url}).start()
    with Radio(broker) as radio:
        over_the_broker = SimpleNamespace(now=now_ms(), take=radio.send)
        radio.send(*shot_at_five_nodes(over_the_broker, possible=True))
    wait_for(lambda: len(hook.taken) == 2, what="the notice and its follow-up")
    assert [(each["type"], each["promoted"]) for each in hook.taken] == [
        ("threat", "neighbour"),
        ("located", "neighbour"),
    ]
