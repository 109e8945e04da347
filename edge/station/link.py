"""The station's connection to the broker. One thread reads, stores, and only then acknowledges."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.backoff import Backoff
from edge.mqtt.broker import MqttSettings
from edge.mqtt.client import explain, new_client
from edge.mqtt.connection import Connection, Publication
from edge.mqtt.messages.requests import Reply
from edge.mqtt.messages.topics import Topics
from edge.station import fleet, requests
from edge.station.clock import now_ms
from edge.station.context import Station
from edge.station.forwarding.home_assistant import HomeAssistant
from edge.station.intake import Retained

log = logging.getLogger(__name__)

OUTAGE_NOTICE_S = 600

_NEVER_EXPIRES = 0xFFFFFFFF
_BATCH = 500
"""Messages that the broker may have unacknowledged: as many as share one wait for the disk."""
_WITHOUT_DISK = 65_535
"""The same while none is acknowledged: as many as MQTT allows."""
_MAX_BATCH_BYTES = 256 * 1024
_GATHER_S = 0.05
_POLL_S = 0.2
_SETTLED_S = 5
_LONGEST_RETRY_S = 15
_DENIED = "the broker does not let the station send requests; check its access list"


class StationLink:
    def __init__(self, station: Station, mqtt: MqttSettings) -> None:
        self._station, self._mqtt = station, mqtt
        self._down_since_s: float | None = None
        self._outage_announced = False
        self._backoff = Backoff(longest_s=_LONGEST_RETRY_S)
        self.settled = threading.Event()
        """Set when the first attempt to subscribe has worked or failed."""
        station.problem = "connecting to the broker"
        new_client(mqtt, "")  # a bad password file or certificate is an error now, and not in the thread

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._connect_once(stop)
            except sqlite3.OperationalError as error:
                self._station.storage_failed(error)
                stop.wait(_POLL_S)

    def _connect_once(self, stop: threading.Event) -> None:
        try:
            with _Subscriber(self._station, self._mqtt) as subscriber:
                subscriber.subscribe()
                self._up()
                while not stop.is_set() and subscriber.is_current:
                    subscriber.step()
                    if subscriber.has_lasted:
                        self._backoff.reset()
        except OSError as error:
            self._down(explain(error, self._mqtt))
            stop.wait(self._backoff.next_s())

    def _up(self) -> None:
        log.info("receiving from %s:%d", *self._mqtt.address)
        self._station.problem = self._down_since_s = None
        self.settled.set()
        if self._outage_announced:
            text = "Alerts that were waiting will now arrive."
            self._station.tell("broker", "recovered", "The station is receiving again", text)
            self._outage_announced = False

    def _down(self, problem: str) -> None:
        if problem != self._station.problem:
            log.warning("%s", problem)
        self._station.problem = problem
        self._down_since_s = self._down_since_s or time.monotonic()
        self.settled.set()
        if time.monotonic() - self._down_since_s >= OUTAGE_NOTICE_S and not self._outage_announced:
            text = "It cannot reach its broker, so no threat can be reported."
            self._station.tell("broker", "silent", "The station is receiving nothing", text)
            self._outage_announced = True


@dataclass(frozen=True)
class _SentRequest(Publication):
    node: str = ""
    id: str = ""


class _Subscriber:
    """One connection, for one intake. The broker delivers again what the last one did not acknowledge."""

    def __init__(self, station: Station, mqtt: MqttSettings) -> None:
        self._station, self._intake = station, station.current
        self._stores = self._intake is station.intake
        self._home = HomeAssistant(station.database.id) if station.settings.home_assistant else None
        self._connection = Connection(
            mqtt,
            f"forest-edge-station-{station.database.id}",
            self._home.availability("offline") if self._home else None,
            _NEVER_EXPIRES,
            receive_maximum=_BATCH if self._stores else _WITHOUT_DISK,
            manual_ack=True,
        )
        self._began_s = self._stepped_s = time.monotonic()
        self._send_at = self._show_at = 0.0
        self._caught_up = False

    def __enter__(self) -> "_Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        if self._home:
            self._connection.publish(self._home.availability("offline"))
        self._connection.disconnect()
        self._connection.close()

    @property
    def is_current(self) -> bool:
        return self._intake is self._station.current

    @property
    def has_lasted(self) -> bool:
        return time.monotonic() - self._began_s > _SETTLED_S

    def subscribe(self) -> None:
        topics, group = Topics(self._station.prefix, "+"), self._station.settings.share_group
        share = f"$share/{group}/" if group else ""
        needed = [
            share + topics.alert("+"),
            share + topics.digest,
            topics.status,
            topics.reply,
            topics.clip("+"),
        ]
        possible = share + topics.possible("+")
        # A retained status is wanted once: after a broker's crash it may be older than the stored one.
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        self._connection.subscribe([*needed, possible], options)
        refused = self._connection.refused_filters()
        if lacking := [each for each in refused if each in needed]:
            raise ConnectionError(
                f"it refused a subscription to {lacking[0]}; check mqtt.username and its rights"
            )
        advice = f"The broker does not let the station read {possible}, so no possible threat is shown."
        self._station.warn("possible", f"{advice} Add it to the access list." if refused else None)
        with self._intake.database.writing() as db:
            requests.send_again(db)
        if self._home:
            self._connection.publish(self._home.availability("online"))

    def step(self) -> None:
        """Store one batch, and send what is due."""
        was_caught_up, self._caught_up = self._caught_up, self._gather()
        messages = self._connection.messages
        batch = [messages.popleft() for _ in range(len(messages))]
        if batch:
            incoming = [
                Retained(each.topic, bytes(each.payload))
                if each.retain
                else (each.topic, bytes(each.payload))
                for each in batch
            ]
            self._station.take(self._intake, incoming, queued=not (was_caught_up and self._caught_up))
            for message in batch if self._stores else ():
                self._connection.acknowledge(message)
        now_s = time.monotonic()
        # Behind a backlog, every node looks silent.
        self._station.listened_s += (now_s - self._stepped_s) * self._caught_up
        self._stepped_s = now_s
        if now_s >= self._send_at:
            self._send_at = now_s + _POLL_S
            self._send_requests()
        if self._home:
            self._publish(self._for_home_assistant(self._home))

    def _gather(self) -> bool:
        """Read for a moment after the first message, so that a commit has company. False if more wait."""
        connection, messages = self._connection, self._connection.messages
        connection.poll(0 if messages else _POLL_S)
        deadline, size = time.monotonic() + _GATHER_S, 0
        while messages:
            if len(messages) >= _BATCH or size >= _MAX_BATCH_BYTES:
                return False
            before = len(messages)
            connection.poll(max(deadline - time.monotonic(), 0))
            if len(messages) > before:
                size += len(messages[-1].payload)
            elif time.monotonic() >= deadline:
                break
        return True

    def _send_requests(self) -> None:
        receipts = self._connection.receipts
        answered = [receipts.popleft() for _ in range(len(receipts))]
        if not self._stores:
            return
        with self._intake.database.writing() as db:
            for receipt in answered:
                if receipt.refusal and isinstance(sent := receipt.publication, _SentRequest):
                    requests.note_reply(db, sent.node, Reply(request=sent.id, ok=False, error=_DENIED))
            unsent = requests.take_unsent(db, now_ms())
        self._publish(
            _SentRequest(Topics(self._station.prefix, node).request, body.encode(), node=node, id=id_)
            for id_, node, body in unsent
        )

    def _for_home_assistant(self, home: HomeAssistant) -> list[Publication]:
        """Its devices come before their events."""
        new, publications = self._station.new_events, []
        events = [new.popleft() for _ in range(len(new))]
        if events or time.monotonic() >= self._show_at:
            self._show_at = time.monotonic() + _SETTLED_S
            with self._intake.database.reading() as db:
                publications = [*home.nodes(fleet.nodes(db, now_ms())), *home.events(db, events, now_ms())]
        return publications

    def _publish(self, publications: Iterable[Publication]) -> None:
        for publication in publications:
            self._connection.publish(publication)
