import pytest

from edge.station.clock import DAY_MS, HOUR_MS
from edge.station.simulated import SimulatedNode


def send(room, threshold):
    room.post("settings", node="a", detect={"gunshot": {"threshold": threshold}})


def state(room):
    return (room.get("node", id="a")["settings"] or {}).get("state")


@pytest.mark.parametrize("earlier", [None, 0.7])
def test_a_withdrawn_threshold_is_undone_even_if_the_broker_already_holds_it(room, earlier):
    node = SimulatedNode("a")
    room.take(node.status(room.now))
    if earlier:
        send(room, earlier)
        room.answer_as(node)
    send(room, 0.2)
    held = room.asked()
    room.post("withdraw", id="a")
    assert state(room) == "withdrawn"
    for body in held + room.asked():
        room.take(*node.answer(body, room.now))
    assert (node.facts["thresholds"]["gunshot"], state(room)) == (earlier or 0.85, "confirmed")
    assert room.http.post("/api/withdraw", json={"id": "a"}).status_code == 409


def test_confirmed_goes_when_the_nodes_value_changes(room):
    node = SimulatedNode("a")
    room.take(node.status(room.now))
    send(room, 0.9)
    room.answer_as(node)
    assert state(room) == "confirmed"
    room.take(node.status(room.now + 1, thresholds={"gunshot": 0.6}))
    assert state(room) is None


def test_each_threshold_gets_its_notices_a_day_from_sure_and_possible_threats(room):
    a, b = SimulatedNode("a"), SimulatedNode("b")
    (real,) = room.take(
        a.alert("gunshot", room.now - 4 * DAY_MS, confidence=0.86),
        a.update(room.now - 4 * DAY_MS + 5000, peak=0.96),
    )
    room.post("verdict", id=real.id, verdict="real")
    room.take(
        a.alert("gunshot", room.now - DAY_MS, confidence=0.65, possible=True),
        b.alert("gunshot", room.now - HOUR_MS, confidence=0.9),
        b.alert("gunshot", room.now, test=True),
    )

    def rates(**query):
        rows = room.get("notice-rates", **query)["rates"]["gunshot"]
        return {row["threshold"]: (round(row["a_day"], 2), row["real"]) for row in rows}

    fleet = rates()
    assert min(fleet) == 0.6
    assert [fleet[step] for step in (0.6, 0.9, 0.95, 0.98)] == [(0.75, 1), (0.5, 1), (0.25, 1), (0, 0)]
    assert rates(node="b", threshold=0.123)[0.123] == (0.25, 0)
