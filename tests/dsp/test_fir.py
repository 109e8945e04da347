import numpy as np
import pytest

from edge.dsp.fir import add_filtered


def test_it_adds_what_numpy_correlates_and_never_reads_past_the_samples():
    rng = np.random.default_rng(0)
    samples, taps = rng.standard_normal(2500, np.float32), rng.standard_normal(12, np.float32)
    add_filtered(samples, taps, out := np.ones(2489, np.float32))
    np.testing.assert_allclose(out, 1 + np.correlate(samples, taps), atol=1e-5)
    with pytest.raises(ValueError, match="no further"):
        add_filtered(samples[1:], taps, out)
