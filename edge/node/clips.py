"""A few seconds of audio for each alert, kept under a quota."""

import contextlib
import io
import logging
import math
import shutil
from collections import deque
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ, Samples
from edge.dsp.logmel import MelPower, MelSettings

log = logging.getLogger(__name__)

CLIP_S = 6
# Clips leave this much of the card to the outbox and the system.
RESERVE_BYTES = 100_000_000

# Many microphones have nothing above these bands.
_BANDS = MelSettings(frame=512, hop=512, bands=10, low_hz=100, high_hz=7600)
_ROUNDING_UNDER_FLOOR_DB = 10


class Clips:
    """Files are `<folder>/threat/<alert id>.flac` and `<folder>/other/…`. The others go first."""

    def __init__(self, folder: Path, quota_mb: float) -> None:
        self.quota_mb = quota_mb
        self._folders = {False: folder / "other", True: folder / "threat"}
        self._held: dict[bool, deque[tuple[str, int]]] = {False: deque(), True: deque()}
        self._bytes = 0
        for threat, place in self._folders.items():
            with contextlib.suppress(OSError):
                files = [(path.stat(), path.name) for path in place.glob("*.flac")]
                for stat, name in sorted(files, key=lambda file: file[0].st_mtime):
                    self._remember(threat, name, stat.st_size)

    def keep(self, alert_id: str, threat: bool, samples: Samples) -> None:
        if not len(samples):
            return
        listenable = samples * (0.25 / max(float(np.abs(samples).max()), 1e-9))
        audio = _encoded(_without_noise_bits(listenable), "FLAC", "PCM_16")
        path = self._folders[threat] / f"{alert_id}.flac"
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            short = RESERVE_BYTES + len(audio) - shutil.disk_usage(path.parent).free
            if self._free(max(short, self._bytes + len(audio) - self.quota_mb * 1e6), threats_too=threat):
                path.write_bytes(audio)
                self._remember(threat, path.name, len(audio))
        except OSError as error:
            log.warning("a clip could not be kept: %s", error.strerror)
            with contextlib.suppress(OSError):
                path.unlink()

    def make_room(self) -> None:
        """The outbox could not be written. If space is the cause, clips give way."""
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self._folders[True].parent).free < RESERVE_BYTES:
                self._free(4e6, threats_too=True)

    def as_opus(self, alert_id: str) -> bytes | None:
        """Small, for a thin link. Opus costs too much CPU to make for clips that nobody asks for."""
        for place in self._folders.values():
            with contextlib.suppress(soundfile.LibsndfileError):
                samples, _ = soundfile.read(place / f"{alert_id}.flac", dtype="float32")
                return _encoded(samples * 3, "OGG", "OPUS")
        return None

    def _remember(self, threat: bool, name: str, size: int) -> None:
        self._held[threat].append((name, size))
        self._bytes += size

    def _free(self, size: float, threats_too: bool) -> bool:
        for threat in (False, True)[: 1 + threats_too]:
            while size > 0 and self._held[threat]:
                name, freed = self._held[threat].popleft()
                self._bytes -= freed
                size -= freed
                (self._folders[threat] / name).unlink(missing_ok=True)
        return size <= 0


def _without_noise_bits(samples: Samples) -> NDArray[np.int16]:
    """Bits far under the background are noise, and half of a FLAC file. As zeros, they take no room."""
    mel = MelPower(_BANDS)
    power = np.concatenate((mel.push(samples), mel.flush()))
    floor = float(np.partition(power, len(power) // 10, axis=0)[len(power) // 10].min())
    # Rounding to a step of q adds white noise of q² / 12, which reads q² / (2 × frame) in every band.
    widest = 2**15 * math.sqrt(2 * _BANDS.frame * floor / 10 ** (_ROUNDING_UNDER_FLOOR_DB / 10))
    step = 1 << int(math.log2(max(widest, 1)))
    steps = samples * (2**15 / step)
    rounded: NDArray[np.int16] = np.rint(steps, out=steps).astype(np.int16) * np.int16(step)
    return rounded


def _encoded(samples: Samples | NDArray[np.int16], container: str, codec: str) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE_HZ, codec, format=container)
    return buffer.getvalue()
