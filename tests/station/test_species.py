from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from edge.station import species
from edge.station.clock import DAY_MS, HOUR_MS, to_ms
from edge.station.simulated import SimulatedNode


def utc(*parts):
    return to_ms(datetime(*parts, tzinfo=UTC))


def totals(room):
    return {each["label"]: each["total"] for each in room.get("species", days=7)["species"]}


@pytest.mark.parametrize(
    ("zone", "day", "hour"),
    [
        ("UTC", "2025-03-30", 18),
        ("Asia/Kathmandu", "2025-03-31", 0),
        ("Europe/Warsaw", "2025-03-30", 20),  # summer time began that morning
        ("America/Manaus", "2025-03-30", 14),
    ],
)
def test_a_song_is_counted_in_the_local_day_and_hour(room, zone, day, hour):
    room.take(SimulatedNode("a").alert("Strix aluco", utc(2025, 3, 30, 18, 20), common_name="Tawny Owl"))
    with room.database.reading() as db:
        activity = species.activity(db, 7, ZoneInfo(zone), utc(2025, 4, 2, 12))
    (owl,) = activity["species"]
    assert (owl["common_name"], owl["total"]) == ("Tawny Owl", 1)
    assert (activity["days"][owl["by_day"].index(1)], owl["by_hour"].index(1)) == (day, hour)


def test_an_incident_counts_once_at_its_start_even_if_its_end_came_first(room):
    node = SimulatedNode("a")
    start = node.alert("Parus major", room.now - 3 * DAY_MS)
    room.take(node.end(room.now - DAY_MS), start, start)
    assert room.get("species", days=7)["species"][0]["by_day"] == [0, 0, 0, 1, 0, 0, 0]


def test_tests_other_sounds_and_older_days_are_left_out(room):
    node = SimulatedNode("a")
    room.take(
        node.alert("Parus major", room.now - HOUR_MS),
        node.alert("Parus major", room.now - 7 * DAY_MS),
        node.alert("Parus major", room.now, test=True),
        node.alert("rain", room.now),
    )
    assert totals(room) == {"Parus major": 1}


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Manaus"])
def test_the_spreadsheets_seven_days_are_the_charts(room, zone):
    node = SimulatedNode("a")
    room.take(*(node.alert("Parus major", room.now - hours * HOUR_MS) for hours in range(140, 175)))
    (tit,) = room.get("species", days=7, tz=zone)["species"]
    spreadsheet = room.http.get("/api/incidents.csv", params={"days": 7, "tz": zone}).text
    assert spreadsheet.count("Parus major") == tit["total"] < 35


def test_a_false_alarm_leaves_the_count_and_an_undo_puts_it_back(room):
    (event,) = room.take(SimulatedNode("a").alert("Parus major", room.now))
    for verdict, expected in [("false", 0), ("false", 0), (None, 1), ("real", 1), ("false", 0)]:
        room.post("verdict", id=event.id, verdict=verdict)
        assert totals(room).get("Parus major", 0) == expected


@pytest.mark.parametrize("query", [{"tz": "Middle/Earth"}, {"tz": "../x"}, {"tz": "Asia"}, {"days": 1000}])
def test_a_bad_zone_or_period_is_refused(room, query):
    assert room.http.get("/api/species", params=query).status_code == 400
