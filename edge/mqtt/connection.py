"""One MQTT connection, for a node or a station, driven by its owner's thread.

Each connection has a client of its own. A reused paho client would resend from its queue in memory,
behind the outbox's back and out of order.
"""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.broker import MqttSettings
from edge.mqtt.client import new_client

NO_RETAIN = "the broker keeps no retained messages, which the status needs; switch on its retain_available"

_UNLIMITED = 65_535


@dataclass(frozen=True)
class Publication:
    """Always sent at QoS 1. A subclass can carry what its sender needs when the receipt comes."""

    topic: str
    payload: bytes
    retain: bool = False


@dataclass(frozen=True)
class Receipt:
    publication: Publication
    refusal: str | None


class Connection:
    """Every failure is an OSError. Callbacks only queue, so that none can raise inside paho.

    The broker keeps the session for `session_expiry_s` after a disconnect. With `manual_ack` it also keeps
    each message until `acknowledge`, and sends at most `receive_maximum` ahead of that.
    """

    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        will: Publication | None = None,
        session_expiry_s: int = 0,
        receive_maximum: int = 20,
        manual_ack: bool = False,
    ) -> None:
        self.receipts: deque[Receipt] = deque()
        self.messages: deque[MQTTMessage] = deque()
        self.window = _UNLIMITED
        """The broker's Receive Maximum. Publications beyond it wait here for their turn."""
        self.retain_available = True
        """If not, nothing is sent as retained, since the broker would hang up."""
        self._settings = settings
        self._queued: deque[Publication] = deque()
        self._sent: dict[int, tuple[Publication, float]] = {}
        self._subscribing: dict[int | None, list[str]] = {}
        self._refused_filters: list[str] = []
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval = session_expiry_s
        properties.ReceiveMaximum = receive_maximum
        try:
            self._open(client_id, will, properties, manual_ack)
        except ConnectionError:
            if self.retain_available or will is None:
                raise
            self._open(client_id, replace(will, retain=False), properties, manual_ack)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def in_flight(self) -> list[Publication]:
        """What has been published, and has no receipt yet."""
        return [*(publication for publication, _ in self._sent.values()), *self._queued]

    def subscribe(self, filters: Iterable[str], options: SubscribeOptions) -> None:
        filters = list(filters)
        self._subscribing[self._client.subscribe([(each, options) for each in filters])[1]] = filters

    def unsubscribe(self, filters: Iterable[str]) -> None:
        self._client.unsubscribe(list(filters))

    def refused_filters(self) -> list[str]:
        """Wait until every subscription has been answered."""
        self._wait_until(lambda: not self._subscribing, "SUBSCRIBE")
        return self._refused_filters

    def publish(self, publication: Publication) -> None:
        self._queued.append(publication)
        self._send_queued()

    def acknowledge(self, message: MQTTMessage) -> None:
        self._client.ack(message.mid, message.qos)

    def poll(self, timeout_s: float, wakeup: socket.socket | None = None) -> None:
        """Wait for the network or for a byte on `wakeup`, and handle what came."""
        client = self._client
        channel = client.socket()
        if self._ended or not isinstance(channel, socket.socket):
            raise ConnectionError(self._ended or "the connection was lost")
        decrypted = isinstance(channel, ssl.SSLSocket) and channel.pending()
        readable, writable, _ = select.select(
            [channel, wakeup] if wakeup else [channel],
            [channel] if client.want_write() else [],
            [],
            0 if decrypted else max(0, min(timeout_s, self._patience_s)),
        )
        if wakeup and wakeup in readable:
            wakeup.recv(4096)
        arrived = decrypted or channel in readable
        try:
            if arrived:
                client.loop_read()
            if writable:
                client.loop_write()
            client.loop_misc()
        except Exception as error:
            # paho raises many kinds of error on a packet that it cannot parse.
            raise ConnectionError(f"unreadable packet ({type(error).__name__})") from error
        self._send_queued()
        # An acknowledgement may be waiting its turn behind other packets.
        if not arrived and self._patience_s < 0:
            raise TimeoutError(f"no acknowledgement within {self._settings.timeout_s:g} s")

    def disconnect(self) -> None:
        """Leave on purpose, so that the broker drops the will."""
        self._client.disconnect()

    def close(self) -> None:
        client = self._client
        if channel := client.socket():
            channel.close()
        client.on_connect = client.on_disconnect = client.on_subscribe = None
        client.on_publish = client.on_message = None

    def _open(self, client_id: str, will: Publication | None, asked: Properties, manual_ack: bool) -> None:
        settings = self._settings
        self._accepted = False
        self._ended: str | None = None
        self._client = client = new_client(settings, client_id, manual_ack)
        client.max_inflight_messages = 0
        client.on_connect = lambda _client, _data, _flags, reason, offer: self._on_connect(reason, offer)
        client.on_disconnect = lambda _client, _data, _flags, reason, _properties: self._on_end(reason)
        client.on_subscribe = lambda _client, _data, mid, reasons, _properties: self._on_suback(mid, reasons)
        client.on_publish = lambda _client, _data, mid, reason, _properties: self._on_puback(mid, reason)
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        try:
            clean = not asked.SessionExpiryInterval  # type: ignore[attr-defined]
            client.connect(*settings.address, settings.keepalive_s, clean_start=clean, properties=asked)
            self._wait_until(lambda: self._accepted, "CONNECT")
        except BaseException:
            self.close()
            raise

    def _wait_until(self, answered: Callable[[], bool], packet: str) -> None:
        deadline = time.monotonic() + self._settings.timeout_s
        while not answered():
            if time.monotonic() > deadline:
                raise TimeoutError(f"no answer to {packet}")
            self.poll(1)

    @property
    def _patience_s(self) -> float:
        """How much longer the oldest publication may go unacknowledged."""
        oldest = next(iter(self._sent.values()), None)
        return oldest[1] - time.monotonic() if oldest else self._settings.keepalive_s

    def _send_queued(self) -> None:
        while self._queued and len(self._sent) < self.window:
            next_ = self._queued.popleft()
            retain = next_.retain and self.retain_available
            mid = self._client.publish(next_.topic, next_.payload, qos=1, retain=retain).mid
            self._sent[mid] = next_, time.monotonic() + self._settings.timeout_s

    def _on_connect(self, reason: ReasonCode, offer: Properties | None) -> None:
        self._accepted = not reason.is_failure
        self.window = getattr(offer, "ReceiveMaximum", _UNLIMITED)
        if reason == "Retain not supported" or not getattr(offer, "RetainAvailable", True):
            self.retain_available = False
        if reason.is_failure:
            self._ended = f"it refused the login ({reason}); check mqtt.username and the password"

    def _on_end(self, reason: ReasonCode) -> None:
        advice = "" if self._accepted else "; if this port uses TLS, set mqtt.tls: true"
        self._ended = self._ended or f"the connection was closed ({reason}){advice}"

    def _on_suback(self, mid: int, reasons: list[ReasonCode]) -> None:
        answers = zip(self._subscribing.pop(mid, []), reasons, strict=False)
        self._refused_filters += [each for each, reason in answers if reason.is_failure]

    def _on_puback(self, mid: int, reason: ReasonCode) -> None:
        if sent := self._sent.pop(mid, None):
            self.receipts.append(Receipt(sent[0], str(reason) if reason.is_failure else None))
