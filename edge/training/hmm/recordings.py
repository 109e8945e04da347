"""One pass over the audio, which keeps only what training needs of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.datasets.clips import Clip
from edge.detectors.species.features import WINDOW, mel_power
from edge.detectors.species.hmm.features import Notes, describe
from edge.detectors.species.hmm.utterances import group_tracks
from edge.dsp.tracks.track import Track
from edge.dsp.tracks.tracker import tracks_of
from edge.system.workers import on_all_cores


@dataclass(frozen=True, eq=False)
class TrackedClip:
    label: str
    group: str
    tracks: Sequence[Track]
    seconds: float = 0
    power: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    """The mel spectra, where a CNN needs them."""

    @cached_property
    def utterances(self) -> list[Notes]:
        """The notes of each utterance, grouped as in the streaming stage."""
        return [describe(group)[1] for group in group_tracks(self.tracks)]


def extract(clips: Sequence[Clip], jobs: int | None = None, spectra: bool = False) -> list[TrackedClip]:
    return on_all_cores(partial(_tracked, spectra), clips, "Reading audio", jobs)


def with_surroundings(clip: Clip) -> Samples:
    """A selection drawn tightly round a call is widened to a window, which is how a node hears it."""
    end_s = clip.end_s and clip.end_s + _margin_s(clip)
    return replace(clip, start_s=max(clip.start_s - _margin_s(clip), 0), end_s=end_s).load()


def _margin_s(clip: Clip) -> float:
    return max(WINDOW / RATE_HZ - (clip.end_s - clip.start_s), 0) / 2 if clip.end_s else 0


def _tracked(spectra: bool, clip: Clip) -> TrackedClip:
    samples = with_surroundings(clip)
    seconds = min(len(samples) / RATE_HZ, (clip.end_s or math.inf) - clip.start_s)
    # The tracker needs the surroundings for its noise floor, but their tracks are not the label's.
    first_s = min(_margin_s(clip), clip.start_s)
    tracks = [t for t in tracks_of(samples) if 0 <= (t.start + t.end) / 2 / RATE_HZ - first_s <= seconds]
    return TrackedClip(
        clip.label, clip.group, tracks, seconds, mel_power(samples) if spectra else samples[:0].copy()
    )
