"""A loopback server that stands between nodes and their broker."""

import contextlib
import socket
import threading


class Relay:
    """Gives each connection to a subclass's `_relay(node, broker)`, on a thread of its own."""

    def __init__(self, broker_port):
        self._broker = ("127.0.0.1", broker_port)
        self._server = socket.create_server(("127.0.0.1", 0), backlog=100)
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._connect, args=self._server.accept()[:1], daemon=True).start()

    def _connect(self, node):
        with contextlib.suppress(OSError), node, socket.create_connection(self._broker) as broker:
            self._relay(node, broker)
