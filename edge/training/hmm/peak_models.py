"""Train the sinusoid and noise models of the peak classifier, on simulated signals alone.

`python -m edge.training.hmm.peak_models` rebuilds `edge/dsp/tracks/peak_models.npz`.
"""

import numpy as np
from sklearn.mixture import GaussianMixture

from edge.audio.samples import Floats
from edge.audio.synthetic import Signal
from edge.dsp.tracks.peaks import COMPONENTS, FEATURES, PEAK_MODELS, REACH, describe_peak
from edge.dsp.tracks.spectrum import BATCH, BINS, FRAME, HOP, POWER, empty_spectra, transform

_LENGTH = BATCH * HOP + FRAME
_TIME = np.arange(_LENGTH)


def _chirp(rng: np.random.Generator) -> Signal:
    """A note whose pitch and loudness waver, with an echo, in white noise."""
    period = rng.uniform(8, 80) * HOP
    steepest = min(rng.exponential(0.35), 2.0) / HOP  # bins per sample
    swing = min(steepest * period / (2 * np.pi), 15.0)
    bins = rng.uniform(22, 42) + swing * np.sin(2 * np.pi * (_TIME / period + rng.random()))
    tremolo = 1 + rng.uniform(0, 0.6) * np.sin(2 * np.pi * _TIME / (rng.uniform(4, 40) * HOP))
    note = tremolo * np.sin(2 * np.pi * np.cumsum(bins) / FRAME)
    echo = 10 ** (-rng.uniform(8, 40) / 20) * np.roll(note, rng.integers(HOP, 10 * HOP))
    snr_in_bin = 10 ** (rng.uniform(12, 40) / 10)
    noise = rng.normal(0, np.sqrt(FRAME / 6 / snr_in_bin), _LENGTH)
    return np.asarray(note + echo + noise)


def _noise(rng: np.random.Generator) -> Signal:
    """Noise with a broad hump, steady or crackling like rain."""
    noise = rng.normal(size=_LENGTH)
    if rng.random() < 0.3:
        noise *= 1 + 20 * (rng.random(_LENGTH) < 0.005)
    bins = np.fft.rfftfreq(_LENGTH) * FRAME
    hump = rng.uniform(0, 4) * np.exp(-(((bins - rng.uniform(10, 54)) / rng.uniform(6, 20)) ** 2))
    return np.fft.irfft(np.fft.rfft(noise) * (1 + hump), _LENGTH)


def _strongest_peaks(signal: Signal) -> Floats:
    """Features of the strongest peak in every other frame."""
    spectra = empty_spectra(BATCH)
    transform(signal.astype(np.float32), spectra)
    rows = []
    for t in range(2, BATCH, 2):
        k = int(spectra[POWER, :, t].argmax())
        if REACH < k < BINS - REACH - 1:
            rows.append(np.empty(FEATURES, np.float32))
            describe_peak(spectra, k, t, rows[-1])
    return np.array(rows, np.float32).reshape(-1, FEATURES)


def train_peak_models(signals: int = 1000, seed: int = 0) -> Floats:
    """Both mixtures, with a column for each component: means, half precisions and log constant."""
    rng = np.random.default_rng(seed)
    columns = []
    for simulate in (_chirp, _noise):
        features = np.concatenate([_strongest_peaks(simulate(rng)) for _ in range(signals)])
        mixture = GaussianMixture(
            COMPONENTS, covariance_type="diag", reg_covar=1e-4, tol=5e-3, random_state=seed
        ).fit(features.astype(np.float64))
        constant = np.log(mixture.weights_) - 0.5 * np.log(2 * np.pi * mixture.covariances_).sum(1)
        columns.append(np.vstack([mixture.means_.T, 0.5 / mixture.covariances_.T, constant]))
    return np.hstack(columns).astype(np.float32)


if __name__ == "__main__":
    np.savez(PEAK_MODELS, mixtures=train_peak_models())
