"""Checks to run before leaving a node in the forest."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from edge.analysis.plan import Plan, load_plan
from edge.audio.health import DEAFNESS, INSPECT_S
from edge.audio.microphone import Microphone
from edge.config.file import Config
from edge.mqtt.client import explain
from edge.mqtt.connection import NO_RETAIN, Connection, Publication
from edge.mqtt.link import SESSION_EXPIRY_S
from edge.mqtt.messages.alert import Alert, new_id
from edge.mqtt.messages.topics import Topics
from edge.mqtt.outbox import Outbox
from edge.mqtt.store import Entry
from edge.node.battery import PowerState
from edge.node.identity import identify
from edge.node.live_pipeline import LivePipeline
from edge.node.state_dir import InUseError, claimed
from edge.node.updates import Updater
from edge.system.board import LOW_DISK_MB, disk_free_mb
from edge.system.clock import Clock, boot_s
from edge.system.errors import InputError

Grade = Literal["ok", "warn", "FAIL"]

_QUIET_DB, _LOUD_DB = -90, -25


@dataclass(frozen=True)
class Finding:
    grade: Grade
    subject: str
    text: str


def examine(config: Config, queue: bool = False) -> Iterator[Finding]:
    config = Updater(config).over(config)
    clock = Clock(config.node.trust_clock, config.node.clock_error_ms)
    try:
        plan = load_plan(config)
        plan.models.warm()
    except InputError as error:
        yield Finding("FAIL", "models", str(error))
    else:
        yield Finding("ok", "models", f"{', '.join(plan.sound_rules)}; {len(plan.species_rules)} species")
        yield from (Finding("warn", "models", note) for note in plan.notes)
        yield from _microphone(config, plan, clock)
    checks: dict[str, Callable[[], tuple[Grade, str]]] = {
        "clock": lambda: _clock(clock),
        "disk": lambda: _disk(config),
        "battery": lambda: _battery(config),
        "broker": lambda: _broker(config, clock, queue),
    }
    for subject, check in checks.items():
        try:
            grade, text = check()
        except InputError as error:
            grade, text = "FAIL", str(error)
        yield Finding(grade, subject, text)


def _microphone(config: Config, plan: Plan, clock: Clock) -> Iterator[Finding]:
    pipeline = LivePipeline(plan, clock, lambda detections: None)
    with contextlib.closing(Microphone(config.audio.device)) as microphone:
        state = microphone.state
        while not state.problem and pipeline.seconds.analysed + pipeline.seconds.lost <= INSPECT_S:
            if chunk := microphone.read():
                pipeline.take(chunk)
    if state.problem:
        cause = state.problem.removeprefix("microphone: ")
        yield Finding("FAIL", "microphone", f"{cause} (a running node holds its microphone: stop it first)")
        return
    yield Finding("ok", "microphone", f"{state.name}, {state.rate_hz} Hz, {state.channels} channels")
    floor_db, faults = pipeline.health.noise_floor_db or 0, pipeline.health.faults
    if deafness := pipeline.health.deafness:
        yield Finding("FAIL", "level", f"{DEAFNESS[deafness]}; check the wiring, and mute in alsamixer")
    elif faults:
        yield Finding("warn", "level", f"noise floor {floor_db} dBFS, with {', '.join(faults)}")
    elif not _QUIET_DB < floor_db < _LOUD_DB:
        advice = "raise" if floor_db <= _QUIET_DB else "lower"
        yield Finding("warn", "level", f"noise floor {floor_db} dBFS; {advice} the gain in alsamixer")
    else:
        yield Finding("ok", "level", f"noise floor {floor_db} dBFS")


def _clock(clock: Clock) -> tuple[Grade, str]:
    now = f"{clock.time_of(boot_s()):%Y-%m-%d %H:%M} UTC"
    if clock.synced:
        return "ok", f"{now}, to {clock.error_ms:.3g} ms"
    return "warn", f"{now}, not synced: alerts will say so, and listening windows stay open"


def _disk(config: Config) -> tuple[Grade, str]:
    folder = config.node.state_dir
    with contextlib.suppress(InUseError), claimed(folder):
        pass
    free_mb = disk_free_mb(folder) or 0
    return "ok" if free_mb >= LOW_DISK_MB else "FAIL", f"{free_mb} MB free in {folder}"


def _battery(config: Config) -> tuple[Grade, str]:
    power = PowerState(config.battery)
    power.update(boot_s())
    if power.problem:
        return "FAIL", power.problem.removeprefix("battery: ")
    if not power.report:
        return "ok", "none is set up, so the node never saves power"
    level = f"{power.report.volts} V" if power.report.percent is None else f"{power.report.percent:g}%"
    return "ok" if power.tier == "normal" else "warn", f"{level}, tier {power.tier}"


def _broker(config: Config, clock: Clock, queue: bool) -> tuple[Grade, str]:
    if config.mqtt is None:
        return "warn", "there is no mqtt section, so alerts stay in the local log"
    identity = identify(config.node)
    # Not a threat's kind: a receiver that ignores `test` must not send a ranger out.
    alert = Alert(
        id=new_id(),
        node=identity.node,
        kind="sound",
        label="test",
        incident=new_id(),
        phase="start",
        time=clock.time_of(boot_s()),
        clock=clock.state,
        confidence=1,
        test=True,
    )
    topic = Topics(config.mqtt.prefix, identity.node).of(alert)
    try:
        # A broker that names clients by their login gives it the node's own session, which must outlast it.
        with Connection(
            config.mqtt, f"{identity.client_id}-doctor", None, SESSION_EXPIRY_S, manual_ack=True
        ) as connection:
            sent_at = time.monotonic()
            connection.publish(Publication(topic, alert.encode()))
            while not connection.receipts:
                connection.poll(1)
            connection.disconnect()
    except OSError as error:
        if queue:
            _leave_in_outbox(config, alert, clock)
        return "FAIL", explain(error, config.mqtt) + "; the test alert waits in the outbox" * queue
    if refusal := connection.receipts[0].refusal:
        return "FAIL", f"logged in, but {topic} was refused ({refusal}); check node.id against the ACL"
    if not connection.retain_available:
        return "FAIL", NO_RETAIN
    return "ok", f"a test alert on {topic} was acknowledged in {time.monotonic() - sent_at:.1f} s"


def _leave_in_outbox(config: Config, alert: Alert, clock: Clock) -> None:
    folder = config.node.state_dir
    with claimed(folder), contextlib.closing(Outbox(folder, config.storage.max_alerts)) as outbox:
        outbox.add([Entry(alert) if clock.synced else Entry(alert, boot=clock.boot, boot_s=boot_s())])
