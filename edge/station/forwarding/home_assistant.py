"""Home Assistant's MQTT discovery: each node as a device with a condition and two event entities.

The entities read topics that the station writes, not the nodes' own. So Home Assistant gets each event once,
whether it came as JSON, compact or in a digest, and learns when a node is overdue.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, get_args

from edge.detectors.kinds import THREATS
from edge.mqtt.messages.fields import iso
from edge.station.clock import HOUR_MS, from_ms
from edge.station.events import Event
from edge.station.fleet import Condition, Node

_PREFIX = "homeassistant"
_ENTITIES: dict[str, tuple[str, dict[str, Any]]] = {
    # Home Assistant drops an event whose type is not listed.
    "threat": ("event", {"event_types": [*THREATS, "test"], "icon": "mdi:alert"}),
    "sound": ("event", {"event_types": ["species", "sound"], "icon": "mdi:bird"}),
    "condition": ("sensor", {"device_class": "enum", "options": list(get_args(Condition))}),
}


class Post(NamedTuple):
    topic: str
    payload: str
    retain: bool


class HomeAssistant:
    """For one connection to the broker: it posts everything once, and then what changes."""

    def __init__(self, station_id: str) -> None:
        self.availability = f"{_PREFIX}/forest_edge/station_{station_id}/availability"
        self._conditions: dict[str, Condition] = {}

    def nodes(self, nodes: Iterable[Node]) -> Iterator[Post]:
        conditions = {node.id: node.condition for node in nodes}
        for node in self._conditions.keys() - conditions.keys():
            yield from (Post(post.topic, "", retain=True) for post in self._discovery(node))
        for node, condition in conditions.items():
            if node not in self._conditions:
                yield from self._discovery(node)
            if condition != self._conditions.get(node):
                yield Post(_state_topic(node, "condition"), condition, retain=True)
        self._conditions = conditions

    def events(self, events: Iterable[Event], now_ms: int) -> Iterator[Post]:
        """An event fires automations at once, so old news from a backlog is left out."""
        for event in sorted(events, key=lambda each: each.began_ms):
            if now_ms - event.last_ms < HOUR_MS:
                payload = {
                    "event_type": "test" if event.test else event.kind,
                    "label": event.label,
                    "common_name": event.common_name,
                    "confidence": event.confidence,
                    "time": iso(from_ms(event.began_ms)),
                }
                entity = "threat" if event.kind in THREATS or event.test else "sound"
                yield Post(_state_topic(event.incidents[0].node, entity), json.dumps(payload), retain=False)

    def _discovery(self, node: str) -> Iterator[Post]:
        device = _device_id(node)
        for entity, (component, options) in _ENTITIES.items():
            config = {
                "name": entity.capitalize(),
                "unique_id": f"{device}_{entity}",
                "state_topic": _state_topic(node, entity),
                "availability_topic": self.availability,
                "device": {"identifiers": [device], "name": node, "model": "forest-edge node"},
                **options,
            }
            yield Post(f"{_PREFIX}/{component}/{device}/{entity}/config", json.dumps(config), retain=True)


def _device_id(node: str) -> str:
    """Discovery topics allow only ASCII letters, digits, `_` and `-`; a node's name may have others."""
    return f"forest_edge_{hashlib.sha256(node.encode()).hexdigest()[:12]}"


def _state_topic(node: str, entity: str) -> str:
    return f"{_PREFIX}/forest_edge/{_device_id(node)}/{entity}"
