"""A loopback relay between a node and its broker that can lose acknowledgements."""

import contextlib
import socket
import threading

from tests.relay import Relay

PUBLISH, PUBACK = 3, 4


class LossyRelay(Relay):
    def __init__(self, broker_port, lose):
        """`lose()` is asked about each PUBACK."""
        self.lost = self.most_unacknowledged = 0
        self._published, self._acknowledged = 0, 0
        self._lose = lose
        super().__init__(broker_port)

    def _relay(self, node, broker):
        threading.Thread(target=self._pump, args=(node, broker, True), daemon=True).start()
        self._pump(broker, node, False)

    def _pump(self, source, sink, from_node):
        with contextlib.suppress(OSError, IndexError), source.makefile("rb") as stream:
            while packet := stream.read(1):
                length, shift = 0, 0
                while shift == 0 or packet[-1] & 128:
                    packet += bytes([stream.read(1)[0]])
                    length, shift = length | (packet[-1] & 127) << shift, shift + 7
                packet += stream.read(length)
                kind = packet[0] >> 4
                if kind == PUBACK and self._lose():
                    self.lost += 1
                    continue
                if kind == PUBLISH and from_node:
                    self._published += 1
                    self.most_unacknowledged = max(
                        self.most_unacknowledged, self._published - self._acknowledged
                    )
                elif kind == PUBACK and not from_node:
                    self._acknowledged += 1
                sink.sendall(packet)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
