"""What each notice says."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal
from urllib.parse import quote

from edge.config.station import StationSettings
from edge.mqtt.messages.alert import new_id
from edge.station import fleet
from edge.station.clock import MINUTE_MS, from_ms
from edge.station.forwarding.folding import SUMMARY_EVERY_MS
from edge.station.forwarding.news import News
from edge.station.forwarding.notices import Notice
from edge.station.forwarding.rules import NoticeRule
from edge.station.location.shapes import Location
from edge.system.csv_cells import one_line

_LAST_MS = 2**32 * 1000 - 1
_NAMED_NODES = 5
_SILENCES = {
    "deaf": "is deaf: its microphone gives no sound",
    "asleep": "has shut down: its battery is flat",
    "stopped": "was stopped",
    "refused": "cannot alert: the broker's access list refuses its alerts",
    "starting": "has not finished starting",
}
_PROMOTIONS = {
    "neighbour": "It was faint, but neighbours heard it at the same moment.",
    "persistence": "It is faint, but has gone on for minutes.",
}


class Wording:
    def __init__(self, settings: StationSettings) -> None:
        self._settings = settings

    def event(self, news: News) -> Notice:
        event, first = news.event, news.first
        again = event["notices"] > 0
        time_ms = first["last_ms" if again else "began_ms"]
        when = self._local(time_ms)
        title = (
            f"{_name(news)} {'again ' * (again or (first['part'] > 1 and news.is_threat))}at {first['node']}"
        )
        sentences = [
            f"Heard {when}." if first["synced"] else f"Received {when}; the node's clock is not set.",
            f"Received {self._local(event['arrived_ms'])}."
            * (event["arrived_ms"] - time_ms > 10 * MINUTE_MS),
            f"Confidence {int(100 * news.confidence)}%.",
            _PROMOTIONS.get(event["promoted"], ""),
            f"Also heard by {_listed(news.nodes[1:])}." * (len(news.nodes) > 1),
            _place(first["latitude"], first["longitude"]),
        ]
        if event["test"]:
            title, sentences = f"TEST: alert from {first['node']}", [f"Only a test, sent {when}."]
        return _notice(
            _identity(news),
            "test" if event["test"] else "threat" if news.is_threat else "sound",
            title,
            sentences,
            time_ms,
            nodes=news.nodes,
            kind=event["kind"],
            label=event["label"],
            confidence=news.confidence,
            clock="synced" if first["synced"] else "unsynced",
            latitude=first["latitude"],
            longitude=first["longitude"],
            url=self._link(f"incidents/{event['id']}"),
            event=event["id"],
            promoted=event["promoted"],
        )

    def burst(self, burst: Sequence[News]) -> Notice:
        """For events of one label that arrived together, the latest last."""
        nodes = list(dict.fromkeys(news.first["node"] for news in reversed(burst)))
        title = f"{len(burst)} {_name(burst[-1]).lower()} alerts from {_listed(nodes)}"
        return self._summary(burst, title, "They arrived together.")

    def flood(self, held: Sequence[News], last_hour: int, usual_a_day: float) -> Notice:
        latest = held[-1]
        title = f"{_name(latest)} at {latest.first['node']}: far more alerts than usual"
        return self._summary(
            held,
            title,
            f"{last_hour} in the last hour, against {usual_a_day:g} on a usual day. While this lasts they are"
            f" folded into one notice every {SUMMARY_EVERY_MS // MINUTE_MS} minutes, unless one scores higher"
            " or a neighbour hears it too. Each is on the page.",
        )

    def with_hearers(self, first: Notice, nodes: Sequence[str]) -> Notice:
        text = _joined([first.text, f"It was heard by {_listed(nodes)} too."])
        return first.model_copy(update={"nodes": (*first.nodes, *nodes), "text": text})

    def located(self, first: Notice, places: Sequence[Location], number: int) -> Notice:
        """A follow-up of `first`. Only a single position is given as a place to go."""
        point = places[0] if len(places) == 1 and places[0].is_position else None
        what = "located" if places[0].shape == "point" else "roughly located"
        what = "in several places" if len(places) > 1 else what
        return first.model_copy(
            update={
                "id": _digest(first.id, number),
                "type": "located",
                "title": one_line(f"Gunshot {what} near {first.nodes[0]}"),
                "text": " ".join(place.describe() for place in places),
                "follows": first.id,
                "source_latitude": point and point.latitude,
                "source_longitude": point and point.longitude,
                "source_error_m": point and point.radius_m,
            }
        )

    def node(self, node: fleet.FleetNode, now_ms: int) -> Notice:
        well = node.condition in fleet.WELL
        state = "is listening again" if well else _SILENCES.get(node.condition, "has gone silent")
        return _notice(
            new_id(),
            "recovered" if well else "silent",
            f"Node {node.id} {state}",
            [f"Last message {self._local(node.heard_ms or 0)}.", _place(node.latitude, node.longitude)],
            now_ms,
            nodes=(node.id,),
            latitude=node.latitude,
            longitude=node.longitude,
            url=self._link(f"nodes/{quote(node.id, safe='')}"),
        )

    def nodes(self, many: Sequence[fleet.FleetNode], now_ms: int) -> Notice:
        """For nodes that are all well again, or all out of touch."""
        well, ids = many[0].condition in fleet.WELL, tuple(node.id for node in many)
        return _notice(
            new_id(),
            "recovered" if well else "silent",
            f"{len(ids)} nodes {'are listening again' if well else 'have gone silent'}",
            [f"They are {_listed(ids)}.", "Check the link that they share." * (not well)],
            now_ms,
            nodes=ids,
            url=self._link("nodes"),
        )

    def rule_ended(self, rule: NoticeRule, withheld: int, another_goes_on: bool, now_ms: int) -> Notice:
        what = "silent trial" if rule.type == "trial" else "mute"
        title = f"The {what} of {rule.node or 'the fleet'} has ended"
        state = "Another trial or mute is still on." if another_goes_on else "Threats are forwarded again."
        sentences = [state, f"Threats that had no notice meanwhile: {withheld}."]
        nodes = (rule.node,) if rule.node else ()
        return _notice(new_id(), "recovered", title, sentences, now_ms, nodes=nodes, url=self._link(""))

    def station(self, type_: Literal["silent", "recovered"], title: str, text: str, now_ms: int) -> Notice:
        return _notice(new_id(), type_, title, [text], now_ms, url=self._link(""))

    def _summary(self, many: Sequence[News], title: str, reason: str) -> Notice:
        latest = self.event(many[-1])
        earliest = self._local(many[0].first["began_ms"])
        span = f"This notice is for {len(many)}, from {earliest}. The latest:" * (len(many) > 1)
        return latest.model_copy(
            update={
                # Its latest may have been told before, and a receiver drops an id that it has seen.
                "id": _digest(*sorted(map(_identity, many))) if len(many) > 1 else latest.id,
                "title": one_line("TEST: " * (latest.type == "test") + title),
                "text": _joined([reason, span, latest.text]),
                "nodes": tuple(dict.fromkeys(node for news in reversed(many) for node in news.nodes)),
                "events": len(many),
            }
        )

    def _local(self, time_ms: int) -> str:
        return f"{from_ms(time_ms).astimezone(self._settings.timezone):%d %b %H:%M %Z}"

    def _link(self, view: str) -> str | None:
        return self._settings.url and f"{self._settings.url}/#/{view}"


def _notice(
    id_: str, type_: str, title: str, sentences: Iterable[str], time_ms: int, **fields: Any
) -> Notice:
    time = from_ms(min(max(time_ms, 0), _LAST_MS))
    # The title may become an e-mail's header.
    words = {"title": one_line(title), "text": _joined(sentences)}
    return Notice.model_validate({"id": id_, "type": type_, "time": time, **words, **fields})


def _identity(news: News) -> str:
    """The same whenever these alerts are taken in, in whatever batches."""
    opener = min(news.hearers, key=lambda hearer: (hearer["possible"], hearer["id"]))
    later = [opener["part"], news.event["notices"]]
    key = opener["node"], opener["name"], opener["kind"], bool(opener["test"])
    return _digest(*key, *(later if later != [1, 0] else []))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _name(news: News) -> str:
    event = news.event
    if event["kind"] == "species":
        return str(event["common_name"] or event["label"])
    return str(event["kind" if news.is_threat else "label"]).replace("_", " ").capitalize()


def _listed(nodes: Sequence[str]) -> str:
    more = len(nodes) - _NAMED_NODES
    return ", ".join(nodes[:_NAMED_NODES]) + f" and {more} more" * (more > 0)


def _place(latitude: float | None, longitude: float | None) -> str:
    return "" if latitude is None else f"The node is at {latitude:.5f}, {longitude:.5f}."


def _joined(parts: Iterable[str]) -> str:
    return one_line(" ".join(filter(None, parts)))
