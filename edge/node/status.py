"""What the node says about itself, and when."""

import logging
import math

from edge.audio.health import DEAFNESS
from edge.mqtt.messages.status import MicrophoneStatus, State, Status
from edge.node.node import Node
from edge.system import systemd
from edge.system.board import LOW_DISK_MB, disk_free_mb, temperature_c
from edge.system.clock import boot_s

log = logging.getLogger(__name__)

# A flapping fault must not eat the link: after a burst, changes are told once in five minutes.
_BURST = 30
_REFILL_S = 300


def state_of(node: Node) -> State:
    microphone = _microphone_state(node)
    if node.power.tier == "flat":
        return "asleep"
    if node.stopping:
        return "stopped"
    # A microphone that was failing when the node let go of it is still at fault.
    if node.source.state.problem or node.pipeline.health.deafness or not node.setup.plan.models.sounds.labels:
        return "deaf"
    if microphone == "off" or node.power.tier == "resting":
        return "resting"
    return "starting" if microphone == "starting" else "listening"


def status_of(node: Node) -> Status:
    """The link's thread calls this too, so it only reads."""
    setup, seconds, health, source = (
        node.setup,
        node.pipeline.seconds,
        node.pipeline.health,
        node.source.state,
    )
    config, state, tally = setup.config, state_of(node), node.outbox.tally()
    error_ms = node.clock.error_ms
    free_mb = disk_free_mb(config.node.state_dir)
    low_disk = ["the card is nearly full"] * (free_mb is not None and free_mb < LOW_DISK_MB)
    return Status(
        node=node.identity.node,
        state=state,
        online=state not in ("stopped", "asleep"),
        instance=node.identity.instance,
        time=node.clock.time_of(boot_s()),
        clock=node.clock.state,
        clock_error_ms=None if error_ms is None else float(f"{error_ms:.2g}"),
        interval_s=config.node.status_interval_s,
        uptime_s=round(boot_s() - node.started_s),
        latitude=config.node.latitude,
        longitude=config.node.longitude,
        problems=tuple(problem[:1000] for problem in _problems(node) + low_disk),
        analysed_s=round(seconds.analysed, 1),
        lost_s=round(seconds.lost, 1),
        species_shed_s=round(seconds.species_shed, 1),
        lag_s=seconds.lag,
        microphone=MicrophoneStatus(
            state=_microphone_state(node),
            name=source.name,
            rate_hz=source.rate_hz,
            channels=source.channels,
            noise_floor_db=health.noise_floor_db,
            clipping=round(health.clipping, 2),
            faults=health.faults,
            overflows=source.overflows,
            restarts=source.restarts,
        ),
        backlog=tally.backlog,
        possible_backlog=tally.possible or None,
        given_up=tally.given_up,
        stream=tally.stream,
        sent_through=tally.sent_through,
        bytes_today=node.budget.spent,
        battery=node.power.report,
        disk_free_mb=free_mb,
        temperature_c=temperature_c(),
        versions=setup.versions,
        thresholds=setup.thresholds,
        allows=(
            *["clip"] * config.allow.clips,
            *["settings"] * config.allow.settings,
            *["updates"] * config.allow.updates,
        ),
        updates=node.updater.reports or None,
        settings_request=setup.overrides.request if setup.overrides else None,
    )


class StatusTimer:
    """Announces the status when it changes, and at the heartbeat."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._told: object = None
        self._told_at = -math.inf
        self._credit = float(_BURST)
        self._problems: list[str] = []

    def check(self, now: float) -> None:
        node = self._node
        state, problems, faults = state_of(node), _problems(node), node.pipeline.health.faults
        for problem in problems:
            if problem not in self._problems:
                log.warning(problem)
        self._problems = problems
        updates = [(report.state, report.serial, report.error) for report in node.updater.reports]
        gist = (updates, state, problems, faults, node.power.tier, node.clock.synced, node.setup)
        credit = min(_BURST, self._credit + (now - self._told_at) / _REFILL_S)
        overdue = now - self._told_at >= node.setup.config.node.status_interval_s
        if overdue or (credit >= 1 and gist != self._told):
            self._told, self._told_at, self._credit = gist, now, credit - (not overdue)
            systemd.notify(f"STATUS={'; '.join([state, *faults, *problems])}".replace("\n", " "))
            if node.link:
                node.link.announce()


def _microphone_state(node: Node) -> str:
    state = node.source.state.state
    return state if state in ("missing", "stalled") else node.pipeline.health.deafness or state


def _problems(node: Node) -> list[str]:
    link = node.link
    found = [
        node.source.state.problem,
        (cause := DEAFNESS.get(_microphone_state(node))) and f"microphone: it gives {cause}",
        "analysis fell behind, so species are left out for now" * node.pipeline.shedding,
        *node.setup.problems,
        node.power.problem,
        *node.outbox.problems,
        *(link.problems if link else ()),
    ]
    return [problem for problem in found if problem]
