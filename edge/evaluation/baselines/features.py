"""The paper's features, made with librosa as it made them."""

from collections.abc import Sequence

import librosa
import numpy as np
import soxr
from librosa.effects import pitch_shift
from librosa.feature import melspectrogram
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ, Samples

PAPER_RATE_HZ = 22_050
CLIP_S = 5
BANDS = 128
HOP = 512
FFT_SIZE_BY_WINDOW_MS = {93: 2048, 46: 1024, 23: 512}
SHIFTS_SEMITONES = (-2, 2)

Image = NDArray[np.float16]
"""Decibels, [128 bands, 216 frames, windows]. Half precision keeps 6,000 of them in 1 GB."""


def log_mel(samples: Samples, semitones: int, windows_ms: Sequence[int]) -> Image:
    """The mel spectrogram of a clip's loudest five seconds, with a channel for each window length."""
    audio = soxr.resample(_loudest_stretch(samples), RATE_HZ, PAPER_RATE_HZ)
    if semitones:
        audio = pitch_shift(audio, sr=PAPER_RATE_HZ, n_steps=semitones)
    sizes = [FFT_SIZE_BY_WINDOW_MS[window_ms] for window_ms in windows_ms]
    powers = [melspectrogram(y=audio, sr=PAPER_RATE_HZ, n_fft=n, hop_length=HOP, n_mels=BANDS) for n in sizes]
    return np.stack([librosa.power_to_db(power) for power in powers], axis=-1).astype(np.float16)


def mfcc(image: Image) -> Image:
    """All 128 cepstral coefficients, as the shapes in the paper's Figure 8 imply."""
    by_window = image.astype(np.float32).transpose(2, 0, 1)
    coefficients: NDArray[np.float32] = librosa.feature.mfcc(S=by_window, n_mfcc=BANDS)
    return coefficients.transpose(1, 2, 0).astype(np.float16)


def _loudest_stretch(samples: Samples) -> Samples:
    size = CLIP_S * RATE_HZ
    if len(samples) <= size:
        return np.pad(samples, (0, size - len(samples)))
    energy = np.concatenate([[0], np.cumsum(np.square(samples), dtype=np.float64)])
    start = int(np.argmax(energy[size:] - energy[:-size]))
    return samples[start : start + size]
