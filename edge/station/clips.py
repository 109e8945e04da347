"""The audio of incidents: stored as the node sent it, and turned into a sound and a picture for the page."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

import numpy as np
import soundfile

from edge.audio.samples import Samples
from edge.dsp.sonogram import sonogram
from edge.mqtt.messages.topics import ClipAudio
from edge.station import fleet, requests
from edge.station.clock import HOUR_MS

LONGEST_S = 60
TOP_HZ = 8000

_MOST_AWAITED = 8
_MOST_REFUSED = 3

ClipState = Literal["available", "waiting", "ready", "failed"]


@dataclass(frozen=True)
class OfferedClip:
    incident: int
    node: str
    alert: str
    time_ms: int
    confidence: float
    state: ClipState
    error: str | None


def store(db: Connection, node: str, clip: ClipAudio) -> bool:
    """False if nobody asked for it. Raises ValueError if it is not Ogg audio."""
    if requests.latest(db, node, "clip", clip.alert) is None:
        return False
    _decode(clip.opus)
    db.execute("INSERT OR IGNORE INTO clips VALUES (?, ?, ?)", (node, clip.alert, clip.opus))
    return True


def fetched(db: Connection, node: str, alert: str | None) -> bytes | None:
    row = db.execute("SELECT opus FROM clips WHERE node = ? AND alert = ?", (node, alert)).fetchone()
    return row[0] if row else None


def of_event(db: Connection, event: int) -> list[OfferedClip]:
    """In order of time."""
    rows = db.execute(
        """
        SELECT incident, node, alert, time_ms, incident_clips.confidence, clips.rowid IS NOT NULL
        FROM incidents JOIN incident_clips ON incident = id LEFT JOIN clips USING (node, alert)
        WHERE event = ? ORDER BY time_ms, incident
        """,
        (event,),
    ).fetchall()
    return [
        OfferedClip(incident, node, alert, time_ms, confidence, *_progress(db, node, alert, held))
        for incident, node, alert, time_ms, confidence, held in rows
    ]


def _progress(db: Connection, node: str, alert: str, held: bool) -> tuple[ClipState, str | None]:
    request = None if held else requests.latest(db, node, "clip", alert)
    if request is None:
        return "ready" if held else "available", None
    if request["state"] == "waiting":
        return "waiting", None
    # A node replies after it has sent the clip.
    return "failed", request["error"] or "the clip was lost on the way"


def best(offered: Iterable[OfferedClip]) -> OfferedClip | None:
    """The one to hear first: the highest score, unless its node could not send it."""
    return max(offered, key=lambda clip: (clip.state != "failed", clip.confidence), default=None)


def prefetch(db: Connection, event: int, now_ms: int) -> bool:
    """Ask for a threat's best clip before a ranger does. False if that is not needed, or would be unwise.

    A node that keeps refusing (its day's budget is spent, say), or that still owes several, is left alone.
    """
    clip = best(of_event(db, event))
    if clip is None or clip.state != "available":
        return False
    status = fleet.last_status(db, clip.node)
    waiting, refused = db.execute(
        """
        SELECT total(state = 'waiting'), total(state = 'failed' AND sent_ms > ?)
        FROM requests WHERE node = ? AND type = 'clip'
        """,
        (now_ms - HOUR_MS, clip.node),
    ).fetchone()
    if (status and "clip" not in status.allows) or waiting >= _MOST_AWAITED or refused >= _MOST_REFUSED:
        return False
    requests.ask_for_clip(db, clip.node, clip.alert)
    return True


def as_wav(opus: bytes) -> bytes:
    """Every phone plays WAV. It is made as loud as it can be, since far sounds are faint."""
    samples, rate_hz = _decode(opus)
    wav = io.BytesIO()
    soundfile.write(wav, samples * (0.9 / max(np.abs(samples).max(), 1e-4)), rate_hz, "PCM_16", format="WAV")
    return wav.getvalue()


def spectrogram_png(opus: bytes) -> bytes:
    """Time runs to the right, and pitch upward from 0 to `TOP_HZ`."""
    png = io.BytesIO()
    sonogram(*_decode(opus), TOP_HZ).save(png, "PNG")
    return png.getvalue()


def _decode(opus: bytes) -> tuple[Samples, int]:
    # libsndfile reads dozens of formats; a node is trusted with one of them.
    if not opus.startswith(b"OggS"):
        raise ValueError("not Ogg audio")
    try:
        with soundfile.SoundFile(io.BytesIO(opus)) as file:
            if file.channels > 2 or not 8000 <= file.samplerate <= 48_000:
                raise ValueError("not a node's audio")
            samples = file.read(LONGEST_S * file.samplerate, "float32", always_2d=True).mean(axis=1)
            rate_hz = file.samplerate
    except soundfile.LibsndfileError as error:
        raise ValueError("damaged audio") from error
    if not len(samples):
        raise ValueError("no audio")
    return samples, rate_hz
