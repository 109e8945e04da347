"""What a training window of the sounds recipe holds: foregrounds over backgrounds, through a microphone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from edge.audio.samples import Floats
from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.kinds import THREATS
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
from edge.training import augment
from edge.training.mixer import Batch, Example, Filters, Frames, Mixer
from edge.training.sounds.conditions import MOST_LOSS_DB_PER_KHZ, SHOT_DOUBTS, Conditions
from edge.training.sounds.pool import SoundPool
from edge.training.sounds.sources import FAULT, HARD, Recorded
from edge.training.sounds.takes import BLAST_BANDS, BLAST_FRAMES, CENTRES_HZ, LOUDNESS, Take, render

# The levels need their memory filled before the window begins.
_FRAMES = MEMORY_FRAMES + WINDOW_FRAMES
_TIME = np.arange(_FRAMES)
_JUDGED = slice(MEMORY_FRAMES, _FRAMES - UNJUDGED_FRAMES)
_FAINT_CELLS, _AUDIBLE_CELLS = 8, 25
# Deflections: noise alone reaches the first, and at the second a thud is plain on a spectrogram.
_INAUDIBLE, _PLAIN = 4.5, 9.0
# What comes from afar is seldom loud.
_FAR_SLOPE, _FAR_LOSS_DB = 0.78, 2.2


@dataclass(frozen=True)
class _Layer:
    take: Take
    frames: Frames
    gain: Floats
    """Of the mel bands, then of the fine bins."""

    @property
    def typical(self) -> Floats:
        return self.take.typical * self.gain[: MEL.bands]


class SoundScenes:
    def __init__(
        self, pieces: Sequence[Recorded], labels: Sequence[str], conditions: Conditions, seed: int
    ) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self.pool = SoundPool(pieces, labels, conditions, rng)
        self.labels = tuple(labels)
        self._conditions = conditions
        self._ambient, self._threats = np.isin(labels, AMBIENT), np.isin(labels, THREATS)
        self._mel, self._fine = Mixer(CENTRES_HZ, _FRAMES, rng), Mixer(FINE_HZ, _FRAMES, rng)
        at_hz = np.concatenate((CENTRES_HZ, FINE_HZ))
        self._microphones = Filters(augment.microphone_db, at_hz, rng)
        self._distances = Filters(
            lambda hz, rng: augment.distance_db(hz, rng, rng.uniform(0, MOST_LOSS_DB_PER_KHZ)), at_hz, rng
        )
        white = Recorded(BACKGROUND, "", lambda rng: rng.standard_normal(250_000, np.float32))
        self._hiss = render(white, rng, 0)

    def batch(self, size: int) -> Batch:
        return Batch.of([self._scene() for _ in range(size)])

    def report(self, batch: Batch, logits: Floats) -> None:
        wrong = (0.5 + 0.5 * np.tanh(logits / 2)) * (1 - batch.present) * batch.known * self._threats
        self.pool.report(batch.sources, wrong.max(axis=1))

    def _scene(self) -> Example:
        rng, pool, conditions = self._rng, self.pool, self._conditions
        microphone = self._microphones.draw(0.7)
        count = 0 if rng.random() < conditions.empty_share else 1 + (rng.random() < conditions.overlap_share)
        indices = [pool.foregrounds.draw(rng) for _ in range(count)]
        indices[1:] = [index for index in indices[1:] if not pool.sources[index].field]
        sources = [pool.sources[index] for index in indices]
        background = pool.backgrounds.draw(rng)
        floors = self._backgrounds(background, microphone)
        foregrounds, anchor, snr_db = [], None, rng.uniform(*conditions.snr_db)
        for source, take in zip(sources, map(pool.take, indices), strict=True):
            if source.field:
                foreground, floors, at = self._field_clip(take, source.label == HARD, microphone, floors)
                snr_db = rng.uniform(-6, 10)
            else:
                as_it_is = take.far or source.label == FAULT
                distance = self._distances.draw(0 if as_it_is else conditions.distant_share)
                frames, at = self._place(take)
                level_db = _FAR_SLOPE * snr_db - _FAR_LOSS_DB if take.far else snr_db
                foreground = _layer(take, frames, microphone * distance, level_db)
                snr_db += rng.uniform(-10, 10)
            foregrounds.append(foreground)
            anchor = anchor or at
        if foregrounds and rng.random() < 0.125:
            floors = []  # as in a clip from a sound library, or a field clip as it is

        field = any(each.field for each in sources)
        mel, fine = self._mix([*floors, *foregrounds], anchor, field)
        present, known = np.zeros(len(self.labels), np.float32), np.ones(len(self.labels), np.float32)
        if field:
            known[~self._threats] = 0
        elif floors and not pool.sources[background].synthetic:
            known[self._ambient] = 0
        for source, foreground in zip(sources, foregrounds, strict=True):
            if source.label in SHOT_DOUBTS and "gunshot" in self.labels:
                known[self.labels.index("gunshot")] = SHOT_DOUBTS[source.label]
            if source.label in self.labels:
                column = self.labels.index(source.label)
                cells = _field_cells(foreground, anchor or 0) if source.field else _cells(foreground, mel)
                present[column] = max(present[column], cells >= _AUDIBLE_CELLS)
                known[column] = cells < _FAINT_CELLS
        levels = Levels().push(mel)[MEMORY_FRAMES:]
        if rng.random() < 0.3:
            band = rng.integers(MEL.bands)
            levels[:, band : band + rng.integers(2, 8)] = 0
        main = indices[0] if indices else background
        return Example((levels, contrast(fine)), present, np.maximum(known, present), main)

    def _backgrounds(self, first: int, microphone: Floats) -> list[_Layer]:
        rng, pool, layers = self._rng, self.pool, []
        for second in range(1 + (rng.random() < 0.25)):
            take = pool.take(pool.backgrounds.draw(rng) if second else first)
            frames = self._repeat(take)
            if second and rng.random() < 0.2:
                frames[: rng.integers(_FRAMES)] = -1
            curve = microphone * self._microphones.draw(0.4)
            layers.append(_layer(take, frames, curve, -second * rng.uniform(0, 10)))
        if rng.random() < 0.15:
            flat = self._microphones.draw(0)
            layers.append(_layer(self._hiss, self._repeat(self._hiss), flat, rng.uniform(-40, -5)))
        return layers

    def _field_clip(
        self, take: Take, negative: bool, microphone: Floats, floors: list[_Layer]
    ) -> tuple[_Layer, list[_Layer], int]:
        """A clip with its own noise floor, and the other backgrounds as loud as leaves its sound audible.

        Shots and their look-alikes are treated alike, so that no trace of the treatment tells them apart.
        """
        rng = self._rng
        assert take.loop
        anchor = int(rng.integers(MEMORY_FRAMES + 6, _JUDGED.stop + 8 * negative))
        frames = self._from_onset(take, anchor)
        # Beyond the clip's ends its lull goes on, forwards and backwards.
        first, last = take.loop
        lull = first + np.abs(_TIME % (2 * (last - first)) - (last - first - 0.5)).astype(np.intp)
        curve = microphone * self._distances.draw(0.2)
        foreground = _layer(take, np.where(frames < 2, lull, frames), curve, 0)
        others = sum(each.typical for each in floors)
        least = min(_PLAIN, 0.7 * _deflection(foreground, anchor))
        gain = 10 ** ((rng.uniform(-20, 8) if rng.random() < 0.7 else rng.uniform(8, 40)) / 10)
        while gain > 0.01 and _deflection(foreground, anchor, gain * others) < least:
            gain /= 2.5
        floors = [replace(each, gain=each.gain * np.float32(gain)) for each in floors]
        return foreground, floors, anchor

    def _mix(self, layers: Sequence[_Layer], anchor: int | None, field: bool) -> tuple[Power, Power]:
        """Now and then the audio starts shortly before the sound, as a triggered file does, or ends soon."""
        rng = self._rng
        starts = rng.random() < (0.35 if anchor is None else 0.45 if field else 0.2)
        at = anchor or int(rng.integers(MEMORY_FRAMES + 24, _FRAMES + 12))
        start = int(np.clip(at - 3 - rng.gamma(2, 14), 0, _JUDGED.stop)) if starts else 0
        end = max(at + 12 + int(rng.exponential(40)), MEMORY_FRAMES + 24) if rng.random() < 0.15 else _FRAMES
        mel = np.zeros((_FRAMES, MEL.bands), np.float32)
        fine = np.zeros((WINDOW_FRAMES // FINE_EVERY, FINE_BINS), np.float32)
        for each in layers:
            each.frames[:start] = each.frames[end:] = -1
            self._mel.add(mel, each.take.mel, each.frames, each.gain[: MEL.bands])
            coarse = each.frames[MEMORY_FRAMES + FINE_EVERY // 2 :: FINE_EVERY] // FINE_EVERY
            self._fine.add(fine, each.take.fine, coarse, each.gain[MEL.bands :])
        if start and rng.random() < 0.4:
            _fade_in(mel[start : anchor or end], rng, longest=60)
        if rng.random() < (0.4 if end < _FRAMES else 0.04):
            # A fade-out resembles a shot's tail. It spares the sound's onset.
            _fade_in(mel[(anchor or start) + 12 : end][::-1], rng, longest=120)
        return mel, fine

    def _place(self, take: Take) -> tuple[Frames, int]:
        """Also returns the frame of the mix at which the sound happens."""
        anchor = int(self._rng.integers(MEMORY_FRAMES + 6, _FRAMES - 4))
        if take.loop and self._rng.random() < 0.6:
            return self._repeat(take), min(anchor, _JUDGED.stop - 24)
        return self._from_onset(take, anchor), anchor

    def _from_onset(self, take: Take, anchor: int) -> Frames:
        rng = self._rng
        onset = take.onsets.searchsorted(rng.random() * take.onsets[-1])
        pace = rng.uniform(0.8, 1.25) if rng.random() < 0.4 else 1
        frames: Frames = onset + np.rint((_TIME - anchor) * pace).astype(np.intp)
        frames[(frames < 0) | (frames >= len(take.mel))] = -1
        return frames

    def _repeat(self, take: Take) -> Frames:
        first, last = take.loop or (0, len(take.mel))
        spare = last - first - _FRAMES
        return first + (_TIME + self._rng.integers(spare if spare > 0 else last - first)) % (last - first)


def _layer(take: Take, frames: Frames, curve: Floats, level_db: float) -> _Layer:
    power = float(take.typical @ (curve[: MEL.bands] * LOUDNESS)) + 1e-9
    gain = np.maximum(curve * np.float32(10 ** (level_db / 10) / power), np.float32(1e-12))
    return _Layer(take, frames, gain)


def _fade_in(mel: Power, rng: Generator, longest: int) -> None:
    """Recorders and editors rarely start or stop at full level. `longest` counts frames."""
    faded = mel[: int(augment.log_uniform(rng, 1, longest))]
    remaining = 1 - (np.arange(len(faded)) / max(len(faded), 1)) ** augment.log_uniform(rng, 0.25, 4)
    faded *= 10 ** (-rng.uniform(1, 7) * remaining[:, None])


def _cells(foreground: _Layer, mel: Power) -> int:
    """How many cells of the judged spectrogram the sound commands."""
    judged = foreground.frames[_JUDGED]
    sounding = judged >= 0
    if not sounding.any():
        return 0
    own = foreground.take.mel[judged[sounding]] * foreground.gain[: MEL.bands]
    cells = int(np.count_nonzero(own > 0.7 * mel[_JUDGED][sounding]))
    return cells if foreground.take.loudness[judged[sounding]].max() >= 0.15 else min(cells, _FAINT_CELLS)


def _field_cells(foreground: _Layer, anchor: int) -> int:
    """A clip's label is trusted, except for a shot of which the recorder caught no trace."""
    return _FAINT_CELLS if _deflection(foreground, anchor) < _INAUDIBLE else _AUDIBLE_CELLS


def _deflection(foreground: _Layer, anchor: int, others: Floats | float = 0) -> float:
    """How far a field sound's first moments stand above its own floor and the `others`, over all bands."""
    frames = foreground.frames[anchor : anchor + BLAST_FRAMES]
    blast = foreground.take.mel[frames].mean(axis=0) * foreground.gain[: MEL.bands]
    ratios = np.maximum(blast - foreground.typical, 0) / (foreground.typical + others + 1e-12)
    return float(np.linalg.norm(ratios[BLAST_BANDS].astype(float)))
