"""The node's main loop."""

import contextlib
import functools
import logging
import os
import signal
import threading
import time
from collections.abc import Callable

from edge.audio.microphone import Microphone
from edge.audio.player import Player
from edge.audio.samples import RATE_HZ
from edge.audio.source import Moment
from edge.config.file import Config
from edge.mqtt.messages.alert import Alert
from edge.node.last_good import LastGood
from edge.node.node import Node
from edge.node.requests import answer_next
from edge.node.startup import started
from edge.node.status import StatusTimer, status_of
from edge.system import kernel_cache, memory, systemd
from edge.system.clock import boot_s

log = logging.getLogger(__name__)

EXIT_THREAD_DIED = 70
EXIT_POWER_OFF = 75
"""Asks systemd's unit to power the board off and set its wake-up alarm."""

_CHECK_EVERY_S = 5.0
_CHECK_WHILE_SAVING_S = 2.0
_REOPEN_DEAF_S = 300
_NAP_S = 0.5
_FIRST_TIDY = 30 * RATE_HZ
_TIDY_EVERY = 300 * RATE_HZ


def run(
    read_config: Callable[[], Config],
    player: Player | None,
    show: Callable[[Alert], None],
    last_good: LastGood | None = None,
) -> int:
    """Listen until a signal or the end of the files. Returns the exit status."""
    signals = _Signals()
    threading.excepthook = _die
    with started(read_config, last_good) as (setup, updater):
        kernel_cache.seal()
        memory.freeze_start_up()
        if player:
            player.zone = setup.config.node.timezone
        source = player or Microphone(setup.config.audio.device)
        with contextlib.closing(Node(setup, updater, source, show)) as node:
            del setup  # Or its models would outlive an update.
            return _Loop(node, signals, functools.partial(node.reload, read_config, last_good)).run()


class _Signals:
    def __init__(self) -> None:
        self.stop = self.reload = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "stop", True))
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "reload", True))


def _has_unsent(node: Node) -> bool:
    tally = node.outbox.tally()
    return bool(tally.backlog or tally.possible)


def _die(failure: threading.ExceptHookArgs) -> None:
    """Half a node is worse than none: it looks alive. The will tells the station, and systemd restarts."""
    log.critical("a thread died", exc_info=failure.exc_value)
    os._exit(EXIT_THREAD_DIED)


class _Loop:
    def __init__(self, node: Node, signals: _Signals, reload: Callable[[], None]) -> None:
        self._node, self._signals, self._reload = node, signals, reload
        self._status_timer = StatusTimer(node)
        self._status = functools.partial(status_of, node)
        self._watchdog_s = systemd.watchdog_interval_s()
        self._check_at = self._watchdog_at = 0.0
        self._tidy_at = _FIRST_TIDY
        self._times_corrected = False
        self._deaf_spells = 0.0
        self._listening = True

    def run(self) -> int:
        node = self._node
        self._correct_times()
        node.power.update(boot_s())
        node.connect(self._status)
        systemd.notify("READY=1")
        while not (self._signals.stop or node.source.finished):
            self._tend()
            if (
                node.power.tier == "flat"
                and node.setup.config.battery
                and node.setup.config.battery.power_off
            ):
                return EXIT_POWER_OFF
            self._listen() if self._listening else self._rest()
        node.end_incidents()
        while node.link and not self._signals.stop and _has_unsent(node):
            node.link.finish()
            if node.link.drained.wait(_NAP_S):
                break
            self._tend()
        self._status_timer.check(boot_s())
        systemd.notify("STOPPING=1")
        return 0

    def _listen(self) -> None:
        source, pipeline = self._node.source, self._node.pipeline
        state = source.state.state, pipeline.health.deafness
        if chunk := source.read():
            pipeline.take(chunk)
            deaf_spells = pipeline.health.deaf_s // _REOPEN_DEAF_S
            if deaf_spells > self._deaf_spells:
                source.close()  # Some microphones wake up flat, and recover when opened again.
            self._deaf_spells = deaf_spells
        elif source.live and source.state.state != "ok":
            pipeline.idle(Moment(boot_s()), lost=source.state.state != "starting")
        if (source.state.state, pipeline.health.deafness) != state:
            self._check_at = 0

    def _rest(self) -> None:
        time.sleep(_NAP_S)
        if self._node.source.live:
            self._node.pipeline.idle(Moment(boot_s()), lost=False)

    def _tend(self) -> None:
        """Runs between blocks, so a stuck pipeline starves the watchdog. A missing microphone does not."""
        node, now = self._node, boot_s()
        if self._signals.reload:
            self._signals.reload = False
            self._reload()
            self._check_at = 0
        if node.link and node.link.requests:
            answer_next(node, node.link)
        node.updater.tend(node, now, self._status)
        if now >= self._watchdog_at and not (node.link and node.link.hung):
            self._watchdog_at = now + self._watchdog_s
            systemd.notify("WATCHDOG=1")
        if now >= self._check_at:
            self._correct_times()
            self._follow_the_battery(now)
            self._status_timer.check(now)
            if not node.link:
                node.outbox.settle()
            self._check_at = now + self._check_every_s
        if node.pipeline.position >= self._tidy_at:
            self._tidy_at = node.pipeline.position + _TIDY_EVERY
            memory.give_back_memory()

    @property
    def _check_every_s(self) -> float:
        """Each check runs on cold caches, and costs a tenth as much as a second of analysis."""
        node, config = self._node, self._node.setup.config
        usual_s = _CHECK_EVERY_S if node.power.tier == "normal" else _CHECK_WHILE_SAVING_S
        return min(
            usual_s, config.node.status_interval_s, config.battery.check_s if config.battery else usual_s
        )

    def _correct_times(self) -> None:
        clock = self._node.clock
        if not self._times_corrected and clock.synced:
            self._node.outbox.correct_times(clock.boot, clock.time_of)
            self._times_corrected = True

    def _follow_the_battery(self, now: float) -> None:
        node = self._node
        node.power.update(now)
        node.pipeline.saving_power = node.power.tier != "normal"
        # Files play on outside the listening windows, since their time passes only as they play.
        listening = node.power.may_listen(now) and (node.pipeline.wanted or not node.source.live)
        if self._listening and not listening:
            node.source.close()
        self._listening = listening
        if node.power.tier != "flat":
            node.connect(self._status)
        else:
            node.end_incidents()
            node.disconnect()
