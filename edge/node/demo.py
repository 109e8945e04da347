"""The demo's scene. Every sound in it is synthesised; it says nothing about accuracy."""

from pathlib import Path

import numpy as np
import soundfile

from edge.audio import synthetic, synthetic_song
from edge.audio.samples import RATE_HZ, Samples

DESCRIPTION = (
    f"A synthesised scene of 40 s: a bird ({synthetic_song.SPECIES}) at 2 s, a gunshot at 18 s"
    " and a chainsaw at 26 s. It goes through the real pipeline and models."
)


def scene() -> Samples:
    rng = np.random.default_rng(1)
    spectrum = np.fft.rfft(rng.normal(size=40 * RATE_HZ))
    breeze = np.fft.irfft(spectrum / np.sqrt(np.fft.rfftfreq(40 * RATE_HZ, 1 / RATE_HZ) + 50))
    samples: Samples = (0.002 * breeze / breeze.std()).astype(np.float32)
    for start_s, level, sound in (
        (2, 0.1, synthetic_song.song()),
        (18, 0.7, synthetic.gunshot(np.random.default_rng(1))),
        (26, 0.3, synthetic.chainsaw(10, rng)),
    ):
        samples[start_s * RATE_HZ :][: len(sound)] += level * sound
    return samples


def write_scene(path: Path) -> None:
    soundfile.write(path, scene(), RATE_HZ)
