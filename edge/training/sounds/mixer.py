"""Training windows: events over backgrounds, mixed as power spectra."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.sounds.features import (
    FINE_BINS,
    FINE_EVERY,
    FINE_HZ,
    MEL,
    MEMORY_FRAMES,
    UNJUDGED_FRAMES,
    WINDOW_FRAMES,
    Levels,
    contrast,
)
from edge.detectors.sounds.labels import AMBIENT
from edge.dsp.spectrogram import Power
from edge.models.runner import Floats
from edge.training import augment
from edge.training.sounds.conditions import MOST_LOSS_DB_PER_KHZ, Conditions
from edge.training.sounds.sampler import Sampler
from edge.training.sounds.sources import FAULT, LOUDNESS, Source, Take, render

Frames = NDArray[np.intp]
"""For each frame of a mix, the frame of a take that sounds there, or -1."""

# The levels need their memory filled before the window begins.
_FRAMES = MEMORY_FRAMES + WINDOW_FRAMES
_TIME = np.arange(_FRAMES)
_JUDGED = slice(MEMORY_FRAMES, _FRAMES - UNJUDGED_FRAMES)
_AUDIBLE_CELLS = 25
_USES_OF_A_TAKE = 14
_CURVES = 2048
_CURVE_HZ = np.concatenate((MEL.edges_hz[1:-1], FINE_HZ))
# Two sounds interfere fully within one bin, and less in a band that averages many.
_COHERENCE = np.concatenate(
    (np.minimum(1, (35 / np.gradient(MEL.edges_hz[1:-1])) ** 0.5), np.ones(FINE_BINS))
)


@dataclass(frozen=True)
class Batch:
    levels: Floats
    contrast: Floats
    present: Floats
    """Shape (windows, labels): 1 where the label can be heard."""
    known: Floats
    """The same shape: 0 where a background may hold the label, unmarked."""
    sources: NDArray[np.intp]
    """The main source of each window."""


class Mixer:
    def __init__(
        self, sources: Sequence[Source], labels: Sequence[str], conditions: Conditions, seed: int
    ) -> None:
        self.labels = tuple(labels)
        self.sampler = Sampler(sources, conditions.threat_share, conditions.decoy_share)
        self._sources = sources
        self._conditions = conditions
        self._rng = rng = np.random.default_rng(seed)
        self._takes: dict[int, Take] = {}
        self._column = {label: index for index, label in enumerate(labels)}
        self._ambient = np.isin(labels, AMBIENT)
        self._microphones = _gains([augment.microphone_db(_CURVE_HZ, rng) for _ in range(_CURVES)])
        self._distances = _gains(
            [
                augment.distance_db(_CURVE_HZ, rng, loss)
                for loss in rng.uniform(0, MOST_LOSS_DB_PER_KHZ, _CURVES)
            ]
        )
        phases = rng.uniform(0, np.pi, (_CURVES + _FRAMES, len(_CURVE_HZ)))
        self._beats = (2 * np.cos(phases) * _COHERENCE).astype(np.float32)
        self._hiss = render(Source(BACKGROUND, "", lambda r: r.standard_normal(250_000, np.float32)), rng, 0)

    def batch(self, size: int) -> Batch:
        batch = Batch(
            np.empty((size, WINDOW_FRAMES, MEL.bands, 2), np.float32),
            np.empty((size, WINDOW_FRAMES // FINE_EVERY, 1, FINE_BINS), np.float32),
            np.zeros((size, len(self.labels)), np.float32),
            np.ones((size, len(self.labels)), np.float32),
            np.empty(size, np.intp),
        )
        for row in range(size):
            self._fill(batch, row)
        return batch

    def _fill(self, batch: Batch, row: int) -> None:
        rng, conditions = self._rng, self._conditions
        mel = np.zeros((_FRAMES, MEL.bands), np.float32)
        fine = np.zeros((WINDOW_FRAMES // FINE_EVERY, FINE_BINS), np.float32)
        microphone = self._curve(self._microphones, 0.7)
        count = 0 if rng.random() < conditions.empty_share else 1 + (rng.random() < conditions.overlap_share)
        events = [self.sampler.event(rng) for _ in range(count)]
        placed = [self._place(self._take(index)) for index in events]
        start, end = self._stream(placed[0][2] if placed else None)

        def add(take: Take, frames: Frames, curve: Floats, level_db: float) -> Floats:
            frames[:start] = frames[end:] = -1
            power = float(take.typical @ (curve[: MEL.bands] * LOUDNESS)) + 1e-9
            gain: Floats = np.maximum(curve * np.float32(10 ** (level_db / 10) / power), np.float32(1e-12))
            beats = self._beats[rng.integers(_CURVES) :]
            _add(mel, fine, take.mel, take.fine, frames, gain, beats)
            return gain

        # One event in eight is alone, as in a clip from a sound library.
        alone = bool(events) and rng.random() < 0.125
        background = self.sampler.background(rng)
        for layer in range(0 if alone else 1 + (rng.random() < 0.25)):
            index = self.sampler.background(rng) if layer else background
            take = self._take(index)
            frames = self._repeat(take, start) if start else self._repeat(take)
            if layer and rng.random() < 0.2:
                frames[: rng.integers(_FRAMES)] = -1
            add(take, frames, microphone * self._curve(self._microphones, 0.4), -layer * rng.uniform(0, 10))
            if not self._sources[index].synthetic:
                batch.known[row, self._ambient] = 0
        if rng.random() < 0.15:
            add(self._hiss, self._repeat(self._hiss), np.ones_like(microphone), rng.uniform(-40, -5))

        snr_db = rng.uniform(*conditions.snr_db)
        gains = []
        for index, (take, frames, _) in zip(events, placed, strict=True):
            distant = 0 if self._sources[index].label == FAULT else conditions.distant_share
            gains.append(add(take, frames, microphone * self._curve(self._distances, distant), snr_db))
            snr_db += rng.uniform(-10, 10)
        for index, (take, frames, anchor), gain in zip(events, placed, gains, strict=True):
            column = self._column.get(self._sources[index].label)
            if column is not None and _is_heard(take, frames, anchor, gain, mel):
                batch.present[row, column] = batch.known[row, column] = 1

        if start and rng.random() < 0.4:
            _fade_in(mel[start : placed[0][2] if placed else end], rng, longest=60)
        if rng.random() < (0.5 if end < _FRAMES else 0.04):
            # A fade-out resembles a shot's tail. It spares the event's onset.
            _fade_in(mel[(placed[0][2] if placed else start) + 12 : end][::-1], rng, longest=120)
        batch.sources[row] = events[0] if events else background
        batch.levels[row] = Levels().push(mel)[MEMORY_FRAMES:]
        batch.contrast[row] = contrast(fine)
        if rng.random() < 0.4:
            band = rng.integers(MEL.bands)
            batch.levels[row, :, band : band + rng.integers(2, 10)] = 0

    def _take(self, index: int) -> Take:
        uses = _USES_OF_A_TAKE * (3 if self._sources[index].label == BACKGROUND else 1)
        if index not in self._takes or self._rng.random() < 1 / uses:
            self._takes[index] = render(self._sources[index], self._rng, self._conditions.reverberant_share)
        return self._takes[index]

    def _curve(self, curves: Floats, share: float) -> Floats:
        """The last curve is flat."""
        return np.asarray(curves[self._rng.integers(_CURVES) if self._rng.random() < share else -1])

    def _place(self, take: Take) -> tuple[Take, Frames, int]:
        """Also returns the frame of the mix at which the event happens."""
        rng = self._rng
        anchor = int(rng.integers(MEMORY_FRAMES + 6, _FRAMES - 4))
        if take.loop and rng.random() < 0.6:
            return take, self._repeat(take), min(anchor, _JUDGED.stop - 24)
        onset = take.onsets.searchsorted(rng.random() * take.onsets[-1])
        pace = rng.uniform(0.8, 1.25) if rng.random() < 0.4 else 1
        frames = onset + np.rint((_TIME - anchor) * pace).astype(np.intp)
        frames[(frames < 0) | (frames >= len(take.mel))] = -1
        return take, frames, anchor

    def _repeat(self, take: Take, begins: int | None = None) -> Frames:
        """Loop from anywhere, or play the take's own abrupt start at frame `begins`."""
        first, last = take.loop or (0, len(take.mel))
        if begins is None:
            spare = last - first - _FRAMES
            return first + (_TIME + self._rng.integers(spare if spare > 0 else last - first)) % (last - first)
        since = _TIME - begins
        return np.where(since < first, since, first + (since - first) % (last - first))

    def _stream(self, anchor: int | None) -> tuple[int, int]:
        """Now and then the audio starts shortly before the event, or ends soon after it."""
        rng = self._rng
        starts = rng.random() < (0.35 if anchor is None else 0.2)
        anchor = anchor or int(rng.integers(MEMORY_FRAMES + 24, _FRAMES + 12))
        start = int(np.clip(anchor - 3 - rng.exponential(30), 0, _JUDGED.stop)) if starts else 0
        end = anchor + 18 + int(rng.exponential(40)) if rng.random() < 0.12 else _FRAMES
        return start, max(end, MEMORY_FRAMES + 24)


def _fade_in(mel: Power, rng: np.random.Generator, longest: int) -> None:
    """Recorders and editors rarely start or stop at full level. `longest` counts frames."""
    faded = mel[: int(augment.log_uniform(rng, 1, longest))]
    remaining = 1 - (np.arange(len(faded)) / max(len(faded), 1)) ** augment.log_uniform(rng, 0.25, 4)
    faded *= 10 ** (-rng.uniform(1, 7) * remaining[:, None])


def _gains(curves_db: list[augment.Decibels]) -> Floats:
    flat = np.zeros(len(_CURVE_HZ))
    return np.asarray(10 ** (np.maximum([*curves_db, flat], -90) / 10), np.float32)


def _is_heard(take: Take, frames: Frames, anchor: int, gain: Floats, mel: Power) -> bool:
    judged = frames[_JUDGED]
    sounding = judged >= 0
    if not sounding.any():
        return False
    if anchor >= _JUDGED.stop and take.loudness[judged[sounding]].max() < 0.25:
        return False
    own = take.mel[judged[sounding]] * gain[: MEL.bands]
    return bool(np.count_nonzero(own > 0.7 * mel[_JUDGED][sounding]) >= _AUDIBLE_CELLS)


@numba.njit(cache=True, fastmath=True)
def _add(
    mel: Power, fine: Power, its_mel: Power, its_fine: Power, frames: Frames, gain: Floats, beats: Floats
) -> None:
    bands = mel.shape[1]
    for k in range(len(frames)):
        if frames[k] >= 0:
            _add_frame(mel[k], its_mel[frames[k]], gain[:bands], beats[k, :bands])
    for k in range(len(fine)):
        frame = frames[MEMORY_FRAMES + k * FINE_EVERY + FINE_EVERY // 2]
        if frame >= 0:
            _add_frame(fine[k], its_fine[frame // FINE_EVERY], gain[bands:], beats[k, bands:])


@numba.njit(cache=True, fastmath=True, inline="always")
def _add_frame(total: Floats, power: Floats, gain: Floats, beats: Floats) -> None:
    """|a + b|² = |a|² + |b|² + 2|a||b| cos φ. Without the last term a mix is smoother than real sound."""
    for i in range(len(total)):
        added = power[i] * gain[i]
        total[i] = abs(total[i] + added + np.sqrt(total[i]) * np.sqrt(added) * beats[i])
