"""The paper's features, made with librosa as it made them."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path

import librosa
import numpy as np
import soxr
from librosa.effects import pitch_shift
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ, Samples
from edge.system.storage import write_atomically

PAPER_RATE_HZ = 22_050
CLIP_S = 5
BANDS = 128
HOP = 512
FFT_SIZE_BY_WINDOW_MS = {93: 2048, 46: 1024, 23: 512}
SHIFTS_SEMITONES = (-2, 2)

Image = NDArray[np.float16]
"""Decibels, [128 bands, 216 frames, windows]. Half precision keeps 6,000 of them in 1 GB."""

_CACHE_FORMAT = 1


def log_mel(samples: Samples, semitones: int, windows_ms: Sequence[int], cache: Path | None = None) -> Image:
    """The mel spectrogram of a clip's loudest five seconds, with a channel for each window length."""
    if cache is None:
        return _log_mel(samples, semitones, windows_ms)
    recipe = f"{_CACHE_FORMAT} {semitones} {list(windows_ms)}".encode()
    path = cache / f"{hashlib.sha256(recipe + samples.tobytes()).hexdigest()[:32]}.npy"
    if not path.exists():
        buffer = io.BytesIO()
        np.save(buffer, _log_mel(samples, semitones, windows_ms))
        cache.mkdir(parents=True, exist_ok=True)
        write_atomically(path, buffer.getvalue())
    image: Image = np.load(path)
    return image


def mfcc(image: Image) -> Image:
    """All 128 cepstral coefficients, as the shapes in the paper's Figure 8 imply."""
    by_window = image.astype(np.float32).transpose(2, 0, 1)
    coefficients: NDArray[np.float32] = librosa.feature.mfcc(S=by_window, n_mfcc=BANDS)
    return coefficients.transpose(1, 2, 0).astype(np.float16)


def _log_mel(samples: Samples, semitones: int, windows_ms: Sequence[int]) -> Image:
    audio = soxr.resample(_loudest_stretch(samples), RATE_HZ, PAPER_RATE_HZ)
    if semitones:
        audio = pitch_shift(audio, sr=PAPER_RATE_HZ, n_steps=semitones)
    channels = [
        librosa.power_to_db(
            librosa.feature.melspectrogram(
                y=audio,
                sr=PAPER_RATE_HZ,
                n_fft=FFT_SIZE_BY_WINDOW_MS[window_ms],
                hop_length=HOP,
                n_mels=BANDS,
            )
        )
        for window_ms in windows_ms
    ]
    return np.stack(channels, axis=-1).astype(np.float16)


def _loudest_stretch(samples: Samples) -> Samples:
    size = CLIP_S * RATE_HZ
    if len(samples) <= size:
        return np.pad(samples, (0, size - len(samples)))
    energy = np.concatenate([[0], np.cumsum(np.square(samples), dtype=np.float64)])
    start = int(np.argmax(energy[size:] - energy[:-size]))
    return samples[start : start + size]
