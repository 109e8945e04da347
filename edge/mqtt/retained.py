"""Fetching retained messages through the node's link, whenever that has nothing to send."""

from collections import deque
from collections.abc import Iterable

from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.budget import Budget, size_of
from edge.mqtt.connection import Connection

# At QoS 0 the broker queues nothing for an absent node: subscribing again fetches the message again.
_OPTIONS = SubscribeOptions(qos=0)


class RetainedReader:
    """Any thread sets `wanted` and takes from `messages`. The methods are for the link's thread."""

    def __init__(self, budget: Budget) -> None:
        self.wanted: frozenset[str] = frozenset()
        self.again: deque[str] = deque()
        """Wanted topics whose message should come once more."""
        self.messages: deque[tuple[str, bytes]] = deque(maxlen=16)
        self._budget = budget
        self._connection: Connection | None = None
        self._subscribed: frozenset[str] = frozenset()

    def follow(self, connection: Connection) -> None:
        """Bring the subscriptions into line with `wanted`."""
        wanted = self.wanted
        if stale := self._subscribed - wanted:
            connection.unsubscribe(self._paid_for(stale))
        while self.again:
            self._subscribed -= {self.again.popleft()}
        if missing := wanted - self._subscribed if connection is self._connection else wanted:
            connection.subscribe(self._paid_for(missing), _OPTIONS)
        self._connection, self._subscribed = connection, wanted

    def _paid_for(self, topics: Iterable[str]) -> list[str]:
        self._budget.spend(size_of("".join(topics), b""))
        return sorted(topics)
