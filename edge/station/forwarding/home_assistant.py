"""Home Assistant's MQTT discovery: each node as a device with a condition and two event entities.

The entities read topics that the station writes, not the nodes' own. So Home Assistant gets each event once,
whether it came as JSON, compact or in a digest, and learns when a node is overdue.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from sqlite3 import Connection
from typing import Any, Literal, get_args

from edge.detectors.kinds import THREATS
from edge.mqtt.connection import Publication
from edge.mqtt.messages.fields import iso
from edge.station.clock import HOUR_MS, from_ms
from edge.station.events import Event
from edge.station.fleet import Condition, FleetNode
from edge.station.forwarding.news import News

_PREFIX = "homeassistant"
_ENTITIES: dict[str, tuple[str, dict[str, Any]]] = {
    # Home Assistant drops an event whose type is not listed.
    "threat": ("event", {"event_types": [*THREATS, "test"], "icon": "mdi:alert"}),
    "sound": ("event", {"event_types": ["species", "sound"], "icon": "mdi:bird"}),
    "condition": ("sensor", {"device_class": "enum", "options": list(get_args(Condition))}),
}


class HomeAssistant:
    """For one connection to the broker: it publishes everything once, and then what changes."""

    def __init__(self, station_id: str) -> None:
        self._availability = f"{_PREFIX}/forest_edge/station_{station_id}/availability"
        self._conditions: dict[str, Condition] = {}

    def availability(self, state: Literal["online", "offline"]) -> Publication:
        return Publication(self._availability, state.encode(), retain=True)

    def nodes(self, nodes: Iterable[FleetNode]) -> Iterator[Publication]:
        conditions = {node.id: node.condition for node in nodes}
        for node in self._conditions.keys() - conditions.keys():
            yield from (Publication(config.topic, b"", retain=True) for config in self._discovery(node))
        for node, condition in conditions.items():
            if node not in self._conditions:
                yield from self._discovery(node)
            if condition != self._conditions.get(node):
                yield Publication(_state_topic(node, "condition"), condition.encode(), retain=True)
        self._conditions = conditions

    def events(self, db: Connection, events: Iterable[Event], now_ms: int) -> Iterator[Publication]:
        """An event fires automations at once, so what is muted, or known to be old, is left out."""
        for event in sorted(events, key=lambda each: each.began_ms):
            news = News.of_incident(db, event.id)
            if not news or news.event["possible"] or news.event["withheld"] not in (None, "folded"):
                continue
            if news.delay_ms + now_ms - news.event["arrived_ms"] >= HOUR_MS and not _may_be_fresh(news):
                continue
            payload = {
                "event_type": "test" if event.test else event.kind,
                "label": event.label,
                "common_name": event.common_name,
                "confidence": event.confidence,
                "time": iso(from_ms(event.began_ms)),
            }
            entity = "threat" if event.kind in THREATS or event.test else "sound"
            yield Publication(_state_topic(news.first["node"], entity), json.dumps(payload).encode())

    def _discovery(self, node: str) -> Iterator[Publication]:
        device = _device_id(node)
        for entity, (component, options) in _ENTITIES.items():
            config = {
                "name": entity.capitalize(),
                "unique_id": f"{device}_{entity}",
                "state_topic": _state_topic(node, entity),
                "device": {"identifiers": [device], "name": node, "model": "forest-edge node"},
                **options,
            }
            # An event entity's state is its last event, which would fire again whenever it came back.
            if component != "event":
                config["availability_topic"] = self._availability
            topic = f"{_PREFIX}/{component}/{device}/{entity}/config"
            yield Publication(topic, json.dumps(config).encode(), retain=True)


def _may_be_fresh(news: News) -> bool:
    """A threat only looks old until its node's clock has been compared with the station's."""
    return news.is_threat and news.first["clock_offset_ms"] is None and news.event["withheld"] is None


def _device_id(node: str) -> str:
    """Discovery topics allow only ASCII letters, digits, `_` and `-`; a node's name may have others."""
    return f"forest_edge_{hashlib.sha256(node.encode()).hexdigest()[:12]}"


def _state_topic(node: str, entity: str) -> str:
    return f"{_PREFIX}/forest_edge/{_device_id(node)}/{entity}"
