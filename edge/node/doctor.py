"""Checks to run before leaving a node in the forest."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from edge.analysis.plan import Plan, load_plan
from edge.audio.health import INSPECT_S
from edge.audio.microphone import Microphone
from edge.audio.source import boot_s
from edge.config.file import Config
from edge.mqtt.broker import explain
from edge.mqtt.connection import Connection
from edge.mqtt.dispatch import Parcel
from edge.mqtt.messages.alert import Alert, new_id
from edge.mqtt.messages.topics import Topics
from edge.node.battery import Power
from edge.node.identity import identify
from edge.node.live_pipeline import Hearing
from edge.node.state_dir import InUseError, claimed
from edge.system.board import LOW_DISK_MB, disk_free_mb
from edge.system.clock import Clock
from edge.system.errors import InputError

Verdict = Literal["ok", "warn", "FAIL"]

_QUIET_DB, _LOUD_DB = -90, -25


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    subject: str
    text: str


def examine(config: Config) -> Iterator[Finding]:
    clock = Clock(config.node.trust_clock)
    try:
        plan = load_plan(config)
        plan.models.warm()
    except InputError as error:
        yield Finding("FAIL", "models", str(error))
    else:
        yield Finding("ok", "models", f"{', '.join(plan.sound_rules)}; {len(plan.species_rules)} species")
        yield from (Finding("warn", "models", note) for note in plan.notes)
        yield from _microphone(config, plan, clock)
    checks: dict[str, Callable[[], tuple[Verdict, str]]] = {
        "clock": lambda: _clock(clock),
        "disk": lambda: _disk(config),
        "battery": lambda: _battery(config),
        "broker": lambda: _broker(config, clock),
    }
    for subject, check in checks.items():
        try:
            verdict, text = check()
        except InputError as error:
            verdict, text = "FAIL", str(error)
        yield Finding(verdict, subject, text)


def _microphone(config: Config, plan: Plan, clock: Clock) -> Iterator[Finding]:
    hearing = Hearing(plan, clock, lambda detections: None)
    with contextlib.closing(Microphone(config.audio.device)) as microphone:
        state = microphone.state
        while not state.problem and hearing.seconds.analysed + hearing.seconds.lost <= INSPECT_S:
            if chunk := microphone.read():
                hearing.take(chunk)
    if state.problem:
        cause = state.problem.removeprefix("microphone: ")
        yield Finding("FAIL", "microphone", f"{cause} (a running node holds its microphone: stop it first)")
        return
    yield Finding("ok", "microphone", f"{state.name}, {state.rate_hz} Hz, {state.channels} channels")
    floor_db, faults = hearing.health.noise_floor_db or 0, hearing.health.faults
    if hearing.health.flat:
        yield Finding("FAIL", "level", "only zeros or a constant; check the wiring, and mute in alsamixer")
    elif faults:
        yield Finding("warn", "level", f"noise floor {floor_db} dBFS, with {', '.join(faults)}")
    elif not _QUIET_DB < floor_db < _LOUD_DB:
        advice = "raise" if floor_db <= _QUIET_DB else "lower"
        yield Finding("warn", "level", f"noise floor {floor_db} dBFS; {advice} the gain in alsamixer")
    else:
        yield Finding("ok", "level", f"noise floor {floor_db} dBFS")


def _clock(clock: Clock) -> tuple[Verdict, str]:
    now = f"{clock.time_of(boot_s()):%Y-%m-%d %H:%M} UTC"
    if clock.synced:
        return "ok", now
    return "warn", f"{now}, not synced: alerts will say so, and listening windows stay open"


def _disk(config: Config) -> tuple[Verdict, str]:
    folder = config.node.state_dir
    with contextlib.suppress(InUseError), claimed(folder):
        pass
    free_mb = disk_free_mb(folder) or 0
    return "ok" if free_mb >= LOW_DISK_MB else "FAIL", f"{free_mb} MB free in {folder}"


def _battery(config: Config) -> tuple[Verdict, str]:
    power = Power(config.battery)
    power.update(boot_s())
    if power.problem:
        return "FAIL", power.problem.removeprefix("battery: ")
    if not power.report:
        return "ok", "none is set up, so the node never saves power"
    level = f"{power.report.volts} V" if power.report.percent is None else f"{power.report.percent:g}%"
    return "ok" if power.tier == "normal" else "warn", f"{level}, tier {power.tier}"


def _broker(config: Config, clock: Clock) -> tuple[Verdict, str]:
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
    parcel = Parcel(Topics(config.mqtt.prefix, identity.node).alert(alert.kind), alert.encode())
    try:
        with Connection(config.mqtt, f"{identity.client_id}-doctor") as connection:
            sent_at = time.monotonic()
            connection.publish(parcel)
            while not connection.receipts:
                connection.poll(1)
            connection.disconnect()
    except OSError as error:
        return "FAIL", explain(error, config.mqtt)
    if refusal := connection.receipts[0].refusal:
        return "FAIL", f"logged in, but {parcel.topic} was refused ({refusal}); check node.id against the ACL"
    return "ok", f"a test alert on {parcel.topic} was acknowledged in {time.monotonic() - sent_at:.1f} s"
