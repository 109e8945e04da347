import numpy as np
import pytest

from edge.audio import synthetic
from edge.audio.health import Health
from edge.audio.samples import RATE_HZ
from tests.samples import noise

SECONDS = np.arange(5 * RATE_HZ) / RATE_HZ


def health_of(*channels):
    health, frames = Health(), np.stack(channels, axis=1).astype(np.float32)
    for block in np.split(frames, 10):
        health.push_frames(block)
        health.push_samples(block.mean(axis=1))
    health.inspect(frames.mean(axis=1))
    return health


def with_spikes(positions):
    samples = noise(5)
    samples[positions] = 0.5
    return samples


@pytest.mark.parametrize(
    ("channels", "faults"),
    [
        ([noise(5)], ()),
        ([noise(5) + 0.05 * np.sin(2 * np.pi * 3000 * SECONDS)], ()),
        ([with_spikes([3000, 11_000, 40_000, 47_000, 90_000, 99_000])], ()),
        ([noise(5) + 0.01 * np.sin(2 * np.pi * 50.1 * SECONDS)], ("hum",)),
        ([noise(5) + 0.01 * np.sin(2 * np.pi * 180 * SECONDS)], ("hum",)),
        ([with_spikes(slice(5000, None, RATE_HZ))], ("clicks",)),
        ([np.clip(noise(5, 1), -1, 1)], ("clipping",)),
        ([noise(5), 0 * SECONDS + 0.2], ("dead_channel",)),
    ],
    ids=["noise", "insect", "drips", "50 Hz", "60 Hz", "clicks", "clipping", "dead channel"],
)
def test_faults_are_named_and_nature_is_not(channels, faults):
    assert health_of(*channels).faults == faults


def test_zeros_are_flat_but_a_very_quiet_forest_is_not():
    assert health_of(0 * SECONDS).deafness == "flat"
    quiet = health_of(noise(5, 1e-5))
    assert not quiet.deafness
    assert quiet.noise_floor_db == pytest.approx(-100, abs=0.5)


def hum(hertz):
    return np.sin(2 * np.pi * hertz * SECONDS)


LAST_BIT = np.random.default_rng(0).integers(-1, 2, len(SECONDS))


@pytest.mark.parametrize(
    ("channels", "deafness"),
    [
        ([LAST_BIT / 2**15], "flat"),
        ([LAST_BIT / 2**23 + 0.25, 0 * SECONDS], "flat"),
        ([np.round(noise(5, 2)) / 2**15], None),
        ([LAST_BIT / 2**15, noise(5)], None),
        ([hum(50)], "hum"),
        ([np.clip(9 * hum(60.3) + noise(5), -1, 1)], "hum"),
        ([np.sign(hum(49.8))], "hum"),
        ([0.05 * hum(50) + noise(5)], None),
        ([hum(3000)], None),
        ([np.clip(5 * synthetic.chainsaw(5, np.random.default_rng(0)), -1, 1)], None),
    ],
    ids=[
        "16 bits",
        "24 bits",
        "quiet",
        "one good",
        "sine",
        "clipped",
        "square",
        "mild",
        "insect",
        "near saw",
    ],
)
def test_only_the_last_bit_or_only_full_scale_hum_is_deaf(channels, deafness):
    assert health_of(*channels).deafness == deafness
