"""One MQTT connection, driven by its owner's thread.

Each connection has a client of its own. A reused paho client would resend from its queue in memory,
behind the outbox's back and out of order.
"""

import select
import socket
import ssl
import time
from collections import deque
from dataclasses import dataclass
from typing import Self

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.broker import MqttSettings, connect, new_client
from edge.mqtt.dispatch import Parcel


@dataclass(frozen=True)
class Receipt:
    parcel: Parcel
    refusal: str | None


class Connection:
    """Every failure is an OSError. Callbacks only queue, so that none can raise inside paho."""

    def __init__(
        self, settings: MqttSettings, client_id: str, will: Parcel | None = None, session_expiry_s: int = 0
    ) -> None:
        self.receipts: deque[Receipt] = deque()
        self.messages: deque[MQTTMessage] = deque()
        self._timeout_s = settings.timeout_s
        self._in_flight: dict[int, tuple[Parcel, float]] = {}
        self._accepted = False
        self._ended: str | None = None
        self._client = client = new_client(settings, client_id)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._on_connect(reason)
        client.on_disconnect = lambda _client, _data, _flags, reason, _properties: self._on_end(reason)
        client.on_publish = lambda _client, _data, mid, reason, _properties: self._on_puback(mid, reason)
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        try:
            connect(client, settings, session_expiry_s)
            deadline = time.monotonic() + settings.timeout_s
            while not self._accepted:
                if time.monotonic() > deadline:
                    raise TimeoutError("no answer to CONNECT")
                self.poll(1)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def in_flight(self) -> list[Parcel]:
        return [parcel for parcel, _ in self._in_flight.values()]

    def subscribe(self, topic: str) -> None:
        self._client.subscribe(topic, options=SubscribeOptions(qos=1, noLocal=True))

    def publish(self, parcel: Parcel) -> None:
        mid = self._client.publish(parcel.topic, parcel.payload, qos=1, retain=parcel.retain).mid
        self._in_flight[mid] = parcel, time.monotonic() + self._timeout_s

    def poll(self, timeout_s: float, bell: socket.socket | None = None) -> None:
        """Wait for the network or the bell, and handle what came."""
        client = self._client
        channel = client.socket()
        if self._ended or not isinstance(channel, socket.socket):
            raise ConnectionError(self._ended or "the connection was lost")
        if self._in_flight:
            timeout_s = min(timeout_s, next(iter(self._in_flight.values()))[1] - time.monotonic())
        decrypted = isinstance(channel, ssl.SSLSocket) and channel.pending()
        readable, writable, _ = select.select(
            [channel, bell] if bell else [channel],
            [channel] if client.want_write() else [],
            [],
            0 if decrypted else max(0, timeout_s),
        )
        if bell and bell in readable:
            bell.recv(4096)
        try:
            if decrypted or channel in readable:
                client.loop_read()
            if writable:
                client.loop_write()
            client.loop_misc()
        except Exception as error:
            # paho raises many kinds of error on a packet that it cannot parse.
            raise ConnectionError(f"unreadable packet ({type(error).__name__})") from error
        if self._in_flight and next(iter(self._in_flight.values()))[1] < time.monotonic():
            raise TimeoutError(f"no acknowledgement within {self._timeout_s:g} s")

    def disconnect(self) -> None:
        """Leave on purpose, so that the broker drops the will."""
        self._client.disconnect()

    def close(self) -> None:
        if channel := self._client.socket():
            channel.close()
        client = self._client
        client.on_connect = client.on_disconnect = client.on_publish = client.on_message = None

    def _on_connect(self, reason: ReasonCode) -> None:
        self._accepted = not reason.is_failure
        if reason.is_failure:
            self._ended = f"it refused the login ({reason}); check mqtt.username and the password"

    def _on_end(self, reason: ReasonCode) -> None:
        advice = "" if self._accepted else "; if this port uses TLS, set mqtt.tls: true"
        self._ended = self._ended or f"the connection was closed ({reason}){advice}"

    def _on_puback(self, mid: int, reason: ReasonCode) -> None:
        if sent := self._in_flight.pop(mid, None):
            self.receipts.append(Receipt(sent[0], str(reason) if reason.is_failure else None))
