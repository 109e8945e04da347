"""What a forest and a cheap microphone do to a sound. Everything is at the pipeline's rate."""

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from edge.audio.samples import RATE_HZ, Samples
from edge.audio.synthetic import wander

Hertz = NDArray[np.floating]
Decibels = NDArray[np.floating]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def change_speed(samples: Samples, factor: float) -> Samples:
    """Above 1 is faster and higher."""
    return np.asarray(soxr.resample(samples, RATE_HZ * factor, RATE_HZ, quality="LQ"), np.float32)


def waver(samples: Samples, rng: Generator) -> Samples:
    """Play at a speed that wanders, which gives an engine another pitch track."""
    speed = np.exp(rng.uniform(0.02, 0.12) * wander(len(samples), log_uniform(rng, 0.5, 2.5), rng))
    at = np.cumsum(speed)
    return np.asarray(np.interp(at[at < len(samples)], np.arange(len(samples)), samples), np.float32)


def reverberate(
    samples: Samples, rng: Generator, decay_s: float, direct_db: float, longest_rise_s: float = 0.04
) -> Samples:
    """Scatter off trunks, with a few echoes off slopes. The result is longer by the tail.

    `decay_s` is the time to fall by 60 dB, and `direct_db` the direct sound's energy over the tail's.
    """
    time_s = np.arange(int(0.8 * decay_s * RATE_HZ) + 2, dtype=np.float32) / RATE_HZ
    envelope = np.exp(-6.9 * time_s / decay_s) * -np.expm1(-time_s / log_uniform(rng, 0.001, longest_rise_s))
    for delay in rng.integers(1, len(time_s), rng.integers(4)):
        spread_s = log_uniform(rng, 0.005, 0.15)
        envelope[delay:] += rng.uniform(0.3, 2) * envelope[delay] * np.exp(-time_s[:-delay] / spread_s)
    response = rng.standard_normal(len(time_s), np.float32) * envelope
    response /= np.linalg.norm(response)
    response[0] = 10 ** (direct_db / 20)
    response /= np.linalg.norm(response)
    length = len(samples) + len(response)
    size = fft.next_fast_len(length, real=True)
    return np.asarray(fft.irfft(fft.rfft(samples, size) * fft.rfft(response, size), size)[:length])


def through_forest(samples: Samples, rng: Generator) -> Samples:
    """A loud sound through a kilometre of trees, which make of a bang a low thud, mostly with a long tail.

    Leaves take the treble, and more of it from later arrivals; soft ground and a small microphone take
    the deepest bass.
    """
    if rng.random() < 0.2:  # from behind a ridge, it swells
        thud = reverberate(samples, rng, rng.uniform(0.6, 2), -30, longest_rise_s=0.5)
    else:
        thud = reverberate(samples, rng, rng.uniform(0.15, 1.5), rng.uniform(-18, 5))
    tail = reverberate(samples, rng, rng.uniform(2, 5), -40, longest_rise_s=0.2)
    tail_db = rng.uniform(-12, 6) if rng.random() < 0.65 else rng.uniform(-35, -12)
    tail = equalise(tail, tail_db - rng.uniform(1, 10) * CURVE_HZ / 1000)
    tail[: len(thud)] += thud[: len(tail)]
    lowest_hz = rng.uniform(40, 600) if rng.random() < 0.75 else 30
    bass_db = -10 * np.log10(1 + (lowest_hz / (CURVE_HZ + 1)) ** rng.uniform(2, 5))
    return equalise(tail, bass_db + distance_db(CURVE_HZ, rng, log_uniform(rng, 4, 35)))


def distance_db(frequency_hz: Hertz, rng: Generator, loss_db_per_khz: float) -> Decibels:
    """Treble lost to air and leaves, along a curve of random shape, and the dip that soft ground makes."""
    loss = loss_db_per_khz * 2 * (frequency_hz / 2000) ** rng.uniform(0.6, 1.5)
    octaves = np.log2((frequency_hz + 1) / log_uniform(rng, 200, 800))
    dip = rng.uniform(0, min(loss_db_per_khz, 10)) * np.exp(-2 * octaves**2)
    return np.asarray(-loss - dip)


def microphone_db(frequency_hz: Hertz, rng: Generator) -> Decibels:
    """A random microphone in a housing: tilted, uneven, and often short of bass or treble."""
    octaves = np.log2((frequency_hz + 30) / 1000)
    gain = rng.normal(0, 1.2) * octaves
    for _ in range(2):
        gain += rng.normal(0, 1.8) * np.cos(rng.uniform(0.7, 4) * octaves + rng.uniform(0, 2 * np.pi))
    if rng.random() < 0.35:
        gain -= 10 * np.log10(1 + (log_uniform(rng, 70, 450) / (frequency_hz + 1)) ** rng.choice((2, 4)))
    if rng.random() < 0.3:
        # 8, 11.025 and 16 kHz sampling
        edge_hz = rng.choice((3700, 3700, 5200, 5600, 7400))
        gain -= np.clip((frequency_hz - edge_hz) / 5, 0, 90)
    return np.asarray(gain)


CURVE_HZ = np.concatenate(([0], np.geomspace(20, RATE_HZ / 2, 255)))
"""Frequencies at which to draw a curve for `equalise`."""


def equalise(samples: Samples, gain_db: Decibels) -> Samples:
    """Filter by a curve given at `CURVE_HZ`, such as `distance_db(CURVE_HZ, ...)`."""
    size = fft.next_fast_len(len(samples) + 1024, real=True)
    gain = np.interp(fft.rfftfreq(size, 1 / RATE_HZ), CURVE_HZ, 10 ** (gain_db / 20)).astype(np.float32)
    return np.asarray(fft.irfft(fft.rfft(samples, size) * gain, size)[: len(samples)])


def overdrive(samples: Samples, excess_db: float) -> Samples:
    """Clip the top `excess_db` off the peak."""
    limit = np.abs(samples).max() * np.float32(10 ** (-excess_db / 20))
    return np.asarray(np.clip(samples, -limit, limit))


def coloured_noise(length: int, rng: Generator) -> Samples:
    """Noise between white and brown, with an RMS of 1."""
    slope_db = -rng.uniform(0, 6) * np.log2(1 + CURVE_HZ / log_uniform(rng, 20, 1000))
    noise = equalise(rng.standard_normal(length, np.float32), slope_db)
    return np.asarray(noise / noise.std())


def mix(foreground: Samples, background: Samples, snr_db: float, at: int = 0) -> Samples:
    """Add the sound from sample `at`, with its loudest 0.5 s `snr_db` over the background's mean power."""
    foreground = foreground[: len(background) - at]
    span = min(RATE_HZ // 2, len(foreground))
    energy = np.concatenate(([0], np.cumsum(np.square(foreground), dtype=np.float64)))
    loudest = float((energy[span:] - energy[:-span]).max() / span)
    ratio = (float(np.mean(np.square(background))) + 1e-20) / (loudest + 1e-20)
    mixed = background.copy()
    mixed[at : at + len(foreground)] += foreground * np.float32(np.sqrt(ratio) * 10 ** (snr_db / 20))
    return mixed
