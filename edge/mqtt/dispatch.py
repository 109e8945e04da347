"""Which alerts go next, and in what form."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass

from edge.detectors.kinds import THREATS, Kind
from edge.mqtt.backoff import Backoff
from edge.mqtt.budget import MESSAGE_OVERHEAD_BYTES, Budget, LinkSettings
from edge.mqtt.messages import compact, digest
from edge.mqtt.messages.alert import Alert
from edge.mqtt.messages.topics import Topics
from edge.mqtt.outbox import Outbox

# Few enough that a new threat is not stuck behind them on a thin link.
_WINDOW = 8
_OTHERS: tuple[Kind, ...] = ("sound", "species")


@dataclass(frozen=True)
class Parcel:
    topic: str
    payload: bytes
    alerts: tuple[Alert, ...] = ()
    retain: bool = False

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.payload) + MESSAGE_OVERHEAD_BYTES


class Dispatch:
    """New threats, then older threats, then the rest as the budget allows."""

    def __init__(self, outbox: Outbox, topics: Topics, settings: LinkSettings, budget: Budget) -> None:
        self.hurry = False
        """Digests go without waiting for their hour."""
        self.denials: dict[str, str] = {}
        self._outbox, self._topics, self._settings, self._budget = outbox, topics, settings, budget
        self._retries: dict[str, tuple[float, Backoff]] = {}
        self._digest_due = 0.0
        self._backlog_through = 0

    def connected(self) -> None:
        self._backlog_through = self._outbox.last_seq
        self._retries.clear()

    def next_parcels(self, in_flight: Collection[Parcel]) -> list[Parcel]:
        busy = [alert for parcel in in_flight for alert in parcel.alerts]
        threats = self._open(THREATS)
        alerts = self._waiting(threats, 2 * _WINDOW - len(in_flight), busy, self._backlog_through)
        alerts += self._waiting(threats, _WINDOW - len(in_flight) - len(alerts), busy + alerts)
        parcels = [self._single(alert) for alert in alerts]
        room = _WINDOW - len(in_flight) - len(parcels)
        planned = 0
        for parcel in self._others(room, busy):
            planned += parcel.size
            if not self._budget.allows(planned):
                break
            parcels.append(parcel)
        return parcels

    def accepted(self, parcel: Parcel) -> None:
        self._outbox.acknowledge(parcel.alerts)
        self.denials.pop(parcel.topic, None)
        self._retries.pop(parcel.topic, None)

    def denied(self, parcel: Parcel, reason: str) -> None:
        """The topic rests a while, so that it neither spins nor holds up the others."""
        self.denials[parcel.topic] = f"the broker refuses {parcel.topic} ({reason}); check its ACL"
        retry_at, backoff = self._retries.get(parcel.topic) or (0.0, Backoff())
        if retry_at <= time.monotonic():
            self._retries[parcel.topic] = time.monotonic() + backoff.next_s(), backoff

    @property
    def next_due(self) -> float:
        """When, on the monotonic clock, something held back may go."""
        moments = [self._digest_due, *(retry_at for retry_at, _ in self._retries.values())]
        return min((moment for moment in moments if moment > time.monotonic()), default=math.inf)

    def _others(self, room: int, busy: list[Alert]) -> list[Parcel]:
        every_s = self._settings.digest_every_s
        kinds = self._open(("sound",) if every_s else _OTHERS)
        parcels = [self._single(alert) for alert in self._waiting(kinds, room, busy)]
        due = every_s and (self.hurry or time.monotonic() >= self._digest_due)
        if due and len(parcels) < room and self._may_try(self._topics.digest):
            if alerts := self._waiting(["species"], digest.MAX_ALERTS, busy):
                parcels.append(self._digest(alerts))
            elif not any(alert.kind == "species" for alert in busy):
                self._digest_due = time.monotonic() + every_s
        return parcels

    def _digest(self, alerts: list[Alert]) -> Parcel:
        """Halved until it fits, or a budget smaller than a full digest would never carry one."""
        parcel = Parcel(self._topics.digest, digest.pack(alerts), tuple(alerts))
        fits = len(alerts) == 1 or self._budget.allows(parcel.size)
        return parcel if fits else self._digest(alerts[: len(alerts) // 2])

    def _single(self, alert: Alert) -> Parcel:
        payload = compact.pack(alert) if self._settings.compact and alert.kind in THREATS else alert.encode()
        return Parcel(self._topics.alert(alert.kind), payload, (alert,))

    def _waiting(self, kinds: list[Kind], limit: int, busy: list[Alert], after_seq: int = 0) -> list[Alert]:
        # The node may have been renamed, and receivers drop an alert that differs from its topic.
        alerts = self._outbox.waiting(kinds, limit, busy, after_seq)
        return [alert.model_copy(update={"node": self._topics.node}) for alert in alerts]

    def _open(self, kinds: Collection[Kind]) -> list[Kind]:
        return [kind for kind in kinds if self._may_try(self._topics.alert(kind))]

    def _may_try(self, topic: str) -> bool:
        return topic not in self._retries or self._retries[topic][0] <= time.monotonic()
