"""Many alerts in one small message: their JSON lines, gzipped."""

import gzip
import zlib
from collections.abc import Iterable

from edge.mqtt.messages.alert import Alert

MAX_ALERTS = 200
_MAX_TEXT_BYTES = 512 * 1024


def pack(alerts: Iterable[Alert]) -> bytes:
    return gzip.compress(b"\n".join(alert.encode() for alert in alerts), mtime=0)


def unpack(payload: bytes) -> list[Alert]:
    inflater = zlib.decompressobj(wbits=31)
    try:
        text = inflater.decompress(payload, _MAX_TEXT_BYTES)
    except zlib.error as error:
        raise ValueError(f"not a digest: {error}") from error
    if not inflater.eof:
        raise ValueError("the digest is cut off or too large")
    return [Alert.model_validate_json(line) for line in text.splitlines()]
