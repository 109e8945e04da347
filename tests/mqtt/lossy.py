"""A loopback relay between a node and its broker that can lose acknowledgements."""

import contextlib
import socket
import threading

PUBLISH, PUBACK = 3, 4


class LossyRelay:
    def __init__(self, broker_port, lose):
        """`lose()` is asked about each PUBACK."""
        self.lost = self.most_unacknowledged = 0
        self._published, self._acknowledged = 0, 0
        self._broker_port, self._lose = broker_port, lose
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._server.accept()[:1], daemon=True).start()

    def _relay(self, node):
        with (
            contextlib.suppress(OSError),
            node,
            socket.create_connection(("127.0.0.1", self._broker_port)) as broker,
        ):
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
