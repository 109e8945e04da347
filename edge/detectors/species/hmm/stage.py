"""The streaming stage: tracks in, scored utterances out."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.detectors.species.hmm.features import describe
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
        return [self._score(group) for group in self._grouper.push(tracks, reported)]

    def flush(self) -> list[Utterance]:
        """Judge what is left, and forget it all."""
        utterances = [self._score(group) for group in self._grouper.flush()]
        self._pool = LikelihoodPool(self._hmms.blend.loudness_power)
        return utterances

    def _score(self, group: list[Track]) -> Utterance:
        hmms = self._hmms
        kept, notes = describe(group, _MOST_UNCLEAR)
        tracks = tuple(group[i] for i in kept)
        start, end = min(track.start for track in tracks), max(track.end for track in tracks)
        by_note = allow_for_strangers(self._matcher.logliks(notes), hmms.blend)
        level_db = float(notes.level_db.max())
        weights = note_weights(notes, hmms.blend, level_db)
        weight = float(weights.sum())
        logliks = np.einsum("n,ns->s", weights / weight, by_note)  # `@` would start BLAS threads
        pooled, trust = self._pool.add(end, level_db, weight, logliks)
        trusts = np.array([[1], [trust]])
        scores = cohort_scores(np.array([logliks, pooled]), hmms.scheme, hmms.species, trust=trusts)
        return Utterance(start, end, tracks, logliks, scores[0], pooled, trust, scores[1])
