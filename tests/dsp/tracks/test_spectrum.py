import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.dsp.tracks import spectrum
from edge.dsp.tracks.spectrum import BINS, FRAME, HOP
from tests.dsp.tracks.signals import chirp


def test_spectra_match_numpy():
    samples = np.random.default_rng(0).normal(size=spectrum.samples_needed(128)).astype(np.float32)
    spectra = spectrum.empty_spectra(128)
    spectrum.transform(samples, spectra)
    frames = sliding_window_view(samples, FRAME)[::HOP] * np.hanning(FRAME + 1)[:-1] * 4 / FRAME
    expected = np.fft.rfft(np.fft.ifftshift(frames, axes=1))[:, 1:BINS].T
    real, imaginary, power = spectra[:, 1:, 1:]
    np.testing.assert_allclose(real + 1j * imaginary, expected, atol=1e-5)
    np.testing.assert_allclose(power, np.abs(expected) ** 2, atol=1e-5)


def test_decimation_keeps_a_dove_and_stops_what_would_alias_onto_it():
    def peak(hz):
        out = np.empty(1000, np.float32)
        spectrum.decimate(chirp(hz, hz, 1, amplitude=1)[1000:].astype(np.float32), out)
        return np.abs(out).max()

    assert 0.99 < peak(450) < 1.01
    assert peak(6000 - 450) < 1e-3
