"""Teaching a large model one more species from a few clips, with NumPy alone.

A logistic regression on the embeddings parts the clips from the site's background. A background may hold few
other animals, so that any would pass for the species. The alert is therefore set close under the scores of
clips that were held out, and not half way down to the background's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.audio.files import Recording, load
from edge.audio.samples import RATE_HZ, Doubles, Floats, Samples
from edge.detectors.species.frontend import SpeciesStep
from edge.detectors.species.large.candidates import CandidateFinder
from edge.detectors.species.large.model import LargeModel
from edge.detectors.species.large.taught import Scaling, TaughtSpecies, features_of, fingerprint_of
from edge.system.errors import InputError
from edge.system.progress import track
from edge.training.logistic import fit_logistic

FEWEST_CLIPS, MOST_CLIPS = 5, 200
LONGEST_CLIP_S = 60
LEAST_BACKGROUND_S = 60
_WINDOWS_A_CLIP = 3
_BACKGROUND_WINDOWS = 120
_BACKGROUND_STRETCH_S = 10
_MIX_DB = (-6.0, 9.0)
_RIDGE = 0.5
_FOLDS = 5
# On a scale from the background's median score, 0, to the clips', 1: where confidence is 0.8, and its slope.
_ALERT_AT, _ALERT_LOGIT, _SLOPE = 0.86, 1.386, 12.0
_LEAST_CONTRAST = 0.05


@dataclass(frozen=True)
class BackgroundSpot:
    path: Path
    start_s: float


@dataclass(frozen=True)
class TeachingOutcome:
    taught: TaughtSpecies
    clip_logits: dict[Path, float]
    """Each clip's best, from a head that was fitted without it."""
    background_logits: dict[BackgroundSpot, float]
    """The same for each window of the background."""


@dataclass(frozen=True)
class _Examples:
    features: Floats
    truth: NDArray[np.bool_]
    source: NDArray[np.intp]
    """Clips count from 0, and the background's windows follow."""
    form: NDArray[np.str_]
    """`window` as recorded, `mix` with the background, or `excerpt`."""


def teach(
    model: LargeModel, label: str, common_name: str, clips: Sequence[Path], background: Sequence[Path]
) -> TeachingOutcome:
    if not FEWEST_CLIPS <= len(clips) <= MOST_CLIPS:
        raise InputError(f"there are {len(clips)} clips of {label}; give {FEWEST_CLIPS} to {MOST_CLIPS}")
    calls = [_calls_in(path, model.window) for path in clips]
    site = _background_windows(background, model.window)
    examples = _embed(model, calls, list(site.values()))
    held_out = _cross_validated(examples)
    best = np.full(len(clips) + len(site), -np.inf)
    np.maximum.at(best, examples.source[examples.form == "window"], held_out[examples.form == "window"])
    window = excerpt = _scaling(best[: len(clips)], best[len(clips) :])
    if (halves := examples.form == "excerpt").any():
        excerpt = _scaling(held_out[halves & examples.truth], held_out[halves & ~examples.truth])
    weights = _fit(examples, np.ones(len(held_out), bool))
    taught = TaughtSpecies(
        label=label,
        common_name=common_name,
        window=window,
        excerpt=excerpt,
        weights=weights.round(4).tolist(),
        fingerprint=fingerprint_of(model).astype(float).round(4).tolist(),
    )
    logits = (window.slope * best + window.bias).tolist()
    return TeachingOutcome(
        taught, dict(zip(clips, logits, strict=False)), dict(zip(site, logits[len(clips) :], strict=True))
    )


def _clearest_windows(samples: Samples, window: int) -> Iterator[tuple[int, float]]:
    """(start, clarity), clearest first, with little overlap. Digital silence gives none."""
    candidates = CandidateFinder().push(SpeciesStep(len(samples), True, [], [], samples, []))
    starts: list[int] = []
    for each in sorted(candidates, key=lambda each: -each.clarity):
        start = max(min((each.start + each.end - window) // 2, len(samples) - window), 0)
        if each.clarity and all(abs(start - other) >= window // 2 for other in starts):
            starts.append(start)
            yield start, each.clarity


def _calls_in(path: Path, window: int) -> list[Samples]:
    samples = load(path, 0, LONGEST_CLIP_S)
    found = list(islice(_clearest_windows(samples, window), _WINDOWS_A_CLIP))
    if not found:
        raise InputError(f"{path} is silent; leave it out")
    return [samples[start : start + window] for start, clarity in found if clarity >= found[0][1] / 2]


def _background_windows(paths: Sequence[Path], window: int) -> dict[BackgroundSpot, Samples]:
    """The clearest sounds of stretches spread evenly over all the files, however long they are."""
    stretches, total_s = [], 0.0
    for path in paths[:: -(-len(paths) // _BACKGROUND_WINDOWS) or 1]:
        with Recording(path) as recording:
            total_s += recording.duration_s
            starts = range(0, max(round(recording.duration_s) - window // RATE_HZ, 1), _BACKGROUND_STRETCH_S)
        stretches += [BackgroundSpot(path, start_s) for start_s in starts]
    if total_s < LEAST_BACKGROUND_S:
        raise InputError(
            f"the background lasts {total_s:.0f} s; give {LEAST_BACKGROUND_S} s or more, and best some hours "
            "of day and night"
        )
    picks, windows = np.unique(np.linspace(0, len(stretches) - 1, _BACKGROUND_WINDOWS).round()), {}
    for stretch in (stretches[int(at)] for at in picks):
        samples = load(stretch.path, stretch.start_s, stretch.start_s + _BACKGROUND_STRETCH_S)
        for start, _ in islice(_clearest_windows(samples, window), _BACKGROUND_WINDOWS // len(picks)):
            spot = BackgroundSpot(stretch.path, stretch.start_s + start / RATE_HZ)
            windows[spot] = samples[start : start + window]
    if len(windows) < _FOLDS:
        raise InputError("the background is digital silence; give recordings from the site")
    return windows


def _embed(model: LargeModel, calls: Sequence[Sequence[Samples]], site: Sequence[Samples]) -> _Examples:
    rng, rows = np.random.default_rng(0), list[tuple[Floats, bool, int, str]]()

    def at_the_site(call: Samples) -> Samples:
        call = np.resize(call, model.window)
        noise = np.resize(site[int(rng.integers(len(site)))], model.window)
        # Slopes, since rumble would set the level.
        gain = np.diff(noise).std() / (np.diff(call).std() + 1e-12) * 10 ** (rng.uniform(*_MIX_DB) / 20)
        return np.asarray(gain * call + noise, np.float32)

    def middle(samples: Samples) -> Samples:
        start = max(len(samples) - model.window // 2, 0) // 2
        return samples[start : start + model.window // 2]

    for source, windows in enumerate(track([*calls, *([each] for each in site)], "Listening")):
        is_call = source < len(calls)
        rows += [(features_of(model.run_whole(each)), is_call, source, "window") for each in windows]
        if not is_call:
            continue
        rows += [(features_of(model.run_whole(at_the_site(w))), True, source, "mix") for w in windows[:2]]
        if model.hears_pairs:
            noise, call = middle(site[int(rng.integers(len(site)))]), middle(windows[0])
            order = 1 if source % 2 else -1
            outputs = model.run_pair(*(call, noise)[::order])[::order]
            rows += [(features_of(each), each is outputs[0], source, "excerpt") for each in outputs]
    return _Examples(*map(np.array, zip(*rows, strict=True)))


def _fit(examples: _Examples, used: NDArray[np.bool_]) -> Doubles:
    """The weights alone: a scaling takes the place of the bias."""
    features, truth = examples.features[used], examples.truth[used]
    # There are fewer examples than features, and the weights lie in the examples' span.
    basis = np.linalg.qr(features.T).Q
    weights = basis @ fit_logistic(features @ basis, truth, _RIDGE)[0]
    # So that the folds' scores are on one scale with the last fit's.
    return np.asarray(weights / (np.linalg.norm(weights) + 1e-12), np.float64)


def _cross_validated(examples: _Examples) -> Doubles:
    scores, folds = np.zeros(len(examples.truth)), examples.source % _FOLDS
    for fold in range(_FOLDS):
        scores[folds == fold] = examples.features[folds == fold] @ _fit(examples, folds != fold)
    return scores


def _scaling(calls: Doubles, background: Doubles) -> Scaling:
    low, high = np.median(background), np.median(calls)
    if high - low < _LEAST_CONTRAST:
        raise InputError(
            "the clips have too little in common that the background lacks; give clips of one kind of call, "
            "and a background in which it is rare"
        )
    slope = _SLOPE / (high - low)
    return Scaling(slope=round(slope, 4), bias=round(_ALERT_LOGIT - _SLOPE * _ALERT_AT - slope * low, 4))
