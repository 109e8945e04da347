"""The sounds that training mixes, each with a spectrogram that is augmented afresh now and then."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge.audio import synthetic
from edge.audio.samples import RATE_HZ, Samples
from edge.datasets.clips import Clip
from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.sounds.features import FINE_EVERY, FINE_FRAME, MEL, STEP_FRAMES, Spectra
from edge.detectors.sounds.labels import AMBIENT
from edge.dsp.spectrogram import Power
from edge.system.errors import InputError
from edge.system.progress import track
from edge.training import augment
from edge.training.sounds import decoys

MAX_HOURS = 30
FAULT = "(fault)"
DECOY = "(decoy)"
TRANSIENT = "(transient)"
BORROWED = "(borrowed)"

_PIECE = 10 * RATE_HZ
_EVENT = 5 * RATE_HZ
_DRY_SHOT_SHARE = 0.35
# Levels are compared mostly where threats are heard, between 100 and 4000 Hz.
_CENTRES_HZ = MEL.edges_hz[1:-1]
_WIDTHS = np.gradient(_CENTRES_HZ) / np.gradient(_CENTRES_HZ)[0]
LOUDNESS = (_WIDTHS * np.where((_CENTRES_HZ > 100) & (_CENTRES_HZ < 4000), 1, 0.15)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Source:
    label: str
    group: str
    make: Callable[[Generator], Samples]
    synthetic: bool = False


@dataclass(frozen=True)
class Take:
    """One augmented rendering of a source, with its loudest frame at a power of 1."""

    mel: Power
    fine: Power
    loudness: NDArray[np.float32]
    """Of each frame."""
    typical: NDArray[np.float32]
    """Each band's power: over an event's loudest half second, or the whole of a background."""
    onsets: NDArray[np.float32]
    """Cumulative odds that a frame is where something happens."""
    loop: tuple[int, int] | None
    """For a sustained sound, the frames that can be repeated."""


def recorded(clips: Sequence[Clip]) -> list[Source]:
    """The clips in pieces of about ten seconds. An event's near-silent pieces are left out."""
    sources, hours = [], 0.0
    for clip in track(clips, "Reading audio"):
        samples = clip.load()
        hours += len(samples) / RATE_HZ / 3600
        if hours > MAX_HOURS:
            raise InputError(f"training holds its audio in memory, {MAX_HOURS} hours at most; give it less")
        peak = np.abs(samples).max()
        for piece in np.array_split(samples, max(1, round(len(samples) / _PIECE))):
            piece_peak = np.abs(piece).max()
            if piece_peak > (0 if clip.label == BACKGROUND else 0.1 * peak):
                stored = np.rint(piece / piece_peak * 32767).astype(np.int16)
                sources.append(Source(clip.label, clip.group, partial(_replay, stored)))
    return sources


def training_sources(clips: Sequence[Clip], labels: Sequence[str], borrow_backgrounds: bool) -> list[Source]:
    sources = recorded(clips)
    if silent := {clip.label for clip in clips} - {source.label for source in sources}:
        raise InputError(
            f"every training clip of {', '.join(sorted(silent))} is digital silence; replace them"
        )
    if borrow_backgrounds:
        # As one group, birds, rain and the like weigh about as much as one recorder.
        sources += [Source(BACKGROUND, BORROWED, each.make) for each in sources if each.label in AMBIENT]
    return [*sources, *_synthesised(labels)]


def _synthesised(labels: Sequence[str]) -> Iterator[Source]:
    """Noise, faults and decoys, and modelled threats for those among the labels."""
    makers: list[tuple[str, Callable[[Generator], Samples]]] = [
        (BACKGROUND, decoys.noise),
        *((FAULT, make) for make in decoys.FAULTS),
        *((DECOY, make) for make in decoys.LOOK_ALIKES),
    ]
    if "chainsaw" in labels:
        makers.append(("chainsaw", partial(synthetic.chainsaw, 5)))
    if "gunshot" in labels:
        makers.append(("gunshot", synthetic.gunshot))
        makers += [(TRANSIENT, make) for make in decoys.TRANSIENTS]
    for label, make in makers:
        yield from (Source(label, f"synthetic {index}", make, synthetic=True) for index in range(24))


def render(source: Source, rng: Generator, reverberant_share: float) -> Take:
    """Apply what needs the waveform. Filters and mixing come later, on the spectra, where they are cheap."""
    samples = source.make(rng)
    is_event = source.label not in (BACKGROUND, FAULT)
    if is_event and len(samples) > _EVENT:
        energy = np.cumsum(np.square(samples[::16]), dtype=np.float64)
        centre = 16 * int(np.searchsorted(energy, rng.random() * energy[-1]))
        start = min(max(centre - _EVENT // 2, 0), len(samples) - _EVENT)
        samples = samples[start : start + _EVENT]
    if source.label == "gunshot" and rng.random() < _DRY_SHOT_SHARE:
        # Most recorded shots ring on, but one from a small gun or in the open does not.
        samples = dampen(samples, augment.log_uniform(rng, 0.02, 0.15))
        reverberant_share /= 2
    if not source.synthetic and rng.random() < 0.85:
        octaves = rng.triangular(-0.35, 0, 0.35) if is_event else rng.triangular(-0.8, 0, 0.5)
        samples = augment.change_speed(np.pad(samples, (0, 64)), 2**octaves)
    if is_event and rng.random() < reverberant_share:
        decay_s = augment.log_uniform(rng, 0.3, 3)
        samples = augment.reverberate(samples, rng, decay_s, direct_db=rng.uniform(-15, 12))
    if rng.random() < 0.1:
        samples = augment.overdrive(samples, rng.uniform(3, 24))
    return _take(samples, whole=source.label == BACKGROUND)


def dampen(samples: Samples, decay_s: float) -> Samples:
    """Keep the first loud bang, and make what follows it die away with this time constant."""
    onset = int(np.argmax(np.abs(samples) >= 0.6 * np.abs(samples).max()))
    kept = samples[: onset + int(10 * decay_s * RATE_HZ)]
    since_s = np.maximum(np.arange(len(kept)) - onset, 0) / RATE_HZ
    return np.asarray(kept * np.exp(-since_s / decay_s), np.float32)


def _replay(stored: NDArray[np.int16], _: Generator) -> Samples:
    return stored.astype(np.float32)


def _take(samples: Samples, whole: bool) -> Take:
    tail = FINE_FRAME + -(len(samples) + FINE_FRAME) % (FINE_EVERY * MEL.hop)
    mel, fine = Spectra().push(np.pad(samples, (0, tail)))
    scale = 1 / max(float((mel @ LOUDNESS).max()), 1e-20)
    for power in (mel, fine):
        power *= scale
        power[power < 1e-13] = 0  # mixing would make denormal numbers of these, which are slow
    loudness = mel @ LOUDNESS
    spans = np.convolve(loudness, np.ones(STEP_FRAMES))
    end = int(spans.argmax()) + 1
    typical = mel.mean(axis=0) if whole else mel[max(end - STEP_FRAMES, 0) : end].sum(axis=0) / STEP_FRAMES
    rises = np.maximum(loudness - np.pad(loudness, (3, 0))[:-3], 0)
    loud = np.flatnonzero(loudness >= 0.05 * spans.max() / STEP_FRAMES)
    loop = None
    if whole:
        loop = (2, max(len(samples) // MEL.hop, 3))
    elif len(loud) > 4 * STEP_FRAMES and len(loud) > 0.85 * (loud[-1] - loud[0]):
        loop = (int(loud[0]) + 2, int(loud[-1]) - 2)
    return Take(mel, fine, loudness, typical, np.cumsum(rises**1.3), loop)
