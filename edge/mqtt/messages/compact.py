"""A threat alert in 38 bytes, for LoRa and satellite gateways. The node's name is in the topic."""

import struct
from datetime import UTC, datetime, timedelta
from typing import get_args

from edge.detectors.kinds import THREATS, Phase
from edge.mqtt.messages.alert import Alert

MARK = b"\xf1"
"""Version 1. No JSON text starts with this byte."""

# mark, flags, id, incident, stream, seq, seconds, milliseconds, confidence, count, duration
_LAYOUT = struct.Struct(">cB8s8s4sIIHHHH")
_PHASES: tuple[Phase, ...] = get_args(Phase)
_GUNSHOT, _SYNCED, _CLIP, _TEST = 4, 8, 16, 32
_CONFIDENCE_STEPS = 10_000
_EPOCH = datetime.fromtimestamp(0, UTC)


def is_compact(payload: bytes) -> bool:
    return payload.startswith(MARK)


def pack(alert: Alert) -> bytes:
    flags = (
        _PHASES.index(alert.phase)
        | _GUNSHOT * THREATS.index(alert.kind)
        | _SYNCED * (alert.clock == "synced")
        | _CLIP * bool(alert.clip)
        | _TEST * bool(alert.test)
    )
    return _LAYOUT.pack(
        MARK,
        flags,
        bytes.fromhex(alert.id),
        bytes.fromhex(alert.incident),
        bytes.fromhex(alert.stream or ""),
        alert.seq or 0,
        *divmod(max(0, (alert.time - _EPOCH) // timedelta(milliseconds=1)), 1000),
        round(alert.confidence * _CONFIDENCE_STEPS),
        min(alert.count or 0, 0xFFFF),
        min(round(alert.duration_s or 0), 0xFFFF),
    )


def unpack(payload: bytes, node: str) -> Alert:
    if len(payload) != _LAYOUT.size or payload[1] & 3 >= len(_PHASES):
        raise ValueError("not a compact alert")
    _, flags, id_, incident, stream, seq, seconds, ms, confidence, count, duration_s = _LAYOUT.unpack(payload)
    kind = THREATS[bool(flags & _GUNSHOT)]
    return Alert(
        id=id_.hex(),
        node=node,
        kind=kind,
        label=kind,
        incident=incident.hex(),
        phase=_PHASES[flags & 3],
        time=_EPOCH + timedelta(seconds=seconds, milliseconds=ms),
        clock="synced" if flags & _SYNCED else "unsynced",
        confidence=confidence / _CONFIDENCE_STEPS,
        stream=stream.hex() if seq else None,
        seq=seq or None,
        count=count or None,
        duration_s=duration_s or None,
        clip=bool(flags & _CLIP) or None,
        test=bool(flags & _TEST) or None,
    )
