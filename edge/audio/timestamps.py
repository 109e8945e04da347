"""When a recording began, from its metadata or its name."""

import contextlib
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

_AUDIOMOTH = re.compile(
    r"Recorded at (?P<clock>\d\d:\d\d:\d\d(?:\.\d+)?) (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4}) "
    r"\(UTC(?:(?P<sign>[+-])(?P<hours>\d+)(?::(?P<minutes>\d+))?)?\)"
)
_GUANO = re.compile(rb"^\s*Timestamp\s*:\s*([^\r\n\0]+)", re.MULTILINE)
_BEXT = re.compile(rb"(\d{4}).(\d\d).(\d\d)(\d\d).(\d\d).(\d\d)")
_BEXT_ORIGINATION = slice(320, 338)
_BEXT_SAMPLES_SINCE_MIDNIGHT = slice(338, 346)
_NAME = re.compile(
    r"(?<!\d)(?P<year>20\d\d)(?P<dash>[-_.]?)(?P<month>[01]\d)(?P=dash)(?P<day>[0-3]\d)"
    r"(?:[-_T $]|-birdnet-)?(?P<hour>[0-2]\d)[-_.:h]?(?P<minute>[0-5]\d)[-_.:m]?(?P<second>[0-5]\d)"
    r"(?:\.?(?P<fraction>\d{6})|\.(?P<short_fraction>\d{1,5}))?(?!\d)"
    r"(?:[_(]?(?P<zone>(?:Z|UTC)(?![A-Za-z+-])|(?:UTC)?[+-](?:0\d|1[0-4]):?(?:00|30|45)(?!\d)))?"
)
# Early AudioMoths named each file by its Unix time.
_HEXADECIMAL_NAME = re.compile(r"(?!\d{8})[56][0-9A-F]{7}")


def start_stamp(stem: str, comment: str, chunks: Mapping[bytes, bytes], rate_hz: int) -> datetime | None:
    """By the recorder's clock, and naive if no source names a zone. Metadata outranks the name."""
    readers: list[Callable[[], datetime | None]] = [
        lambda: _from_audiomoth(comment),
        lambda: _from_guano(chunks.get(b"guan", b"")),
        lambda: _from_bext(chunks.get(b"bext", b""), rate_hz),
        lambda: _from_name(stem),
    ]
    stamps = []
    for read in readers:
        with contextlib.suppress(ValueError):
            stamps.append(read())
    # A clock that was never set counts from 1970 or 2000, which dates nothing.
    dated = [stamp for stamp in stamps if stamp and 2000 < stamp.year < 2100]
    return min(dated, key=lambda stamp: stamp.tzinfo is None, default=None)


def name_prefix(stem: str) -> str:
    """The recorder's name, where a file's name has one before its time."""
    prefix = stem[: match.start()].strip("_- .") if (match := _NAME.search(stem)) else ""
    return "" if prefix.isdigit() else prefix


def _from_audiomoth(comment: str) -> datetime | None:
    if not (match := _AUDIOMOTH.search(comment)):
        return None
    zone = f"{match['sign'] or '+'}{int(match['hours'] or 0):02}:{int(match['minutes'] or 0):02}"
    return datetime.fromisoformat(f"{match['year']}-{match['month']}-{match['day']}T{match['clock']}{zone}")


def _from_guano(chunk: bytes) -> datetime | None:
    if not (match := _GUANO.search(chunk)):
        return None
    # Song Meters write the zone's hour with one digit.
    return datetime.fromisoformat(re.sub(r"([+-])(\d:\d\d)$", r"\g<1>0\2", match[1].decode().strip()))


def _from_bext(chunk: bytes, rate_hz: int) -> datetime | None:
    if not (match := _BEXT.fullmatch(chunk[_BEXT_ORIGINATION])):
        return None
    stamp = datetime.fromisoformat((b"%b%b%bT%b%b%b" % match.groups()).decode())
    clock_s = stamp.hour * 3600 + stamp.minute * 60 + stamp.second
    # The sample count is finer, but it may be a time code that has nothing to do with the clock.
    late_s = int.from_bytes(chunk[_BEXT_SAMPLES_SINCE_MIDNIGHT], "little") / rate_hz - clock_s
    return stamp + timedelta(seconds=late_s if abs(late_s) < 2 else 0)


def _from_name(stem: str) -> datetime | None:
    if _HEXADECIMAL_NAME.fullmatch(stem):
        return datetime.fromtimestamp(int(stem, 16), UTC)
    if not (match := _NAME.search(stem)):
        return None
    clock = "{year}{month}{day}T{hour}{minute}{second}".format_map(match.groupdict())
    zone = (match["zone"].removeprefix("UTC") or "Z") if match["zone"] else ""
    return datetime.fromisoformat(f"{clock}.{match['fraction'] or match['short_fraction'] or 0}{zone}")
