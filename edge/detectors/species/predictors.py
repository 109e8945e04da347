"""What speaks for each species at a window, given all that was heard round it."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.audio.samples import RATE_HZ, Floats
from edge.detectors.species.features import WINDOW
from edge.detectors.species.frontend import CnnOutput, SpeciesStep
from edge.detectors.species.hmm.utterances import Utterance
from edge.detectors.species.windows import ChosenWindow

LOOK_AHEAD_S = 4.0
"""A window is judged this long after its end, when the next strophe has confirmed it or not."""
MEMORY_S = 30.0

HMM_PREDICTORS = ("hmm_lead", "hmm_ratio", "hmm_rank", "hmm_fit", "hmm_trust")
CNN_PREDICTORS = ("cnn_window", "cnn_recent", "cnn_share", "cnn_rejected", "hmm_standing")

_DOUBT = 0.5  # windows' worth of nothing, which a lone window has to outweigh
_MOST_LOUDER = 3.0  # loud windows are the clearer ones, but a thunderclap must not outvote the song
_USUAL_LOGLIK, _NEUTRAL_RANK = -29.0, 4.5
# A species that keeps coming first is likely there, however unsure each window is, and one that keeps coming
# second is likely its double. That takes many windows: in a few seconds, the second is as often another bird.
_LONE_WINDOWS, _FEW_WINDOWS = 2.0, 3.0
_NEUTRAL_SHARE = -2.2  # log-odds
_SUPERSEDED = 0.25  # of the window's own log-odds, which the recent ones hold already
_ANY_LEAD = 0.6
_LEAST_REJECTED = 0.03


@dataclass(frozen=True, slots=True)
class WindowPredictors:
    window: ChosenWindow
    values: dict[str, Floats]
    """By name, with one entry a species."""
    hmm_scores: Floats | None


class _RecentWindow(NamedTuple):
    start: int
    amplitude: float
    unheard: float
    """The share of its audio that the window before did not hold."""
    roots: Floats
    """Two rows: of each species' probability, and of its share of all classes'."""


class RecentContext:
    """Holds recent windows and utterances, and gives each window's predictors once it is due."""

    def __init__(self, species: int) -> None:
        self._ones = np.ones(species, np.float32)
        self._of_ranks = np.log(_NEUTRAL_RANK / np.arange(species, 0, -1, dtype=np.float32))
        self._waiting: deque[tuple[ChosenWindow, CnnOutput | None]] = deque()
        self._recent: deque[_RecentWindow] = deque()
        self._utterances: deque[Utterance] = deque()

    def push(self, step: SpeciesStep) -> list[WindowPredictors]:
        self._waiting.extend(step.windows)
        for window, output in step.windows:
            if output:
                self._remember(window, output)
        self._utterances.extend(step.utterances)
        due = step.now - LOOK_AHEAD_S * RATE_HZ
        judged = []
        while self._waiting and (step.last or self._waiting[0][0].end <= due):
            judged.append(self._judge(*self._waiting.popleft()))
        forgotten = due - 2 * MEMORY_S * RATE_HZ
        while self._recent and (step.last or self._recent[0].start + WINDOW < forgotten):
            self._recent.popleft()
        while self._utterances and (step.last or self._utterances[0].end < forgotten):
            self._utterances.popleft()
        return judged

    def _remember(self, window: ChosenWindow, output: CnnOutput) -> None:
        shift = abs(window.start - self._recent[-1].start) if self._recent else WINDOW
        own = output.probabilities
        roots = np.sqrt([own, own / np.float32(own.sum() + output.rejected + 1e-20)])
        self._recent.append(_RecentWindow(window.start, output.amplitude, min(shift / WINDOW, 1), roots))

    def _judge(self, window: ChosenWindow, output: CnnOutput | None) -> WindowPredictors:
        latest = self._utterances[-1] if self._utterances else None
        values = {"bias": self._ones, **self._of_hmms(window, latest)}
        if output:
            values |= self._of_cnn(window, output, values["hmm_lead"])
        return WindowPredictors(window, values, latest.pooled if latest else None)

    def _of_cnn(self, window: ChosenWindow, output: CnnOutput, lead: Floats) -> dict[str, Floats]:
        """Recent windows give a mean of roots, so that several fair ones count for more than one sure one."""
        starts, amplitudes, unheard, roots = map(np.array, zip(*self._recent, strict=True))
        nearness = np.exp(np.abs(starts - window.start) / (-MEMORY_S * RATE_HZ))
        weights, count = nearness * np.minimum(amplitudes / output.amplitude, _MOST_LOUDER), nearness.sum()
        weights *= count / (count + _DOUBT) / weights.sum()
        recent, share = _log_odds((weights.astype(np.float32) @ roots.swapaxes(0, 1)) ** 2)
        own, more = _log_odds(output.probabilities), max(float(nearness @ unheard) - _LONE_WINDOWS, 0)
        context = more / (more + _FEW_WINDOWS)
        return {
            "cnn_window": own,
            "cnn_recent": recent,
            "cnn_share": context * (share - _NEUTRAL_SHARE - _SUPERSEDED * own),
            "cnn_rejected": math.log(output.rejected + _LEAST_REJECTED) * self._ones,
            "hmm_standing": context * lead + _ANY_LEAD * np.maximum(lead, 0),
        }

    def _of_hmms(self, window: ChosenWindow, latest: Utterance | None) -> dict[str, Floats]:
        """From likelihoods, not scores, so that the weights hold under any scoring scheme."""
        if latest is None or latest.end < window.start - LOOK_AHEAD_S * RATE_HZ:
            return dict.fromkeys(HMM_PREDICTORS, 0 * self._ones)
        logliks = latest.pooled_logliks
        ranked = np.sort(logliks)
        first, second = ranked[-1], ranked[-min(2, len(ranked))]
        return {
            "hmm_lead": np.tanh(latest.trust * (logliks - np.where(logliks == first, second, first))),
            "hmm_ratio": latest.trust * (logliks - float(ranked.sum()) / len(ranked)),
            "hmm_rank": latest.trust * self._of_ranks[ranked.searchsorted(logliks)],
            "hmm_fit": np.minimum(np.maximum(logliks - _USUAL_LOGLIK, -8), 8),
            "hmm_trust": latest.trust * self._ones,
        }


def _log_odds(probabilities: Floats) -> Floats:
    """Bounded, since a network is never as sure as it says."""
    odds: Floats = np.log((probabilities + 1e-5) / (1.01 - probabilities))
    return odds
