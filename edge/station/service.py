"""Running a station: the link, a courier for each target, and the web server. If one dies, all stop."""

import logging
import signal
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import uvicorn

from edge.config.file import Config
from edge.config.station import StationSettings, host_and_port
from edge.station.context import Desk
from edge.station.database import Database, sole_use
from edge.station.demo import Demo
from edge.station.forwarding.courier import Courier, drop_other_targets
from edge.station.link import Link
from edge.station.web.app import make_app
from edge.station.web.guard import page_password
from edge.system.errors import InputError
from edge.system.systemd import notify

log = logging.getLogger(__name__)

Job = Callable[[threading.Event], None]
"""Runs until the event is set."""

_FIRST_CONNECTION_S = 3
_GOODBYE_S = 3


def run(config: Config, folder: Path, simulated: bool = False) -> bool:
    """Until SIGINT or SIGTERM. False if it stopped because a thread died."""
    settings = config.station
    password = page_password(settings)
    with closing(Database(folder)) as database, sole_use(folder), _bound(settings) as listener:
        desk = Desk.of(database, settings, config.mqtt.prefix if config.mqtt else "forest", simulated)
        with database.writing() as db:
            drop_other_targets(db, desk.targets)
        server = _server(desk, password)
        crew = _Crew(server)
        try:
            if simulated:
                crew.start(Demo(desk).run)
            elif config.mqtt:
                link = Link(desk, config.mqtt)
                crew.start(link.run)
                # So that whatever is published once the page answers is received.
                link.settled.wait(_FIRST_CONNECTION_S)
            else:
                desk.problem = "no broker is set; add an mqtt section to the settings, or try --demo"
                log.warning("%s", desk.problem)
            for name, target in desk.targets.items():
                crew.start(Courier(database, name, target).run)
            listener.listen()
            print(f"The {'simulated ' * simulated}station is at {_address(settings, listener)}", flush=True)
            notify("READY=1")
            # uvicorn raises the signal again when it has stopped, and this one must unwind like Ctrl-C.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                server.run([listener])
        finally:
            crew.stop()
    return not crew.failed


class _Crew:
    def __init__(self, server: uvicorn.Server) -> None:
        self._server = server
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self.failed = False

    def start(self, job: Job) -> None:
        self._threads.append(threading.Thread(target=self._work, args=(job,), daemon=True))
        self._threads[-1].start()

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(_GOODBYE_S)

    def _work(self, job: Job) -> None:
        try:
            job(self._stop)
        except Exception:
            # A page that looks alive while nothing is received is worse than none.
            if not self._stop.is_set():
                log.exception("the station stops")
                self.failed = self._server.should_exit = True


def _server(desk: Desk, password: str | None) -> uvicorn.Server:
    settings = desk.settings
    config = uvicorn.Config(
        make_app(desk, password),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        server_header=False,
        timeout_graceful_shutdown=_GOODBYE_S,
        ssl_certfile=settings.cert_file,
        ssl_keyfile=settings.key_file,
    )
    try:
        config.load()
    except OSError as error:
        cause = "not a PEM certificate with its key" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"station.cert_file (with key_file) {settings.cert_file}: {cause}") from error
    return uvicorn.Server(config)


def _bound(settings: StationSettings) -> socket.socket:
    host, port = host_and_port(settings.listen)
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"cannot listen on {settings.listen}: {error.strerror}; change station.listen, or give --listen"
        ) from error
    return listener


def _address(settings: StationSettings, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return (
        settings.url
        or f"http{'s' * bool(settings.cert_file)}://{f'[{host}]' if ':' in host else host}:{port}"
    )
