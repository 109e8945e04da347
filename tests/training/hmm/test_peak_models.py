import numpy as np

from edge.dsp.tracks.peaks import MAX_PEAKS, find_peaks, load_peak_models
from edge.dsp.tracks.spectrum import BINS, empty_spectra, transform
from edge.dsp.tracks.track import COLUMNS, PURITY
from edge.training.hmm.peak_models import train_peak_models
from tests.dsp.tracks.signals import chirp, scene


def share_judged_sinusoid(samples, mixtures):
    """Of the frames' strongest peaks, with the noise gate open."""
    spectra, counts = empty_spectra(256), np.zeros(256, np.int64)
    peaks = np.zeros((256, MAX_PEAKS, COLUMNS), np.float32)
    transform(samples, spectra)
    find_peaks(spectra, 256, np.full(BINS, 1e-12, np.float32), (4, 60), mixtures, peaks, counts)
    return (peaks[:, 0, PURITY] > 0).mean()


def test_new_and_shipped_peak_models_tell_a_chirp_from_noise():
    for mixtures in (train_peak_models(signals=60).ravel(), load_peak_models()):
        assert share_judged_sinusoid(scene(1, [(0, chirp(2000, 9000, 0.6))]), mixtures) > 0.9
        assert share_judged_sinusoid(scene(1, []), mixtures) < 0.15
