"""The thread that keeps the node connected, and empties the outbox."""

import contextlib
import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.backoff import Backoff
from edge.mqtt.broker import MqttSettings
from edge.mqtt.budget import CONNECT_BYTES, PING_BYTES, Budget, LinkSettings, size_of
from edge.mqtt.clash import ClashWatch
from edge.mqtt.client import explain
from edge.mqtt.connection import NO_RETAIN, Connection, Publication
from edge.mqtt.dispatch import AlertPublication, Dispatch
from edge.mqtt.messages.fields import MAX_MESSAGE_BYTES
from edge.mqtt.messages.status import Status
from edge.mqtt.messages.topics import Topics
from edge.mqtt.outbox import Outbox
from edge.mqtt.retained import RetainedReader
from edge.system.errors import InputError

log = logging.getLogger(__name__)

SESSION_EXPIRY_S = 30 * 86_400
_STEADY_S = 10
_GOODBYE_S = 5
_MAX_QUEUED = 64


@dataclass(frozen=True)
class Identity:
    node: str
    client_id: str
    instance: str
    """New for every process."""


class Link:
    """Its public methods never wait for the network, except `stop`, which waits a few seconds."""

    def __init__(
        self,
        mqtt: MqttSettings,
        settings: LinkSettings,
        identity: Identity,
        outbox: Outbox,
        budget: Budget,
        status: Callable[[], Status],
    ) -> None:
        self.topics = Topics(mqtt.prefix, identity.node)
        self.requests: deque[bytes] = deque(maxlen=_MAX_QUEUED)
        self.retained = RetainedReader(budget)
        self.acknowledged = 0
        """How many statuses and replies the broker has taken."""
        self.drained = threading.Event()
        """Set, after `finish`, once nothing that may be sent is left."""
        self._mqtt, self._identity, self._outbox, self._budget = mqtt, identity, outbox, budget
        self._status = status
        self._dispatch = Dispatch(outbox, self.topics, settings, budget)
        self._clash = ClashWatch(identity.instance)
        self._backoff = Backoff()
        self._extras: deque[Publication] = deque(maxlen=_MAX_QUEUED)
        self._status_due = self._status_had_backlog = False
        self._failure: str | None = None
        self._leave_by: float | None = None
        self._active_at = time.monotonic()
        self._urgent = threading.Event()
        self._wakeup, self._wakeup_sender = socket.socketpair()
        self._wakeup_sender.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def problems(self) -> list[str]:
        found = (self._failure, self._clash.problem, *self._dispatch.denials.copy().values())
        return [problem for problem in found if problem]

    @property
    def hung(self) -> bool:
        return time.monotonic() - self._active_at > 600 + 3 * self._mqtt.timeout_s + self._mqtt.keepalive_s

    def wake(self, threat: bool = False) -> None:
        """The outbox has news. A threat also cuts short the wait before the next attempt to connect."""
        if threat:
            self._urgent.set()
        # Enough bytes may be waiting already, or the thread may just have left.
        with contextlib.suppress(BlockingIOError, ConnectionError):
            self._wakeup_sender.send(b".")

    def announce(self) -> None:
        self._status_due = True
        self.wake()

    def send(self, topic: str, payload: bytes) -> None:
        """A reply. It is not stored: whoever asked asks again."""
        self._extras.append(Publication(topic, payload))
        self.wake()

    def finish(self) -> None:
        """No more alerts will come."""
        self._dispatch.hurry = True
        self.wake()

    def stop(self) -> None:
        """Send what can be sent in a few seconds, then the last status."""
        self._leave_by = time.monotonic() + _GOODBYE_S / 2
        self.wake(threat=True)
        self._thread.join(_GOODBYE_S)
        self._wakeup_sender.close()

    def _run(self) -> None:
        with self._wakeup:
            while True:
                self._urgent.clear()
                last_try = self._leave_by is not None
                began = self._active_at = time.monotonic()
                try:
                    with Connection(
                        self._mqtt, self._identity.client_id, self._will(), SESSION_EXPIRY_S
                    ) as connection:
                        return self._serve(connection)
                except (OSError, InputError) as error:
                    self._failure = explain(error, self._mqtt) if isinstance(error, OSError) else str(error)
                self._outbox.settle()
                if last_try or (self._leave_by and time.monotonic() > self._leave_by):
                    return None
                if self._urgent.wait(self._backoff.next_s()) and self._leave_by is None:
                    time.sleep(max(0, began + 1 - time.monotonic()))

    def _will(self) -> Publication:
        status = Status(
            node=self._identity.node, state="lost", online=False, instance=self._identity.instance
        )
        return Publication(self.topics.status, status.encode(), retain=True)

    def _serve(self, connection: Connection) -> None:
        if self._leave_by and time.monotonic() > self._leave_by + _GOODBYE_S / 2:
            return connection.disconnect()  # `stop` gave up waiting, and another link may have begun.
        log.info("connected to %s:%d", *self._mqtt.address)
        self._failure, self._status_due = None if connection.retain_available else NO_RETAIN, True
        self._budget.spend(CONNECT_BYTES)
        self._dispatch.connected(connection.window)
        connection.subscribe([self.topics.request, self.topics.status], SubscribeOptions(qos=1, noLocal=True))
        connected_at = self._active_at = time.monotonic()
        while True:
            finishing = self._dispatch.hurry
            self._fill(connection)
            idle = not connection.in_flight
            if idle:
                self.retained.follow(connection)
                self._outbox.settle()
                if finishing and not (self._dispatch.blocked and self._outbox.tally().backlog):
                    self.drained.set()
            if self._leave_by and (idle or time.monotonic() > self._leave_by):
                return self._say_goodbye(connection)
            wait_s = min(self._mqtt.keepalive_s / 4, self._dispatch.next_due - time.monotonic())
            connection.poll(0.2 if self._leave_by else wait_s, self._wakeup)
            self._take_in(connection)
            now = time.monotonic()
            self._budget.spend(round(PING_BYTES * (now - self._active_at) / self._mqtt.keepalive_s))
            self._active_at = now
            if now - connected_at > _STEADY_S:
                self._backoff.reset()

    def _fill(self, connection: Connection) -> None:
        for publication in self._dispatch.next_publications(connection.in_flight):
            self._publish(connection, publication)
        if self._status_had_backlog and not connection.in_flight and not self._dispatch.blocked:
            self._status_had_backlog = False
            self._status_due |= not self._outbox.tally().backlog
        others = [each for each in connection.in_flight if not isinstance(each, AlertPublication)]
        if self._status_due and not others and self._leave_by is None:
            self._publish_status(connection)
        elif self._extras and not others:
            self._publish(connection, self._extras.popleft())

    def _publish_status(self, connection: Connection) -> None:
        self._status_due = False
        status = self._status()
        self._status_had_backlog = bool(status.backlog)
        self._publish(connection, Publication(self.topics.status, status.encode(), retain=True))

    def _publish(self, connection: Connection, publication: Publication) -> None:
        self._budget.spend(size_of(publication.topic, publication.payload))
        connection.publish(publication)

    def _take_in(self, connection: Connection) -> None:
        while connection.messages:
            message = connection.messages.popleft()
            self._budget.spend(size_of(message.topic, bytes(message.payload)))
            if len(message.payload) > MAX_MESSAGE_BYTES:
                continue
            if message.topic == self.topics.status:
                self._clash.see(bytes(message.payload), message.retain)
            elif message.topic != self.topics.request:
                self.retained.messages.append((message.topic, bytes(message.payload)))
            elif not message.retain:  # A retained request would be obeyed again at every reconnect.
                self.requests.append(bytes(message.payload))
        while connection.receipts:
            receipt = connection.receipts.popleft()
            publication, refusal = receipt.publication, receipt.refusal
            if isinstance(publication, AlertPublication) and refusal:
                self._dispatch.denied(publication, refusal)
            elif isinstance(publication, AlertPublication):
                self._dispatch.accepted(publication)
                self._backoff.reset()
            elif refusal:
                log.warning("the broker refuses %s (%s)", publication.topic, refusal)
            else:
                self._clash.announced = True
                self.acknowledged += 1

    def _say_goodbye(self, connection: Connection) -> None:
        self._publish_status(connection)
        deadline = time.monotonic() + _GOODBYE_S / 2
        while connection.in_flight and time.monotonic() < deadline:
            connection.poll(0.2)
            self._take_in(connection)
        connection.disconnect()
