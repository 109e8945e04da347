"""One pass over the audio, which keeps only what training needs of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from joblib import Parallel, delayed

from edge.audio.samples import RATE_HZ, Samples
from edge.datasets.clips import Clip
from edge.detectors.species.features import WINDOW, mel_power
from edge.dsp.tracks.tracker import tracks_of
from edge.models.runner import Floats
from edge.system.progress import track
from edge.training.hmm.recordings import Recording


@dataclass(frozen=True)
class Study:
    recordings: dict[Clip, Recording]
    powers: dict[Clip, Floats]
    """Empty where no CNN needs them."""
    seconds: dict[Clip, float]


def study(clips: Sequence[Clip], spectra: bool, jobs: int) -> Study:
    results = Parallel(jobs, return_as="generator")(delayed(_study)(clip, spectra) for clip in clips)
    found = Study({}, {}, {})
    for clip, result in zip(clips, track(results, "Reading audio", len(clips)), strict=True):
        found.recordings[clip], power, found.seconds[clip] = result
        if power is not None:
            found.powers[clip] = power
    return found


def with_surroundings(clip: Clip) -> Samples:
    """A selection drawn tightly round a call is widened to a window, which is how a node hears it."""
    if clip.end_s is None:
        return clip.load()
    margin_s = max(WINDOW / RATE_HZ - (clip.end_s - clip.start_s), 0) / 2
    return replace(clip, start_s=max(clip.start_s - margin_s, 0), end_s=clip.end_s + margin_s).load()


def _study(clip: Clip, spectra: bool) -> tuple[Recording, Floats | None, float]:
    samples = with_surroundings(clip)
    seconds = len(samples) / RATE_HZ
    tracks = tracks_of(samples)
    if clip.end_s is not None:
        # The tracker needs the surroundings for its noise floor, but their tracks are not the label's.
        selected_s = min(clip.end_s - clip.start_s, seconds)
        first_s = min(max(WINDOW / RATE_HZ - selected_s, 0) / 2, clip.start_s)
        seconds = selected_s
        tracks = [t for t in tracks if 0 <= (t.start + t.end) / 2 / RATE_HZ - first_s <= selected_s]
    return Recording(clip.label, clip.group, tracks), mel_power(samples) if spectra else None, seconds
