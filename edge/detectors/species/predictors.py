"""What speaks for each species at a window, given all that was heard round it."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.detectors.species.frontend import Heard, Opinion
from edge.detectors.species.hmm.utterances import Utterance
from edge.detectors.species.windows import Window
from edge.models.runner import Floats

LOOK_AHEAD_S = 4.0
"""A window is judged this long after its end, when the next strophe has confirmed it or not."""
MEMORY_S = 30.0

HMM_CUES = ("bias", "hmm_lead", "hmm_ratio", "hmm_fit", "hmm_trust")
CNN_CUES = ("cnn_window", "cnn_recent")

_DOUBT = 0.5  # windows' worth of nothing, which a lone window has to outweigh
_MOST_LOUDER = 3.0  # loud windows are the clearer ones, but a thunderclap must not outvote the song
_USUAL_LOGLIK = -29.0


@dataclass(frozen=True, slots=True)
class Moment:
    window: Window
    cues: dict[str, Floats]
    """By name, with one entry a species."""
    hmm_scores: Floats | None


class Context:
    """Holds recent windows and utterances, and gives each window's cues once it is due."""

    def __init__(self, species: int) -> None:
        self._ones = np.ones(species, np.float32)
        self._waiting: deque[tuple[Window, Opinion | None]] = deque()
        self._opinions: deque[tuple[Window, Opinion]] = deque()
        self._utterances: deque[Utterance] = deque()

    def push(self, heard: Heard) -> list[Moment]:
        self._waiting.extend(heard.windows)
        self._opinions.extend((window, opinion) for window, opinion in heard.windows if opinion)
        self._utterances.extend(heard.utterances)
        due = heard.now - LOOK_AHEAD_S * RATE_HZ
        moments = []
        while self._waiting and (heard.last or self._waiting[0][0].end <= due):
            moments.append(self._judge(*self._waiting.popleft()))
        forgotten = due - 2 * MEMORY_S * RATE_HZ
        while self._opinions and (heard.last or self._opinions[0][0].end < forgotten):
            self._opinions.popleft()
        while self._utterances and (heard.last or self._utterances[0].end < forgotten):
            self._utterances.popleft()
        return moments

    def _judge(self, window: Window, opinion: Opinion | None) -> Moment:
        latest = self._utterances[-1] if self._utterances else None
        cues = {"bias": self._ones, **self._hmm_cues(window, latest)}
        if opinion:
            cues["cnn_window"] = _log_odds(opinion.probabilities)
            cues["cnn_recent"] = _log_odds(self._recent(window, opinion))
        return Moment(window, cues, latest.pooled if latest else None)

    def _recent(self, window: Window, opinion: Opinion) -> Floats:
        """A mean of roots, so that several fair windows count for more than one sure one."""
        apart = np.array([abs(other.start - window.start) for other, _ in self._opinions], np.float32)
        louder = np.array([other.amplitude / opinion.amplitude for _, other in self._opinions], np.float32)
        nearness = np.exp(apart / (-MEMORY_S * RATE_HZ))
        weights = nearness * np.minimum(louder, _MOST_LOUDER)
        mean = weights @ np.sqrt([other.probabilities for _, other in self._opinions]) / weights.sum()
        recent: Floats = (mean * nearness.sum() / (nearness.sum() + _DOUBT)) ** 2
        return recent

    def _hmm_cues(self, window: Window, latest: Utterance | None) -> dict[str, Floats]:
        """From likelihoods, not scores, so that the weights hold under any scoring scheme."""
        if latest is None or latest.end < window.start - LOOK_AHEAD_S * RATE_HZ:
            return dict.fromkeys(("hmm_lead", "hmm_ratio", "hmm_fit", "hmm_trust"), 0 * self._ones)
        logliks = latest.pooled_logliks
        second, first = np.sort(logliks)[[-min(2, len(logliks)), -1]]
        return {
            "hmm_lead": np.tanh(latest.trust * (logliks - np.where(logliks == first, second, first))),
            "hmm_ratio": latest.trust * (logliks - logliks.mean()),
            "hmm_fit": np.clip(logliks - _USUAL_LOGLIK, -8, 8),
            "hmm_trust": latest.trust * self._ones,
        }


def _log_odds(probabilities: Floats) -> Floats:
    """Bounded, since a network is never as sure as it says."""
    odds: Floats = np.log((probabilities + 1e-5) / (1.01 - probabilities))
    return odds
