"""Samples in, evidence of forest sounds out: the last three seconds, judged twice a second."""

import numba
import numpy as np

from edge.audio.samples import Floats, Samples
from edge.detectors.evidence import Evidence
from edge.detectors.kinds import THREATS
from edge.detectors.sounds.calibration import Calibration
from edge.detectors.sounds.features import (
    MEL,
    STEP_FRAMES,
    UNJUDGED_FRAMES,
    WINDOW_FRAMES,
    Levels,
    Spectra,
    contrast,
)
from edge.detectors.sounds.network import LazyNetwork, count_networks
from edge.models.bundle import Bundle

_STEP = STEP_FRAMES * MEL.hop
_WINDOW = WINDOW_FRAMES * MEL.hop
# A saw's logit is averaged over time, so a loud saw fires at once, a faint one when it has gone on,
# and a passing resemblance never. The floor keeps a long quiet from delaying it.
_SAW_RATE = 0.3
_SAW_FLOOR = -6.0
# The first stage's logit above which the others are asked.
_CANDIDATE = -3.0
# Onsets are sought where a shot is loud and birds are not.
_ONSET_BANDS = int(np.searchsorted(MEL.edges_hz[1:], 1500))


class SoundListener:
    """One network hears everything. Where it suspects a threat, the bundle's others are averaged with it."""

    def __init__(self, bundle: Bundle) -> None:
        self.labels = bundle.manifest.labels
        calibration = Calibration.of(bundle)
        self._scale = np.array(calibration.scale, np.float32)
        self._bias = np.array(calibration.bias, np.float32)
        self._saw = self.labels.index("chainsaw") if "chainsaw" in self.labels else None
        self._threats = [column for column, label in enumerate(self.labels) if label in THREATS]
        self._networks = [LazyNetwork(bundle, index) for index in range(count_networks(bundle))]
        levels_shape, contrast_shape = self._networks[0].input_shapes
        self._block = np.empty(self._networks[0].steps * _STEP, np.float32)
        levels = Levels().push(np.zeros(levels_shape[:2], np.float32))
        self._silence = (levels, contrast(np.zeros(contrast_shape[::2], np.float32)))
        for network in self._networks:
            network.start_from(*self._silence)
        self._reset()

    def push(self, samples: Samples) -> list[Evidence]:
        evidence = []
        while len(samples):
            taken = min(len(samples), len(self._block) - self._filled)
            self._block[self._filled : self._filled + taken] = samples[:taken]
            samples = samples[taken:]
            self._filled += taken
            self._heard += taken
            if self._filled == len(self._block):
                evidence += self._judge_block()
        return evidence

    def flush(self) -> list[Evidence]:
        evidence = []
        while self._heard and self._unjudged:
            self._block[self._filled :] = 0
            evidence += self._judge_block()
        self._reset()
        return evidence

    @property
    def _unjudged(self) -> bool:
        return self._judged - self._heard < UNJUDGED_FRAMES * MEL.hop

    def _reset(self) -> None:
        self._levels, self._contrast = self._silence
        self._bass = np.zeros(WINDOW_FRAMES, np.float32)
        for network in self._networks:
            network.reset()
        self._spectra = Spectra()
        self._normaliser = Levels()
        self._saw_logit = _SAW_FLOOR
        self._filled = self._heard = self._judged = 0

    def _judge_block(self) -> list[Evidence]:
        self._filled = 0
        mel, fine = self._spectra.push(self._block)
        levels = self._normaliser.push(mel)
        peaks = contrast(fine)
        # New arrays, since the second stage may come back to these.
        self._levels = np.concatenate((self._levels[len(levels) :], levels))
        self._contrast = np.concatenate((self._contrast[len(peaks) :], peaks))
        for network in self._networks:
            network.push(self._levels, self._contrast)
        return [
            self._judge_step(step, levels[step * STEP_FRAMES :])
            for step in range(len(levels) // STEP_FRAMES)
            if self._unjudged
        ]

    def _judge_step(self, step: int, levels: Floats) -> Evidence:
        self._judged += _STEP
        first, *second = self._networks
        logits = first.logits(step)
        if suspected := [column for column in self._threats if second and logits.item(column) > _CANDIDATE]:
            total = sum((network.logits(step) for network in second), logits)
            logits[suspected] = total[suspected] / len(self._networks)
        if self._saw is not None:
            self._saw_logit += _SAW_RATE * (max(logits.item(self._saw), _SAW_FLOOR) - self._saw_logit)
            logits[self._saw] = self._saw_logit
        start, end = max(self._judged - _WINDOW, 0), min(self._judged, self._heard)
        onset = self._judged - _WINDOW + _sharpest_rise(self._bass, levels) * MEL.hop
        return Evidence(start, end, min(max(onset, start), end - 1), logits * self._scale + self._bias)


@numba.njit(cache=True)
def _sharpest_rise(bass: Floats, levels: Floats) -> int:
    """Slide one step's bass level into the window's, and return the frame where it jumps most."""
    kept = len(bass) - STEP_FRAMES
    for k in range(len(bass)):
        bass[k] = bass[k + STEP_FRAMES] if k < kept else max(levels[k - kept, :_ONSET_BANDS, 1].mean(), 0)
    best, best_rise = 0, np.float32(0)
    for k in range(3, len(bass) - UNJUDGED_FRAMES):
        after = bass[k] + bass[k + 1] + bass[k + 2] + bass[k + 3]
        rise = after / 4 - (bass[k - 3] + bass[k - 2] + bass[k - 1]) / 3
        if rise > best_rise:
            best, best_rise = k - 1, rise
    return best
