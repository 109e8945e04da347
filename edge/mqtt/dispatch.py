"""Which alerts go next, and in what form."""

import contextlib
import math
import struct
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from edge.detectors.kinds import THREATS, Kind
from edge.mqtt.backoff import Backoff
from edge.mqtt.budget import Budget, LinkSettings, RateLimit, size_of
from edge.mqtt.connection import Publication
from edge.mqtt.messages import compact, digest
from edge.mqtt.messages.alert import Alert
from edge.mqtt.messages.topics import Topics
from edge.mqtt.outbox import Outbox

# Few enough that a new threat is not stuck behind them on a thin link.
_WINDOW = 8
_OTHERS: tuple[Kind, ...] = ("sound", "species")
_HOUR_S = 3600


@dataclass(frozen=True)
class AlertPublication(Publication):
    alerts: tuple[Alert, ...] = ()


class Dispatch:
    """New threats, then older threats; then possible threats and the rest, as their limits allow."""

    def __init__(self, outbox: Outbox, topics: Topics, settings: LinkSettings, budget: Budget) -> None:
        self.hurry = False
        """Digests go without waiting for their hour."""
        self.denials: dict[str, str] = {}
        self._outbox, self._topics, self._settings, self._budget = outbox, topics, settings, budget
        self._possible = RateLimit(settings.possible_per_hour, _HOUR_S / max(settings.possible_per_hour, 1))
        self._possible_topics = {topics.possible(kind) for kind in THREATS}
        self._retries: dict[str, tuple[float, Backoff]] = {}
        self._digest_due = 0.0
        self._backlog_through = 0
        self._window = _WINDOW

    def connected(self, receive_maximum: int) -> None:
        """Half of what the broker takes at once is kept for new threats."""
        self._backlog_through = self._outbox.last_seq
        self._window = max(1, min(_WINDOW, receive_maximum // 2))
        self._retries.clear()

    def next_publications(self, in_flight: Collection[Publication]) -> list[AlertPublication]:
        busy = [alert for each in in_flight if isinstance(each, AlertPublication) for alert in each.alerts]
        threats, room = self._open(THREATS, self._topics.alert), self._window - len(in_flight)
        alerts = self._waiting(threats, self._window + room, busy, self._backlog_through)
        alerts += self._waiting(threats, room - len(alerts), busy + alerts)
        chosen = [self._single(alert) for alert in alerts]
        planned = 0
        for publication in self._others(room - len(chosen), busy):
            planned += size_of(publication.topic, publication.payload)
            if not self._budget.allows(planned):
                break
            if publication.topic in self._possible_topics:
                self._possible.spend()
            chosen.append(publication)
        return chosen

    def accepted(self, publication: AlertPublication) -> None:
        self._outbox.acknowledge(publication.alerts)
        self.denials.pop(publication.topic, None)
        self._retries.pop(publication.topic, None)

    def denied(self, publication: AlertPublication, reason: str) -> None:
        """The topic rests a while, so that it neither spins nor holds up the others."""
        topic = publication.topic
        self.denials[topic] = f"the broker refuses {topic} ({reason}); check its ACL"
        # An ACL that has no line for possible threats may stay so for months.
        longest_s = _HOUR_S if topic in self._possible_topics else 60
        retry_at, backoff = self._retries.get(topic) or (0.0, Backoff(longest_s=longest_s))
        if retry_at <= time.monotonic():
            self._retries[topic] = time.monotonic() + backoff.next_s(), backoff

    @property
    def blocked(self) -> bool:
        """Whether the broker refuses a topic that the backlog needs."""
        return bool(self.denials.keys() - self._possible_topics)

    @property
    def next_due(self) -> float:
        """When, on the monotonic clock, something held back may go."""
        moments = [self._digest_due, self._possible.next_at, *(at for at, _ in self._retries.values())]
        return min((moment for moment in moments if moment > time.monotonic()), default=math.inf)

    def _others(self, room: int, busy: list[Alert]) -> Iterator[AlertPublication]:
        every_s, topics = self._settings.digest_every_s, self._topics
        # While the broker refuses them, one at a time finds out whether it still does.
        allowed = min(
            room, self._possible.allowed, 1 if self.denials.keys() & self._possible_topics else room
        )
        alerts = self._waiting(self._open(THREATS, topics.possible), allowed, busy, possible=True)
        kinds = self._open(("sound",) if every_s else _OTHERS, topics.alert)
        alerts += self._waiting(kinds, room - len(alerts), busy)
        yield from map(self._single, alerts)
        due = every_s and (self.hurry or time.monotonic() >= self._digest_due)
        if due and len(alerts) < room and self._may_try(topics.digest):
            if species := self._waiting(["species"], digest.MAX_ALERTS, busy):
                yield self._digest(species)
            elif not any(alert.kind == "species" for alert in busy):
                self._digest_due = time.monotonic() + every_s

    def _digest(self, alerts: list[Alert]) -> AlertPublication:
        """Halved until it fits, or a budget smaller than a full digest would never carry one."""
        topic, payload = self._topics.digest, digest.pack(alerts)
        if len(alerts) == 1 or self._budget.allows(size_of(topic, payload)):
            return AlertPublication(topic, payload, alerts=tuple(alerts))
        return self._digest(alerts[: len(alerts) // 2])

    def _single(self, alert: Alert) -> AlertPublication:
        payload = alert.encode()
        if self._settings.compact and alert.kind in THREATS:
            # A flipped bit can leave a valid alert that has no compact form.
            with contextlib.suppress(ValueError, struct.error):
                payload = compact.pack(alert)
        return AlertPublication(self._topics.of(alert), payload, alerts=(alert,))

    def _waiting(
        self, kinds: list[Kind], limit: int, busy: list[Alert], after_seq: int = 0, possible: bool = False
    ) -> list[Alert]:
        # The node may have been renamed, and receivers drop an alert that differs from its topic.
        alerts = self._outbox.waiting(kinds, limit, busy, after_seq, possible)
        return [alert.model_copy(update={"node": self._topics.node}) for alert in alerts]

    def _open(self, kinds: Collection[Kind], topic_of: Callable[[str], str]) -> list[Kind]:
        return [kind for kind in kinds if self._may_try(topic_of(kind))]

    def _may_try(self, topic: str) -> bool:
        return topic not in self._retries or self._retries[topic][0] <= time.monotonic()
