"""The audio of incidents: stored as the node sent it, and turned into a sound and a picture for the page."""

import io
from sqlite3 import Connection
from typing import Any

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from edge.audio.samples import Samples
from edge.mqtt.messages.topics import ClipAudio
from edge.station import requests
from edge.station.events import Incident

LONGEST_S = 60
TOP_HZ = 8000

_FRAME_S = 0.032
_COLUMNS = 720
_RANGE_DB = 50
_SHADES = ((12, 24, 22), (24, 84, 80), (72, 160, 110), (222, 208, 84), (255, 250, 230))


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


def progress(db: Connection, incident: Incident) -> dict[str, Any]:
    if incident.clip_alert is None:
        return {"state": "none"}
    if fetched(db, incident.node, incident.clip_alert):
        return {"state": "ready"}
    request = requests.latest(db, incident.node, "clip", incident.clip_alert)
    if request is None:
        return {"state": "available"}
    if request["state"] == "waiting":
        return {"state": "waiting"}
    # A node replies after it has sent the clip.
    return {"state": "failed", "error": request["error"] or "the clip was lost on the way"}


def as_wav(opus: bytes) -> bytes:
    """Every phone plays WAV. It is made as loud as it can be, since far sounds are faint."""
    samples, rate_hz = _decode(opus)
    wav = io.BytesIO()
    soundfile.write(wav, samples * (0.9 / max(np.abs(samples).max(), 1e-4)), rate_hz, "PCM_16", format="WAV")
    return wav.getvalue()


def spectrogram_png(opus: bytes) -> bytes:
    """Time runs to the right, and pitch upward from 0 to `TOP_HZ`."""
    samples, rate_hz = _decode(opus)
    frame = round(_FRAME_S * rate_hz)
    starts = np.linspace(0, len(samples), _COLUMNS).astype(int)
    frames = sliding_window_view(np.pad(samples, (frame // 2, frame)), frame)[starts] * np.hanning(frame)
    level_db = 20 * np.log10(np.abs(np.fft.rfft(frames))[:, : round(TOP_HZ * _FRAME_S)] + 1e-9)
    quiet_db = max(np.percentile(level_db, 30), level_db.max() - 1.5 * _RANGE_DB)
    shade = np.zeros((round(TOP_HZ * _FRAME_S), _COLUMNS))
    shade[: level_db.shape[1]] = (level_db.T - quiet_db) / max(level_db.max() - quiet_db, _RANGE_DB)
    picture = Image.fromarray((63 * shade[::-1].clip(0, 1)).astype(np.uint8))
    steps = np.linspace(0, len(_SHADES) - 1, 64)
    palette = [np.interp(steps, range(len(_SHADES)), channel) for channel in zip(*_SHADES, strict=True)]
    picture.putpalette(np.stack(palette, axis=1).astype(np.uint8).tobytes())
    png = io.BytesIO()
    picture.save(png, "PNG")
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
