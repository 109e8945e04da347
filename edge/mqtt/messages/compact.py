"""A threat alert in 38 to 51 bytes, for LoRa and satellite gateways. The node's name is in the topic."""

import struct
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from edge.detectors.kinds import THREATS, Phase
from edge.mqtt.messages.alert import Alert

MARK = b"\xf1"
"""Version 1, of 38 bytes. No JSON text starts with this byte."""
EXTENDED_MARK = b"\xf2"
"""Version 2: the same, then the peak, the clock's error and the first onsets. Used only for those."""

# mark, flags, id, incident, stream, seq, seconds, milliseconds, confidence, count, duration
_LAYOUT = struct.Struct(">cB8s8s4sIIHHHH")
_EXTENSION = struct.Struct(">He")
# Three onsets make 51 bytes, the most that LoRaWAN carries at its longest range.
_MOST_ONSETS, _ONSET_BYTES, _ONSET_STEP_MS = 3, 3, 0.25
_LONGEST_OFFSET_MS = (2 ** (8 * _ONSET_BYTES - 1) - 1) * _ONSET_STEP_MS
_LARGEST_ERROR_MS, _NO_ERROR = 65_504, -1
_PHASES: tuple[Phase, ...] = get_args(Phase)
_GUNSHOT, _SYNCED, _CLIP, _TEST, _RESUMED, _POSSIBLE = 4, 8, 16, 32, 64, 128
_CONFIDENCE_STEPS = 10_000
_EPOCH = datetime.fromtimestamp(0, UTC)


def is_compact(payload: bytes) -> bool:
    return payload.startswith((MARK, EXTENDED_MARK))


def pack(alert: Alert) -> bytes:
    flags = (
        _PHASES.index(alert.phase)
        | _GUNSHOT * THREATS.index(alert.kind)
        | _SYNCED * (alert.clock == "synced")
        | _CLIP * bool(alert.clip)
        | _TEST * bool(alert.test)
        | _RESUMED * bool(alert.resumed)
        | _POSSIBLE * bool(alert.possible)
    )
    extension = _pack_extension(alert) if alert.onsets_ms or alert.peak else b""
    fields = _LAYOUT.pack(
        EXTENDED_MARK if extension else MARK,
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
    return fields + extension


def unpack(payload: bytes, node: str) -> Alert:
    extension = payload[_LAYOUT.size :]
    if (
        len(payload) < _LAYOUT.size
        or payload[1] & 3 >= len(_PHASES)
        or payload.startswith(MARK) == bool(extension)
    ):
        raise ValueError("not a compact alert")
    _, flags, id_, incident, stream, seq, seconds, ms, confidence, count, duration_s = _LAYOUT.unpack_from(
        payload
    )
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
        resumed=bool(flags & _RESUMED) or None,
        possible=bool(flags & _POSSIBLE) or None,
        **(_unpack_extension(extension) if extension else {}),
    )


def _pack_extension(alert: Alert) -> bytes:
    error_ms = _NO_ERROR if alert.clock_error_ms is None else min(alert.clock_error_ms, _LARGEST_ERROR_MS)
    onsets_ms = [offset for offset in alert.onsets_ms or () if abs(offset) <= _LONGEST_OFFSET_MS]
    return _EXTENSION.pack(round((alert.peak or 0) * _CONFIDENCE_STEPS), error_ms) + b"".join(
        round(offset / _ONSET_STEP_MS).to_bytes(_ONSET_BYTES, signed=True)
        for offset in onsets_ms[:_MOST_ONSETS]
    )


def _unpack_extension(extension: bytes) -> dict[str, Any]:
    starts = range(_EXTENSION.size, len(extension), _ONSET_BYTES)
    if len(extension) != _EXTENSION.size + len(starts) * _ONSET_BYTES:
        raise ValueError("not a compact alert")
    peak, error_ms = _EXTENSION.unpack_from(extension)
    steps = (int.from_bytes(extension[at : at + _ONSET_BYTES], signed=True) for at in starts)
    return {
        "peak": peak / _CONFIDENCE_STEPS or None,
        "clock_error_ms": None if error_ms == _NO_ERROR else error_ms,
        "onsets_ms": tuple(step * _ONSET_STEP_MS for step in steps) or None,
    }
