"""Samples in, evidence of forest sounds out: the last three seconds, judged twice a second."""

import numba
import numpy as np

from edge.audio.samples import Samples
from edge.detectors.evidence import Evidence
from edge.detectors.sounds.calibration import Calibration
from edge.detectors.sounds.features import (
    CONTEXT_FRAMES,
    MEL,
    STEP_FRAMES,
    UNJUDGED_FRAMES,
    WINDOW_FRAMES,
    Levels,
    Spectra,
    contrast,
)
from edge.models.bundle import Bundle
from edge.models.runner import Floats, Runner

TRUNK = "trunk.tflite"
HEAD = "head.tflite"

_STEP = STEP_FRAMES * MEL.hop
_WINDOW = WINDOW_FRAMES * MEL.hop
# A saw's logit is averaged over time, so a loud saw fires at once, a faint one when it has gone on,
# and a passing resemblance never. The floor keeps a long quiet from delaying it.
_SAW_RATE = 0.3
_SAW_FLOOR = -6.0
# Onsets are sought where a shot is loud and birds are not.
_ONSET_BANDS = int(np.searchsorted(MEL.edges_hz[1:], 1500))


class SoundListener:
    def __init__(self, bundle: Bundle) -> None:
        self.labels = bundle.manifest.labels
        calibration = Calibration.of(bundle)
        self._scale = np.array(calibration.scale, np.float32)
        self._bias = np.array(calibration.bias, np.float32)
        self._saw = self.labels.index("chainsaw") if "chainsaw" in self.labels else None
        self._trunk = Runner(bundle.read(TRUNK))
        self._head = Runner(bundle.read(HEAD))
        levels_shape, contrast_shape = self._trunk.input_shapes
        self._moments = self._head.input_shapes[0][0]
        # The trunk takes several steps at a time, to share its context between them.
        steps = (levels_shape[0] - CONTEXT_FRAMES) // STEP_FRAMES
        self._block = np.empty(steps * _STEP, np.float32)
        # Silence is taken to precede the stream, as it does in training.
        levels = Levels().push(np.zeros(levels_shape[:2], np.float32))
        peaks = contrast(np.zeros(contrast_shape[::2], np.float32))
        embeddings = self._trunk(levels, peaks)
        self._step_moments = len(embeddings) // steps
        embeddings = embeddings[:1].repeat(self._moments + (steps - 1) * self._step_moments, axis=0)
        self._silence = (levels, peaks, embeddings, np.zeros(WINDOW_FRAMES, np.float32))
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
        self._levels, self._contrast, self._embeddings, self._bass = (part.copy() for part in self._silence)
        self._spectra = Spectra()
        self._normaliser = Levels()
        self._saw_logit = _SAW_FLOOR
        self._filled = self._heard = self._judged = 0

    def _judge_block(self) -> list[Evidence]:
        self._filled = 0
        mel, fine = self._spectra.push(self._block)
        levels = self._normaliser.push(mel)
        _slide(self._levels, levels)
        _slide(self._contrast, contrast(fine))
        _slide(self._embeddings, self._trunk(self._levels, self._contrast))
        return [
            self._judge_step(levels[step * STEP_FRAMES :], self._embeddings[step * self._step_moments :])
            for step in range(len(levels) // STEP_FRAMES)
            if self._unjudged
        ]

    def _judge_step(self, levels: Floats, embeddings: Floats) -> Evidence:
        self._judged += _STEP
        logits = self._head(embeddings[: self._moments])
        if self._saw is not None:
            self._saw_logit += _SAW_RATE * (max(logits.item(self._saw), _SAW_FLOOR) - self._saw_logit)
            logits[self._saw] = self._saw_logit
        start, end = max(self._judged - _WINDOW, 0), min(self._judged, self._heard)
        onset = self._judged - _WINDOW + _sharpest_rise(self._bass, levels) * MEL.hop
        return Evidence(start, end, min(max(onset, start), end - 1), logits * self._scale + self._bias)


@numba.njit(cache=True)
def _slide(recent: Floats, new: Floats) -> None:
    """Drop the oldest rows to make room for the new ones."""
    cells, added = recent.reshape(-1), new.reshape(-1)
    kept, moved, room = len(cells) - len(added), cells[len(added) :], cells[len(cells) - len(added) :]
    for i in range(kept):
        cells[i] = moved[i]
    for i in range(len(added)):
        room[i] = added[i]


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
