import pytest

from edge.station.clock import HOUR_MS, MINUTE_MS
from edge.station.simulated import SimulatedNode
from tests.station.harness import km_north


def look(room, event):
    seen = room.get("event", id=event)["event"]
    return {"id": event, "seen": seen["version"], "was": seen["verdict"]}


def judge(room, seen, verdict, ranger=""):
    return room.post("verdicts", verdicts=[each | {"verdict": verdict} for each in seen], ranger=ranger)


def test_the_documented_request_needs_only_an_id_and_a_verdict(room):
    (event,) = room.take(SimulatedNode("a").alert("gunshot", room.now))
    for verdict in ("false", "real", "real"):
        assert room.post("verdict", id=event.id, verdict=verdict) == {}
        assert look(room, event.id)["was"] == verdict
    assert [action["value"] for action in room.get("event", id=event.id)["actions"]] == ["false", "real"]


@pytest.mark.parametrize(
    ("body", "status"),
    [({"id": 9, "verdict": "real"}, 404), ({"id": 1, "verdict": False}, 400), ({"id": 1}, 400)],
)
def test_a_verdict_on_nothing_or_of_another_word_is_refused(room, body, status):
    room.take(SimulatedNode("a").alert("gunshot", room.now))
    assert room.http.post("/api/verdict", json=body).status_code == status
    assert len(room.threats()) == 1


@pytest.mark.parametrize("news", ["another shot", "a neighbour's alert", "a neighbour's place"])
def test_a_verdict_is_refused_if_more_was_heard_since_the_ranger_looked(room, news):
    node, neighbour = SimulatedNode("a", **km_north(0)), SimulatedNode("b", **km_north(0.5))
    heard_ms = room.now - 2 * MINUTE_MS
    placed, also_heard = neighbour.status(room.now), neighbour.alert("gunshot", heard_ms + 500)
    room.take(also_heard if news == "a neighbour's place" else placed)
    (event,) = room.take(node.status(room.now), node.alert("gunshot", heard_ms))
    seen = look(room, event.id)
    room.take({"another shot": node.update(room.now), "a neighbour's alert": also_heard}.get(news, placed))
    (refused,) = judge(room, [seen], "false")["refused"]
    assert "More was heard" in refused["error"] and len(room.threats()) == 1
    assert judge(room, [look(room, event.id)], "false")["changed"] == [event.id]


def test_an_end_that_tells_of_nothing_new_does_not_refuse_a_verdict(room):
    node = SimulatedNode("a")
    (event,) = room.take(node.alert("gunshot", room.now))
    seen = look(room, event.id)
    room.take(node.end(room.now))
    assert judge(room, [seen], "false") == {"changed": [event.id], "refused": []}


def test_one_rangers_verdict_never_replaces_anothers_unseen_and_the_rest_are_saved(room):
    node = SimulatedNode("a")
    events = room.take(*(node.alert("chainsaw", room.now - hours * HOUR_MS) for hours in range(3)))
    disputed, agreed, other = seen = [look(room, event.id) for event in events]
    judge(room, [disputed], "real", "Patrol 1")
    judge(room, [agreed], "false", "Patrol 1")
    refusal = {"id": disputed["id"], "error": "Patrol 1 marked it real meanwhile."}
    assert judge(room, seen, "false", "Patrol 2") == {"changed": [other["id"]], "refused": [refusal]}
    judge(room, [look(room, disputed["id"])], "false", "Patrol 2")
    assert room.get("event", id=disputed["id"])["event"]["response"]["disputed"]
    assert room.get("event", id=other["id"])["record"] == {"real": 0, "false": 3}


def test_an_outcome_ends_the_walk_and_a_bad_action_is_refused(room):
    (event,) = room.take(SimulatedNode("a").alert("gunshot", room.now))

    def act(ranger, type_, value):
        body = {"id": event.id, "ranger": ranger, "type": type_, "value": value}
        status = room.http.post("/api/action", json=body).status_code
        return status, room.get("event", id=event.id)["event"]["response"]["on_the_way"]

    act("A", "on_my_way", "yes")
    assert act("B", "on_my_way", "yes") == (200, ["A", "B"])
    assert act("A", "on_my_way", None) == (200, ["B"])
    for bad in [
        (" ", "note", "x"),
        ("A", "note", "x" * 1001),
        ("A", "outcome", "x"),
        ("A", "verdict", "real"),
    ]:
        assert act(*bad) == (400, ["B"])
    assert act("B", "outcome", "traces_found") == (200, [])
