"""What speaks for each species at a window, given all that was heard round it."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ, Floats
from edge.detectors.species.frontend import CnnOutput, SpeciesStep
from edge.detectors.species.hmm.utterances import Utterance
from edge.detectors.species.windows import ChosenWindow

LOOK_AHEAD_S = 4.0
"""A window is judged this long after its end, when the next strophe has confirmed it or not."""
MEMORY_S = 30.0

HMM_PREDICTORS = ("hmm_lead", "hmm_ratio", "hmm_fit", "hmm_trust")
CNN_PREDICTORS = ("cnn_window", "cnn_recent", "cnn_share")

_DOUBT = 0.5  # windows' worth of nothing, which a lone window has to outweigh
_MOST_LOUDER = 3.0  # loud windows are the clearer ones, but a thunderclap must not outvote the song
_USUAL_LOGLIK = -29.0
# A species that keeps coming first is likely there, however unsure each window is. That takes many windows.
_FEW_WINDOWS, _NEUTRAL_SHARE = 3.0, -2.2  # the latter in log-odds


@dataclass(frozen=True, slots=True)
class WindowPredictors:
    window: ChosenWindow
    values: dict[str, Floats]
    """By name, with one entry a species."""
    hmm_scores: Floats | None


class RecentContext:
    """Holds recent windows and utterances, and gives each window's predictors once it is due."""

    def __init__(self, species: int) -> None:
        self._ones = np.ones(species, np.float32)
        self._waiting: deque[tuple[ChosenWindow, CnnOutput | None]] = deque()
        self._outputs: deque[tuple[ChosenWindow, CnnOutput]] = deque()
        self._utterances: deque[Utterance] = deque()

    def push(self, step: SpeciesStep) -> list[WindowPredictors]:
        self._waiting.extend(step.windows)
        self._outputs.extend((window, output) for window, output in step.windows if output)
        self._utterances.extend(step.utterances)
        due = step.now - LOOK_AHEAD_S * RATE_HZ
        judged = []
        while self._waiting and (step.last or self._waiting[0][0].end <= due):
            judged.append(self._judge(*self._waiting.popleft()))
        forgotten = due - 2 * MEMORY_S * RATE_HZ
        while self._outputs and (step.last or self._outputs[0][0].end < forgotten):
            self._outputs.popleft()
        while self._utterances and (step.last or self._utterances[0].end < forgotten):
            self._utterances.popleft()
        return judged

    def _judge(self, window: ChosenWindow, output: CnnOutput | None) -> WindowPredictors:
        latest = self._utterances[-1] if self._utterances else None
        values = {"bias": self._ones, **self._of_hmms(window, latest)}
        if output:
            values |= self._of_cnn(window, output)
        return WindowPredictors(window, values, latest.pooled if latest else None)

    def _of_cnn(self, window: ChosenWindow, output: CnnOutput) -> dict[str, Floats]:
        """Recent windows give a mean of roots, so that several fair ones count for more than one sure one."""
        apart = np.array([abs(other.start - window.start) for other, _ in self._outputs], np.float32)
        louder = np.array([other.amplitude / output.amplitude for _, other in self._outputs], np.float32)
        nearness = np.exp(apart / (-MEMORY_S * RATE_HZ))
        weights, count = nearness * np.minimum(louder, _MOST_LOUDER), float(nearness.sum())
        weights *= count / (count + _DOUBT) / weights.sum()
        roots = np.sqrt([(other.probabilities, other.shares) for _, other in self._outputs])
        recent, share = _log_odds((weights @ roots.swapaxes(0, 1)) ** 2)
        return {
            "cnn_window": _log_odds(output.probabilities),
            "cnn_recent": recent,
            "cnn_share": (share - _NEUTRAL_SHARE) * (count / (count + _FEW_WINDOWS)),
        }

    def _of_hmms(self, window: ChosenWindow, latest: Utterance | None) -> dict[str, Floats]:
        """From likelihoods, not scores, so that the weights hold under any scoring scheme."""
        if latest is None or latest.end < window.start - LOOK_AHEAD_S * RATE_HZ:
            return dict.fromkeys(HMM_PREDICTORS, 0 * self._ones)
        logliks = latest.pooled_logliks
        ranked = sorted(logliks.tolist())  # on so few, quicker than numpy
        first, second = np.float32(ranked[-1]), np.float32(ranked[-min(2, len(ranked))])
        return {
            "hmm_lead": np.tanh(latest.trust * (logliks - np.where(logliks == first, second, first))),
            "hmm_ratio": latest.trust * (logliks - sum(ranked) / len(ranked)),
            "hmm_fit": np.minimum(np.maximum(logliks - _USUAL_LOGLIK, -8), 8),
            "hmm_trust": latest.trust * self._ones,
        }


def _log_odds(probabilities: Floats) -> Floats:
    """Bounded, since a network is never as sure as it says."""
    odds: Floats = np.log((probabilities + 1e-5) / (1.01 - probabilities))
    return odds
