"""The station's connection to the broker. One thread reads, stores, and only then acknowledges."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.backoff import Backoff
from edge.mqtt.broker import MqttSettings, connect, explain, new_client
from edge.mqtt.messages.requests import Reply
from edge.mqtt.messages.topics import Topics
from edge.station import fleet, requests
from edge.station.clock import MINUTE_MS, now_ms
from edge.station.context import Desk
from edge.station.forwarding.home_assistant import HomeAssistant, Post

log = logging.getLogger(__name__)

OUTAGE_NOTICE_MS = 10 * MINUTE_MS

_NEVER_EXPIRES = 0xFFFFFFFF
_WINDOW = 500
"""Messages that the broker may have unacknowledged: as many as share one wait for the disk."""
_MAX_BATCH_BYTES = 256 * 1024
_GATHER_S = 0.05
_POLL_S = 0.2
_WATCH_EVERY_S = 5
_LONGEST_RETRY_S = 15
_DENIED = "the broker does not let the station send requests; check its access list"


class Link:
    def __init__(self, desk: Desk, mqtt: MqttSettings) -> None:
        self._desk, self._mqtt = desk, mqtt
        self._down_since_ms: int | None = None
        self._outage_announced = False
        self._backoff = Backoff(longest_s=_LONGEST_RETRY_S)
        self.settled = threading.Event()
        """Set when the first attempt to subscribe has worked or failed."""
        desk.problem = "connecting to the broker"
        new_client(mqtt, "")  # a bad password file or certificate is an error now, and not in the thread

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            session = _Session(self._desk, self._mqtt)
            try:
                session.open()
                self._up()
                while not stop.is_set():
                    if session.step():
                        self._backoff.reset()
            except OSError as error:
                self._down(explain(error, self._mqtt))
            except sqlite3.OperationalError as error:
                self._down(f"cannot write {self._desk.database.path} ({error}); alerts wait at the broker")
            finally:
                session.close()
            stop.wait(self._backoff.next_s())

    def _up(self) -> None:
        log.info("receiving from %s:%d", *self._mqtt.address)
        self._desk.problem = self._down_since_ms = None
        self.settled.set()
        self._announce(outage=False)

    def _down(self, problem: str) -> None:
        if problem != self._desk.problem:
            log.warning("%s", problem)
        self._desk.problem = problem
        self._down_since_ms = self._down_since_ms or now_ms()
        self.settled.set()
        if now_ms() - self._down_since_ms >= OUTAGE_NOTICE_MS:
            self._announce(outage=True)

    def _announce(self, outage: bool) -> None:
        if outage != self._outage_announced:
            try:
                with self._desk.database.writing() as db:
                    self._desk.announcer.broker(db, not outage, now_ms())
            except sqlite3.OperationalError:
                return
            self._outage_announced = outage


class _Session:
    """One connection. A message's number means nothing on another, so nothing is carried over."""

    def __init__(self, desk: Desk, mqtt: MqttSettings) -> None:
        self._desk, self._mqtt = desk, mqtt
        self._answers: list[ReasonCode] = []
        self._inbox: list[MQTTMessage] = []
        self._published: dict[int, sqlite3.Row] = {}
        self._denied: list[sqlite3.Row] = []
        self._connected_ms = now_ms()
        self._watch_at = self._send_at = 0.0
        self._home = HomeAssistant(desk.database.id) if desk.settings.home_assistant else None
        self._client = new_client(mqtt, f"forest-edge-station-{desk.database.id}", manual_ack=True)
        self._client.on_connect = lambda _client, _data, _flags, code, _more: self._answers.append(code)
        self._client.on_subscribe = lambda _client, _data, _mid, codes, _more: self._answers.extend(codes)
        self._client.on_message = lambda _client, _data, message: self._inbox.append(message)
        self._client.on_publish = self._on_publish

    def open(self) -> None:
        if self._home:
            self._client.will_set(self._home.availability, "offline", qos=1, retain=True)
        connect(self._client, self._mqtt, _NEVER_EXPIRES, receive_maximum=_WINDOW)
        self._await_answer("refused the station")
        # A retained status is wanted once: after a broker's crash it may be older than the stored one.
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        self._client.subscribe([(topic, options) for topic in self._filters()])
        self._await_answer("refused a subscription")
        with self._desk.database.writing() as db:
            requests.send_again(db)
        if self._home:
            self._post([Post(self._home.availability, "online", retain=True)])

    def step(self) -> bool:
        """Store one batch, and send what is due. True once the connection has lasted."""
        caught_up = self._gather()
        batch, self._inbox = self._inbox, []
        if batch:
            new = self._desk.intake.take([(each.topic, bytes(each.payload)) for each in batch], now_ms())
            for message in batch:
                self._client.ack(message.mid, message.qos)
            if self._home:
                self._post(self._home.events(new, now_ms()))
        if time.monotonic() >= self._send_at:
            self._send_at = time.monotonic() + _POLL_S
            self._send_requests()
        # Behind a backlog, every node looks overdue.
        if caught_up and time.monotonic() >= self._watch_at:
            self._watch_at = time.monotonic() + _WATCH_EVERY_S
            self._watch_nodes()
        return now_ms() - self._connected_ms > 1000 * _WATCH_EVERY_S

    def close(self) -> None:
        if self._home and self._client.is_connected():
            self._client.publish(self._home.availability, "offline", retain=True)
        self._client.disconnect()

    def _filters(self) -> list[str]:
        topics, group = Topics(self._desk.prefix, "+"), self._desk.settings.share_group
        share = f"$share/{group}/" if group else ""
        return [
            share + topics.alert("+"),
            share + topics.digest,
            topics.status,
            topics.reply,
            topics.clip("+"),
        ]

    def _await_answer(self, refusal: str) -> None:
        deadline = time.monotonic() + self._mqtt.timeout_s
        while not self._answers:
            if time.monotonic() > deadline:
                raise TimeoutError("no answer")
            if self._client.loop(_POLL_S) != MQTTErrorCode.MQTT_ERR_SUCCESS and not self._answers:
                raise ConnectionError("it closed the connection; if this port has TLS, set mqtt.tls: true")
        answers, self._answers = self._answers, []
        if failure := next((code for code in answers if code.is_failure), None):
            raise ConnectionError(f"{refusal} ({failure}); check mqtt.username, its password and its rights")

    def _gather(self) -> bool:
        """Read for a moment after the first message, so that a commit has company. False if more wait."""
        self._pump(0 if self._inbox else _POLL_S)
        deadline, size = time.monotonic() + _GATHER_S, 0
        while self._inbox:
            if len(self._inbox) >= _WINDOW or size >= _MAX_BATCH_BYTES:
                return False
            before = len(self._inbox)
            self._pump(max(deadline - time.monotonic(), 0))
            if len(self._inbox) > before:
                size += len(self._inbox[-1].payload)
            elif time.monotonic() >= deadline:
                break
        return True

    def _pump(self, timeout_s: float) -> None:
        if self._client.loop(timeout_s) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise ConnectionError("the connection was lost")

    def _send_requests(self) -> None:
        denied, self._denied = self._denied, []
        with self._desk.database.writing() as db:
            for request in denied:
                requests.note_reply(
                    db, request["node"], Reply(request=request["id"], ok=False, error=_DENIED)
                )
            unsent = requests.take_unsent(db, now_ms())
        for request in unsent:
            topic = Topics(self._desk.prefix, request["node"]).request
            self._published[self._client.publish(topic, request["body"], qos=1).mid] = request

    def _on_publish(self, _client: Client, _data: Any, mid: int, code: ReasonCode, _more: Any) -> None:
        request = self._published.pop(mid, None)
        if request and code.is_failure:
            self._denied.append(request)

    def _watch_nodes(self) -> None:
        with self._desk.database.writing() as db:
            self._desk.announcer.nodes(db, now_ms(), self._connected_ms)
            nodes = fleet.nodes(db, now_ms()) if self._home else []
        if self._home:
            self._post(self._home.nodes(nodes))

    def _post(self, posts: Iterable[Post]) -> None:
        for post in posts:
            self._client.publish(post.topic, post.payload, qos=1, retain=post.retain)
