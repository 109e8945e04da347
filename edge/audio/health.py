"""What is wrong with the signal itself: a microphone can deliver samples and still be deaf."""

import math
from collections import deque

import numba
import numpy as np

from edge.audio.conditioner import BLOCK_S, interleaved_of
from edge.audio.samples import RATE_HZ, Frames, Samples
from edge.audio.source import CHUNK_S

INSPECT_S = 5
DEAFNESS = {
    "flat": "only zeros, a constant or its last bit",
    "hum": "only full-scale hum",
}

_DEAF_AFTER_S = 4
_LOUD_POWER = 10 ** (-15 / 10)
_CLIP_LEVEL = np.float32(0.99)
_CLIPPING_SHARE = 0.1
_DEAD_RATIO = 1e-3


class Health:
    """`push` is cheap enough for every block. `inspect` is for once a minute."""

    def __init__(self) -> None:
        self.deaf_s = 0.0
        self._cause: str | None = None
        self._stuck = False
        self._clipped: deque[bool] = deque(maxlen=round(60 / CHUNK_S))
        self._powers: deque[float] = deque(maxlen=round(60 / BLOCK_S))
        self._latest: Frames | None = None
        self._found: tuple[str, ...] = ()

    def push_frames(self, frames: Frames) -> None:
        self._latest = frames
        clipped, self._stuck = _levels_of(interleaved_of(frames), frames.shape[1])
        self._clipped.append(clipped)

    def push_samples(self, samples: Samples) -> None:
        if len(samples):
            power = _mean_square(samples)
            self._powers.append(power)
            if power > _LOUD_POWER and is_only_hum(samples):
                self._cause = "hum"
            else:
                # Far under the last bit of a 24-bit converter.
                self._cause = "flat" if self._stuck or power < 1e-16 else None
            self.deaf_s = self.deaf_s + len(samples) / RATE_HZ if self._cause else 0

    def inspect(self, recent: Samples) -> None:
        """Look through the last `INSPECT_S` seconds for faults that take more work to see."""
        found = {
            "hum": has_hum(recent),
            "clicks": has_clicks(recent),
            "dead_channel": self._latest is not None and _has_dead_channel(self._latest),
        }
        self._found = tuple(name for name, present in found.items() if present)

    @property
    def deafness(self) -> str | None:
        """A key of `DEAFNESS`."""
        return self._cause if self.deaf_s >= _DEAF_AFTER_S else None

    @property
    def clipping(self) -> float:
        return self._clipped.count(True) / max(len(self._clipped), 1)

    @property
    def noise_floor_db(self) -> float | None:
        """The level, in dB of full scale, that nine tenths of the last minute was above."""
        powers = sorted(self._powers.copy())
        return round(10 * math.log10(powers[len(powers) // 10] + 1e-20), 1) if powers else None

    @property
    def faults(self) -> tuple[str, ...]:
        return (*["clipping"] * (self.clipping > _CLIPPING_SHARE), *self._found)


def has_hum(samples: Samples) -> bool:
    """Whether narrow lines at the first harmonics of 50 or 60 Hz carry a third of the power."""
    step = 20
    slow = samples[: len(samples) // step * step].reshape(-1, step) @ np.full(step, 1 / step, np.float32)
    window = np.hanning(len(slow))
    power = np.abs(np.fft.rfft(slow * window)) ** 2 * 2 / (len(slow) * (window @ window))
    frequency_hz = np.fft.rfftfreq(len(slow), step / RATE_HZ)
    total = float(samples @ samples) / len(samples)
    for mains_hz in (50, 60):
        harmonic = np.round(frequency_hz / mains_hz)
        on_line = np.abs(frequency_hz - harmonic * mains_hz) < 0.5 + 0.1 * harmonic
        if power[on_line & (harmonic >= 1)].sum() > total / 3 > 0:
            return True
    return False


def is_only_hum(samples: Samples) -> bool:
    """Whether the sound is low, and repeats itself to 3% with a period of the mains, however distorted."""
    lags = [round(RATE_HZ / mains_hz) + off for mains_hz in (50, 60) for off in range(-5, 6)]
    if len(samples) < 4 * max(lags):
        return False
    total = float(samples @ samples)
    slow = samples[: len(samples) // 20 * 20].reshape(-1, 20).mean(axis=1)
    if 20 * float(slow @ slow) < 0.7 * total:
        return False
    changes = (samples[lag:] - samples[:-lag] for lag in lags)
    return any(change @ change < 2 * 0.03 * total for change in changes)


def has_clicks(samples: Samples) -> bool:
    """Whether spikes of a few milliseconds come like clockwork. Raindrops are not so regular."""
    step = RATE_HZ // 200
    slices = samples[: len(samples) // step * step].reshape(-1, step)
    energy = np.einsum("ij,ij->i", slices, slices)
    inner = energy[2:-2]
    spikes = (
        (inner > 8 * np.maximum(energy[:-4], energy[4:]))
        & (inner > energy.max() / 10)
        & (inner > energy[1:-3])
        & (inner >= energy[3:-1])
    ).nonzero()[0]
    return len(spikes) >= 4 and bool(np.ptp(np.diff(spikes)) <= 2)


@numba.njit(cache=True, fastmath=True)
def _mean_square(samples: Samples) -> float:
    """BLAS would do it, but costs more than the sum to wake."""
    total = 0.0
    for at in range(len(samples)):
        total += np.float64(samples[at]) ** 2
    return total / len(samples)


@numba.njit(cache=True)
def _levels_of(interleaved: Samples, channels: int) -> tuple[bool, bool]:
    """Whether a sample clips, and whether no channel takes more than three values, as a stuck converter's."""
    clipped = 0
    for at in range(len(interleaved)):
        clipped += abs(interleaved[at]) >= _CLIP_LEVEL
    for channel in range(channels):
        first = second = third = interleaved[channel]
        for at in range(channel, len(interleaved), channels):
            value = interleaved[at]
            if value != first and value != second and value != third:
                if third != first:
                    return clipped > 0, False
                second, third = value, second
    return clipped > 0, True


def _has_dead_channel(frames: Frames) -> bool:
    swings = [float(np.ptp(channel)) for channel in frames.T]
    return min(swings) < _DEAD_RATIO * max(swings)
