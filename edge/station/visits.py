"""Why a node needs a visit, and what to bring."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from sqlite3 import Connection

from edge.mqtt.messages.status import Status
from edge.station.fleet import FleetNode
from edge.system.board import LOW_DISK_MB

_HOT_C = 80

_BATTERY = "a charged battery, and a cloth and a pruning saw for the panel"
_CARD = "a newly provisioned card"
_MICROPHONE = "a spare microphone and cable"


@dataclass(frozen=True)
class Visit:
    why: str
    bring: str


_SILENT = {
    "planned": Visit("has never connected", f"{_CARD}, and a phone to test the signal"),
    "overdue": Visit("has gone silent", f"a charged battery, {_CARD}, and a phone to test the signal"),
    "asleep": Visit("battery flat", _BATTERY),
    "stopped": Visit("was switched off", "a laptop, in case switching it off and on does not start it"),
}
_DEAF = {
    "missing": Visit("no microphone is found", _MICROPHONE),
    "stalled": Visit("microphone has stalled", _MICROPHONE),
}
_NO_SOUND = Visit("microphone gives no sound", _MICROPHONE)
# A dead channel is no fault to visit: a single I2S microphone always has one, and the other channel is used.
_FAULTS = {
    "hum": Visit("microphone hums", "a shielded cable, and ties to keep it from the charger"),
    "clicks": Visit("microphone clicks", f"{_MICROPHONE}, and silica gel"),
    "clipping": Visit("microphone overloads", "a wind shield, and a laptop to lower the gain"),
}
# By words of a node's own `problems`.
_PROBLEMS = {
    **dict.fromkeys(("read-only", "cannot be written"), Visit("card cannot be written", _CARD)),
    **dict.fromkeys(
        ("damaged", "the last good", "bundle is used instead", "no threat can be heard"),
        Visit("a file on its card is damaged", _CARD),
    ),
    "gauge": Visit("battery gauge cannot be read", "a spare gauge and its wires"),
}


def of_nodes(db: Connection, nodes: list[FleetNode]) -> dict[str, list[Visit]]:
    statuses = dict(db.execute("SELECT id, status FROM nodes WHERE status IS NOT NULL").fetchall())
    return {node.id: _visits(node, statuses.get(node.id)) for node in nodes}


def _visits(node: FleetNode, status: str | None) -> list[Visit]:
    """A silent node's last status stays, since it often tells why."""
    silence = [_SILENT[node.condition]] if node.condition in _SILENT else []
    return list(dict.fromkeys([*silence, *(_reported(status) if status else ())]))


@lru_cache(4096)  # every open page asks for the whole fleet every few seconds
def _reported(status: str) -> tuple[Visit, ...]:
    try:
        return tuple(_faults(Status.model_validate_json(status)))
    except ValueError:  # a repaired file can hold a damaged row
        return ()


def _faults(status: Status) -> Iterator[Visit]:
    microphone, battery = status.microphone, status.battery
    has_model = not any(problem.startswith("no threat can be heard") for problem in status.problems)
    if (status.state == "deaf" and has_model) or (microphone and microphone.state in (*_DEAF, "flat")):
        yield _DEAF.get(microphone.state if microphone else "", _NO_SOUND)
    for fault in microphone.faults if microphone else ():
        if fault != "dead_channel":
            yield _FAULTS.get(fault, Visit(f"microphone fault: {fault}", _MICROPHONE))
    if battery and battery.tier == "flat":
        yield _SILENT["asleep"]
    elif battery and battery.tier != "normal" and (battery.percent, battery.volts) != (None, None):
        yield Visit(
            "battery low" + ("" if battery.percent is None else f" ({battery.percent:.0f}%)"), _BATTERY
        )
    elif battery and battery.tier != "normal":
        yield Visit("saving power", _BATTERY)
    if status.disk_free_mb is not None and status.disk_free_mb < LOW_DISK_MB:
        yield Visit("card nearly full", f"{_CARD}, a larger one")
    if status.temperature_c is not None and status.temperature_c >= _HOT_C:
        yield Visit("too hot", "a shade for its case")
    for words, visit in _PROBLEMS.items():
        if any(words in problem.lower() for problem in status.problems):
            yield visit
