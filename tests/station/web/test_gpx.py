from dataclasses import replace
from xml.etree.ElementTree import fromstring

from edge.station.location.shapes import Circle, Location
from edge.station.simulated import SimulatedNode
from edge.station.web import gpx


def waypoints(content):
    root = fromstring(content)
    assert root.tag == "{http://www.topografix.com/GPX/1/1}gpx"
    return [(point.findtext("{*}name"), float(point.get("lat")), float(point.get("lon"))) for point in root]


def test_a_nodes_name_stays_text_and_an_event_keeps_the_place_that_it_had(room):
    node = SimulatedNode("<a>&\ufffe", latitude=-3.5, longitude=-60.25)
    (event,) = room.take(node.status(room.now), node.alert("chainsaw", room.now))
    room.now += 1000
    room.take(node.status(room.now, latitude=1, longitude=2), SimulatedNode("unplaced").status(room.now))
    for query, place in [({"event": event.id}, (-3.5, -60.25)), ({"node": node.name}, (1, 2)), ({}, (1, 2))]:
        assert waypoints(room.http.get("/api/places.gpx", params=query).content) == [("<a>&", *place)]


def test_an_ambiguous_shot_gives_its_candidates_and_never_the_place_between_them(room):
    (event,) = room.take(SimulatedNode("a").alert("gunshot", room.now))
    location = Location("ambiguous", 2, 2, 900, room.now, 3, 1, (Circle(1, 1, 30), Circle(3, 3, 40)))
    event = replace(event, locations=(location,))
    name = f"Gunshot {event.id} (uncertain)"
    assert waypoints(gpx.document(gpx.source_waypoints(event))) == [(name, 1, 1), (name, 3, 3)]
