import numpy as np
import pytest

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
    assert health_of(0 * SECONDS).flat
    quiet = health_of(noise(5, 1e-5))
    assert not quiet.flat
    assert quiet.noise_floor_db == pytest.approx(-100, abs=0.5)
