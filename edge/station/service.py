"""Running a station: its threads and its web server. If one dies, all stop."""

import logging
import signal
import socket
import sqlite3
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import uvicorn

from edge.config.file import Config
from edge.config.station import StationSettings, host_and_port
from edge.datasets.node_table import read_nodes
from edge.station import fleet, upkeep
from edge.station.context import Station
from edge.station.database import Database, sole_use
from edge.station.demo import Demo
from edge.station.forwarding.notifier import drop_other_targets
from edge.station.link import StationLink
from edge.station.repair import repair
from edge.station.web.access import page_password
from edge.station.web.app import make_app
from edge.system.errors import InputError
from edge.system.systemd import notify

log = logging.getLogger(__name__)

Job = Callable[[threading.Event], None]
"""Runs until the event is set."""

_FIRST_CONNECTION_S = 3
_GOODBYE_S = 3


def run(config: Config, folder: Path, reread: Callable[[], Config] | None = None) -> bool:
    """Until SIGINT or SIGTERM. False if it stopped because a thread died.

    SIGHUP starts everything again with the settings that `reread` gives. Without it the fleet is simulated.
    """
    page_password(config.station)
    hangup = threading.Event()
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: hangup.set())
    with (
        sole_use(folder),
        _bound(config.station) as listener,
        closing(Database(folder, repair)) as database,
        suppress(KeyboardInterrupt),
    ):
        service: _Service | None = _Service(config, database, simulated=reread is None)
        greeting = f"The {'simulated ' * (reread is None)}station is at {_address(config.station, listener)}"
        while service:
            service.serve(listener, greeting, hangup, reread)
            if service.failed:
                return False
            service, greeting = service.successor, ""
    return True


class _Service:
    """A station under one set of settings. Making one checks them, and starts nothing."""

    def __init__(self, config: Config, database: Database, simulated: bool = False) -> None:
        self._station = Station(
            database, config.station, config.mqtt.prefix if config.mqtt else "forest", simulated
        )
        self._server = _server(self._station, page_password(config.station))
        self._link = StationLink(self._station, config.mqtt) if config.mqtt and not simulated else None
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self.failed = False
        self.successor: _Service | None = None

    def serve(
        self,
        listener: socket.socket,
        greeting: str,
        hangup: threading.Event,
        reread: Callable[[], Config] | None,
    ) -> None:
        try:
            self._start_station()
            if reread:
                self._start(partial(self._await_reload, hangup, reread))
            listener.listen()
            if greeting:
                with suppress(OSError):  # it may go to a file on a full disk
                    print(greeting, flush=True)
            notify("READY=1")
            # uvicorn raises the signal again when it has stopped, and this one must unwind like Ctrl-C.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            # It closes its socket. Connections wait on the original while the settings change.
            self._server.run([listener.dup()])
        finally:
            self._stop.set()
            for thread in self._threads:
                thread.join(_GOODBYE_S)

    def _start_station(self) -> None:
        station = self._station
        try:
            with station.database.writing() as db:
                drop_other_targets(db, station.targets)
                _plan(station, db)
        except sqlite3.OperationalError as error:
            station.storage_failed(error)
        if station.simulated:
            self._start(Demo(station).run)
        elif self._link:
            self._start(self._link.run)
            # So that whatever is published once the page answers is received.
            self._link.settled.wait(_FIRST_CONNECTION_S)
        else:
            station.problem = "no broker is set; add an mqtt section to the settings, or try --demo"
            log.warning("%s", station.problem)
        for notifier in station.notifiers():
            self._start(notifier.run)
        self._start(partial(upkeep.keep_time, station))
        self._start(partial(upkeep.locate_shots, station))

    def _await_reload(
        self, hangup: threading.Event, reread: Callable[[], Config], stop: threading.Event
    ) -> None:
        while not stop.wait(0.2):
            if hangup.is_set():
                hangup.clear()
                try:
                    self.successor = _Service(self._same_place(reread()), self._station.database)
                except InputError as error:
                    self._station.warn("reload", f"The new settings were not taken: {error}")
                else:
                    log.info("the settings were read again")
                    self._server.should_exit = True
                    return

    def _same_place(self, config: Config) -> Config:
        for key in ("listen", "state_dir"):
            if getattr(config.station, key) != getattr(self._station.settings, key):
                raise InputError(f"station.{key} changes only at a restart")
        return config

    def _start(self, job: Job) -> None:
        self._threads.append(threading.Thread(target=self._work, args=(job,), daemon=True))
        self._threads[-1].start()

    def _work(self, job: Job) -> None:
        try:
            job(self._stop)
        except Exception:
            # A page that looks alive while nothing is received is worse than none.
            if not self._stop.is_set():
                log.exception("the station stops")
                self.failed = self._server.should_exit = True


def _plan(station: Station, db: sqlite3.Connection) -> None:
    file = station.settings.nodes_file
    try:
        fleet.plan(
            db, [(node.id, node.latitude, node.longitude) for node in (read_nodes(file) if file else ())]
        )
    except InputError as error:
        station.warn("nodes_file", f"The planned nodes could not be read: {error}")


def _server(station: Station, password: str | None) -> uvicorn.Server:
    settings = station.settings
    config = uvicorn.Config(
        make_app(station, password),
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
