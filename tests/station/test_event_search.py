import random
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from edge.station import event_search, events
from edge.station.clock import DAY_MS, HOUR_MS, from_ms
from edge.station.simulated import SimulatedNode

ZONE = "Asia/Kathmandu"
LISTS = {
    "unchecked": lambda event: event.category == "unchecked",
    "possible": lambda event: event.category == "possible",
    "checked": lambda event: event.category == "checked",
    "real": lambda event: event.verdict == "real",
    "false": lambda event: event.verdict == "false",
    "threats": lambda event: event.kind in ("gunshot", "chainsaw"),
    "other": lambda event: event.kind in ("sound", "species"),
    "all": lambda _event: True,
}


def every_page(room, **query):
    found, page = [], {"older": "999999999999999_0"}
    while page["older"]:
        page = room.get("events", **query, before=page["older"], limit=25)
        found += [event["id"] for event in page["events"]]
    assert page["total"] == len(found)
    return found


@pytest.mark.parametrize("few_incidents", [3000, 1])
def test_paging_through_any_filter_gives_each_match_once_the_latest_first(room, monkeypatch, few_incidents):
    monkeypatch.setattr(event_search, "_FEW_INCIDENTS", few_incidents)
    rng, nodes = random.Random(0), [SimulatedNode(name) for name in "abc"]
    labels = [rng.choice(["gunshot", "chainsaw", "Parus major", "rain"]) for _ in range(120)]
    room.take(
        *(
            # On few hours, so that many share a time.
            rng.choice(nodes).alert(
                label, room.now - 5 * HOUR_MS * rng.randrange(20), possible=possible or None
            )
            for label in labels
            for possible in [label == "gunshot" and rng.random() < 0.5]
        )
    )
    for event in rng.sample(range(1, 121), 30):
        room.post("verdict", id=event, verdict=rng.choice(["real", "false"]))
    with room.database.reading() as db:
        stored = sorted(
            events.by_ids(db, range(1, 121), room.now), key=lambda each: (-each.last_ms, -each.id)
        )

    def day(time_ms):
        return from_ms(time_ms).astimezone(ZoneInfo(ZONE)).date()

    assert every_page(room, list="all") == [event.id for event in stored] and len(stored) == 120
    for _ in range(30):
        name, first = rng.choice(list(LISTS)), day(room.now - rng.randrange(5) * DAY_MS)
        filters = {
            "node": "b",
            "kind": rng.choice(["gunshot", "species"]),
            "from": first,
            "to": first + timedelta(1),
        }
        query = dict(rng.sample(sorted(filters.items()), rng.randrange(3)))
        assert every_page(room, list=name, tz=ZONE, **query) == [
            event.id
            for event in filter(LISTS[name], stored)
            if query.get("node") in (None, event.incidents[0].node)
            and query.get("kind") in (None, event.kind)
            and query.get("from", day(0)) <= day(event.last_ms) <= query.get("to", day(room.now))
        ]


def test_the_next_threats_keep_to_the_filter_and_go_round_to_the_top(room):
    a, b = SimulatedNode("a"), SimulatedNode("b")
    room.take(
        *(node.alert("chainsaw", room.now - hours * HOUR_MS) for hours, node in enumerate([a, a, b, a]))
    )
    assert room.get("event", id=2)["next"] == [3, 4, 1]
    assert room.get("event", id=2, node="a")["next"] == [4, 1]
    assert room.get("event", id=3, node="b")["next"] == []


@pytest.mark.parametrize(
    "query",
    [{"list": "x"}, {"from": "31/12/2026"}, {"to": "9999-12-31"}, {"before": "1 OR 1"}, {"limit": 501}],
)
def test_a_bad_filter_is_refused(room, query):
    assert room.http.get("/api/events", params=query).status_code == 400
