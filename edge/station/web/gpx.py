"""Positions as GPX 1.1 waypoints, for a handheld GPS or a phone's map."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from edge.mqtt.messages.fields import iso
from edge.station.clock import from_ms
from edge.station.events import Event
from edge.station.fleet import FleetNode


@dataclass(frozen=True)
class Waypoint:
    latitude: float
    longitude: float
    name: str
    description: str
    time_ms: int | None = None


def source_waypoints(event: Event) -> Iterator[Waypoint]:
    name = _name(event)
    for location in event.locations:
        words = {"point": "", "area": " (middle of area)"}.get(location.shape, " (uncertain)")
        for circle in location.candidates or (location,):
            yield Waypoint(
                circle.latitude, circle.longitude, name + words, location.describe(), location.time_ms
            )


def hearer_waypoints(event: Event) -> Iterator[Waypoint]:
    name = _name(event)
    for each in {each.node: each for each in reversed(event.incidents)}.values():
        if each.latitude is not None and each.longitude is not None:
            yield Waypoint(
                each.latitude, each.longitude, each.node, f"This node heard {name}.", each.began_ms
            )


def node_waypoints(nodes: Iterable[FleetNode]) -> Iterator[Waypoint]:
    for node in nodes:
        if node.latitude is not None and node.longitude is not None:
            yield Waypoint(node.latitude, node.longitude, node.id, "A forest-edge node.")


def document(waypoints: Iterable[Waypoint]) -> bytes:
    gpx = Element("gpx", version="1.1", creator="forest-edge", xmlns="http://www.topografix.com/GPX/1/1")
    for each in waypoints:
        point = SubElement(gpx, "wpt", lat=f"{each.latitude:.6f}", lon=f"{each.longitude:.6f}")
        if each.time_ms is not None:
            SubElement(point, "time").text = iso(from_ms(each.time_ms))
        for tag, text in [("name", each.name), ("desc", each.description)]:
            # XML cannot hold control characters, even escaped.
            SubElement(point, tag).text = "".join(filter(str.isprintable, text))
    content: bytes = tostring(gpx, "utf-8", xml_declaration=True)
    return content


def _name(event: Event) -> str:
    return f"{event.label.capitalize()} {event.id}"
