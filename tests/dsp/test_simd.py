import numba
import numpy as np

from edge.dsp.simd import WIDTH, aligned, highest, load, log, transpose


@numba.njit(cache=True)
def turned(values, rows, out):
    transpose(values, rows, 3, out, 0)
    return highest(load(out, WIDTH))


def test_a_transposed_tile_has_each_row_in_a_lane():
    rng = np.random.default_rng(0)
    values, rows, out = rng.standard_normal(500, np.float32), rng.integers(0, 400, WIDTH), aligned(WIDTH**2)
    expected = values[rows + 3 + np.arange(WIDTH)[:, None]]
    assert turned(values, rows, out) == expected[1].max()
    assert np.array_equal(out, expected.ravel())
    assert out.ctypes.data % 64 == 0


def test_the_logarithm_is_right_to_its_last_bits():
    values = np.concatenate([np.geomspace(2e-38, 3e38, 999), np.linspace(0.5, 2, 999)], dtype=np.float32)
    np.testing.assert_allclose([log(value) for value in values], np.log(values, dtype=float), rtol=4e-7)
