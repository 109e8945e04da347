"""Takes: a sound's spectra, after the augmentation that needs its waveform."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.kinds import THREATS
from edge.detectors.sounds.features import FINE_EVERY, FINE_FRAME, MEL, STEP_FRAMES, Spectra
from edge.dsp.spectrogram import Power
from edge.training import augment
from edge.training.sounds.decoys import AS_HEARD
from edge.training.sounds.sources import DECOY, FAULT, Recorded

CENTRES_HZ = MEL.edges_hz[1:-1]
_WIDTHS = np.gradient(CENTRES_HZ) / np.gradient(CENTRES_HZ)[0]
LOUDNESS = (_WIDTHS * np.where((CENTRES_HZ > 100) & (CENTRES_HZ < 4000), 1, 0.15)).astype(np.float32)
"""Levels are compared mostly where threats are heard."""
BLAST_FRAMES = 10
BLAST_BANDS = slice(1, int(np.searchsorted(CENTRES_HZ, 2000)))
"""When and where a far shot has most of its energy."""

_LONGEST = 5 * RATE_HZ
_DRY_SHOT_SHARE = 0.2
_VOLLEY_SHARE = 0.12
_LULL_FRAMES = 36
# Other sounds are heard only from nearby, where their echo is weak. A knock with a shot's tail is a shot.
_LOUD = (*THREATS, "thunderstorm", "vehicle_engine", "helicopter", "siren", DECOY)


@dataclass(frozen=True)
class Take:
    """One augmented rendering of a sound, with its loudest frame at a power of 1."""

    mel: Power
    fine: Power
    loudness: Floats
    """Of each frame."""
    typical: Floats
    """Each band's power: over a foreground's loudest half second, a background, or a field sound's lull."""
    onsets: Floats
    """Cumulative odds that a frame is where something happens."""
    loop: tuple[int, int] | None
    """The frames that can be repeated: a sustained sound, or a field sound's lull."""
    far: bool = False


def render(source: Recorded, rng: Generator, reverberant_share: float, far_share: float = 0) -> Take:
    """Filters and mixing come later, on the spectra, where they are cheap."""
    samples = source.make(rng)
    is_foreground = source.label not in (BACKGROUND, FAULT)
    is_close = is_foreground and not source.field
    if is_close and len(samples) > _LONGEST:
        energy = np.cumsum(np.square(samples[::16]), dtype=np.float64)
        centre = 16 * int(np.searchsorted(energy, rng.random() * energy[-1]))
        start = min(max(centre - _LONGEST // 2, 0), len(samples) - _LONGEST)
        samples = samples[start : start + _LONGEST]
    far = is_close and rng.random() < far_share
    if is_close and source.label == "gunshot" and rng.random() < (0.7 if far else _DRY_SHOT_SHARE):
        # Most recorded shots ring on, but one from a small gun or in the open does not.
        samples = dampen(samples, augment.log_uniform(rng, 0.02, 0.15))
        reverberant_share /= 2
    if is_close and source.label == "gunshot" and rng.random() < _VOLLEY_SHARE:
        samples = volley(samples, rng)
    if not source.synthetic and rng.random() < 0.85:
        octaves = rng.triangular(-0.35, 0, 0.35) if is_foreground else rng.triangular(-0.8, 0, 0.5)
        samples = augment.change_speed(np.pad(samples, (0, 64)), 2**octaves)
    if source.label == "chainsaw" and not source.synthetic and rng.random() < 0.5:
        samples = augment.waver(np.pad(samples, (0, 64)), rng)
    reverberant_share *= 1 if is_close else 0.3
    if far:
        samples = augment.through_forest(samples, rng)
    elif is_foreground and source.make not in AS_HEARD and rng.random() < reverberant_share:
        longest_s, least_db = (3, -15) if source.field or source.label in _LOUD else (1.2, -3)
        decay_s = augment.log_uniform(rng, 0.3, longest_s)
        wet = augment.reverberate(samples, rng, decay_s, direct_db=rng.uniform(least_db, 12))
        samples = wet if is_close else wet[: len(samples)]
    if rng.random() < 0.1:
        samples = augment.overdrive(samples, rng.uniform(3, 24 if is_close else 12))

    tail = FINE_FRAME + -(len(samples) + FINE_FRAME) % (FINE_EVERY * MEL.hop)
    mel, fine = Spectra().push(np.pad(samples, (0, tail)))
    scale = 1 / max(float((mel @ LOUDNESS).max()), 1e-20)
    for power in (mel, fine):
        power *= scale
        power[power < 1e-13] = 0  # mixing would make denormal numbers of these, which are slow
    loudness, whole = mel @ LOUDNESS, max(len(samples) // MEL.hop, 3)
    if source.label == BACKGROUND:
        return Take(mel, fine, loudness, mel.mean(axis=0), loudness[:0], (2, whole))
    if source.field:
        onsets, lull = _find_foreground(mel[:whole])
        return Take(mel[:whole], fine, loudness, mel[slice(*lull)].mean(axis=0), np.cumsum(onsets), lull)
    spans = np.convolve(loudness, np.ones(STEP_FRAMES))
    end = int(spans.argmax()) + 1
    typical = mel[max(end - STEP_FRAMES, 0) : end].sum(axis=0) / STEP_FRAMES
    rises = np.maximum(loudness - np.pad(loudness, (3, 0))[:-3], 0)
    loud = np.flatnonzero(loudness >= 0.05 * spans.max() / STEP_FRAMES)
    sustained = len(loud) > 4 * STEP_FRAMES and len(loud) > 0.85 * (loud[-1] - loud[0])
    loop = (int(loud[0]) + 2, int(loud[-1]) - 2) if sustained else None
    return Take(mel, fine, loudness, typical, np.cumsum(rises**1.3), loop, far)


def dampen(samples: Samples, decay_s: float) -> Samples:
    """Keep the first loud bang, and make what follows it die away with this time constant."""
    onset = _first_bang(samples)
    kept = samples[: onset + int(10 * decay_s * RATE_HZ)]
    since_s = np.maximum(np.arange(len(kept)) - onset, 0) / RATE_HZ
    return np.asarray(kept * np.exp(-since_s / decay_s), np.float32)


def volley(samples: Samples, rng: Generator) -> Samples:
    """The first loud bang, several times, as from an automatic or a quick trigger."""
    onset = max(_first_bang(samples) - RATE_HZ // 100, 0)
    shot, gap_s = samples[onset:][: 2 * RATE_HZ], augment.log_uniform(rng, 0.08, 0.5)
    gaps_s = gap_s * rng.normal(1, 0.02 if gap_s < 0.15 else 0.12, rng.integers(3, 9))
    sound = np.zeros(int(gaps_s.sum() * RATE_HZ) + len(shot) + 1, np.float32)
    for at in (np.cumsum(gaps_s) * RATE_HZ).astype(int):
        sound[at : at + len(shot)] += shot * rng.uniform(0.7, 1)
    return sound


def _first_bang(samples: Samples) -> int:
    return int(np.argmax(np.abs(samples) >= 0.6 * np.abs(samples).max()))


def before_foreground(samples: Samples) -> Samples:
    """What a field clip holds before its first clear onset: the noise floor, without the label's sound."""
    onsets, _ = _find_foreground(Spectra().push(np.pad(samples, (0, FINE_FRAME)))[0])
    return samples[: max(int(np.argmax(onsets >= 0.01 * onsets.max())) - 8, 0) * MEL.hop]


def _find_foreground(mel: Power) -> tuple[Floats, tuple[int, int]]:
    """The odds of an onset at each frame, and the first and last frames of the quietest stretch."""
    bass = mel[:, BLAST_BANDS] + 1e-12
    bass[:2] = bass[2]  # the first frames are partly the silence before the clip
    excess = np.log1p(bass / np.quantile(bass, 0.35, axis=0)).mean(axis=1)
    sums = np.concatenate(([0], np.cumsum(np.pad(excess, BLAST_FRAMES, "median"))))
    means = (sums[BLAST_FRAMES:] - sums[:-BLAST_FRAMES]) / BLAST_FRAMES
    rises = np.maximum(means[BLAST_FRAMES:][: len(mel)] - means[: len(mel)], 0)
    length = min(_LULL_FRAMES, len(mel) - 2)
    first = 2 + int(np.convolve(excess[2:], np.ones(length), "valid").argmin())
    return np.asarray((rises / (rises.max() + 1e-9)) ** 8 + 1e-9, np.float32), (first, first + length)
