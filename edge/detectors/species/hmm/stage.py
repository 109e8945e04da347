"""The streaming stage: tracks in, scored utterances out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ
from edge.detectors.species.hmm.features import Notes, describe, join_notes
from edge.detectors.species.hmm.matcher import Matcher
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.hmm.scoring import allow_for_strangers, cohort_scores, note_weights
from edge.detectors.species.hmm.utterances import Grouper, Utterance
from edge.dsp.tracks.track import Floats, Track

MEMORY_S = 30.0
SCANTY = 4.0  # the weight of notes that is trusted by half
_MOST_UNCLEAR = 4  # most of a rainforest's tracks are barely over the noise, and tell little


class LikelihoodPool:
    """The weighted mean log-likelihood of recent utterances, in which old and faint ones fade."""

    def __init__(self, loudness_power: float) -> None:
        self._per_db = loudness_power * math.log(10) / 20
        self._end = 0
        self._log_scale = -math.inf  # of the weights: the loudest recent note's, which fades half as fast
        self._weight = 0.0
        self._logliks: Floats | float = 0.0

    def add(self, end: int, level_db: float, weight: float, logliks: Floats) -> tuple[Floats, float]:
        """Take in an utterance whose notes weigh `weight` at `level_db`; return the mean and its trust."""
        fading = max(end - self._end, 0) / (MEMORY_S * RATE_HZ)
        log_scale = max(self._log_scale - fading / 2, level_db * self._per_db)
        old = self._weight * math.exp(self._log_scale - fading - log_scale)
        new = weight * math.exp(level_db * self._per_db - log_scale)
        self._end, self._log_scale, self._weight = max(end, self._end), log_scale, old + new
        self._logliks = pooled = np.asarray((old * self._logliks + new * logliks) / (old + new), np.float32)
        return pooled, self._weight / (self._weight + SCANTY)


class TrackScorer:
    """Building one takes some milliseconds: reuse it from one recording to the next."""

    def __init__(self, hmms: HmmSet) -> None:
        # The matcher has the HMMs in its own layout, and a second copy would cost megabytes.
        nothing = hmms.species[0].remainder[np.arange(0)]
        emptied = tuple(replace(model, elements=nothing, remainder=nothing) for model in hmms.species)
        self._hmms = replace(hmms, species=emptied)
        self._matcher = Matcher(hmms.species, hmms.blend)
        self._grouper = Grouper()
        self._pool = LikelihoodPool(hmms.blend.loudness_power)

    def push(self, tracks: Iterable[Track], reported: int = 0) -> list[Utterance]:
        """`reported` is the tracker's own, and lets an utterance time out in silence."""
        return self._score(self._grouper.push(tracks, reported))

    def push_each(self, steps: Iterable[tuple[Iterable[Track], int]]) -> list[list[Utterance]]:
        """What `push` would give for each, at less cost."""
        groups = [self._grouper.push(*step) for step in steps]
        utterances = iter(self._score([group for each in groups for group in each]))
        return [[next(utterances) for _ in each] for each in groups]

    def flush(self) -> list[Utterance]:
        """Judge what is left, and forget it all."""
        utterances = self._score(self._grouper.flush())
        self._pool = LikelihoodPool(self._hmms.blend.loudness_power)
        return utterances

    def _score(self, groups: Sequence[list[Track]]) -> list[Utterance]:
        if not groups:
            return []
        hmms = self._hmms
        kept, described = zip(*(describe(group, _MOST_UNCLEAR) for group in groups), strict=True)
        tracks = [tuple(group[i] for i in rows) for group, rows in zip(groups, kept, strict=True)]
        ends = [max(track.end for track in each) for each in tracks]
        levels_db, weights, logliks = self._weigh(join_notes(described), np.array([*map(len, kept)]))
        pooled, trusts = zip(*map(self._pool.add, ends, levels_db, weights, logliks), strict=True)
        trust = np.array([(1,) * len(groups), trusts])[..., None]
        own, shared = cohort_scores(np.array([logliks, pooled]), hmms.scheme, hmms.species, trust=trust)
        starts = [min(track.start for track in each) for each in tracks]
        return list(map(Utterance, starts, ends, tracks, logliks, own, pooled, trusts, shared))

    def _weigh(self, notes: Notes, counts: NDArray[np.intp]) -> tuple[list[float], list[float], Floats]:
        """Of each run of notes: its loudest level, its weight at that level, and its mean log-likelihoods."""
        blend, firsts = self._hmms.blend, counts.cumsum() - counts
        by_note = allow_for_strangers(self._matcher.logliks(notes), blend)
        levels_db = np.maximum.reduceat(notes.level_db, firsts)
        weights = note_weights(notes, blend, levels_db.repeat(counts))
        totals = np.add.reduceat(weights, firsts)
        logliks = np.add.reduceat(by_note * (weights / totals.repeat(counts))[:, None], firsts)
        return levels_db.tolist(), totals.tolist(), logliks
