"""A chainsaw and a gunshot from simple physics, for training and the demo. Both are dry and peak at 1."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ, Samples

Signal = NDArray[np.float64]

_CONTROL_HZ = 200


def chainsaw(seconds: float, rng: Generator) -> Samples:
    """A two-stroke engine that races, bogs down in the cut, and drops towards idle between cuts."""
    firing_hz = _throttle(seconds, rng)
    return engine(firing_hz, (firing_hz / firing_hz.max()) ** rng.uniform(0.8, 1.8), rng)


def engine(firing_hz: Signal, loudness: Signal, rng: Generator) -> Samples:
    """Exhaust pulses and the noise that each drives, through a muffler. One input value a sample."""
    turns = np.cumsum(firing_hz) / RATE_HZ
    cycle = turns.astype(np.intp)
    phase = turns - cycle
    strength = np.abs(1 + rng.uniform(0.03, 0.3) * rng.standard_normal(cycle[-1] + 1))[cycle]
    width = rng.uniform(0.01, 0.05)
    pulses = phase / width * np.exp(-phase / width) * strength
    rush = rng.standard_normal(len(phase)) * (0.3 + np.exp(-phase / 0.25)) * rng.uniform(0.005, 0.06)
    source = (pulses - pulses.mean() + rush) * loudness
    return _resonate(source, rng, low_hz=rng.uniform(150, 900), high_hz=rng.uniform(3000, 9000))


def gunshot(rng: Generator) -> Samples:
    """Two seconds: perhaps a bullet's crack, then the muzzle blast and its roll through the trees."""
    time_s = np.arange(2 * RATE_HZ) / RATE_HZ
    since_s = np.maximum(time_s - rng.uniform(0.02, 0.2), 0)
    # Friedlander's blast wave, whose positive phase lengthens with the charge.
    positive_s = rng.uniform(0.0004, 0.002)
    blast = (1 - since_s / positive_s) * np.exp(-since_s / positive_s) * (since_s > 0)
    roll = np.exp(-since_s / rng.uniform(0.02, 0.08))
    roll += rng.uniform(0.05, 0.4) * np.exp(-since_s / rng.uniform(0.12, 0.35))
    scatter = rng.standard_normal(len(time_s)) * roll * (since_s > 0) * rng.uniform(0.1, 0.4)
    sound = blast + _resonate(scatter, rng, rng.uniform(40, 200), rng.uniform(400, 2500)) * scatter.max()
    if rng.random() < 0.3:
        sound[240:250] += np.linspace(1, -1, 10) * rng.uniform(0.2, 1)  # a supersonic bullet's N-wave
    return _resonate(sound, rng, low_hz=rng.uniform(30, 150), high_hz=rng.uniform(3000, 10_000))


def wander(length: int, rate_hz: float, rng: Generator) -> Signal:
    """A random curve of about unit size that changes `rate_hz` times a second."""
    knots = rng.standard_normal(int(length / RATE_HZ * rate_hz) + 2)
    return np.asarray(np.interp(np.arange(length) * (rate_hz / RATE_HZ), np.arange(len(knots)), knots))


def _throttle(seconds: float, rng: Generator) -> Signal:
    """Firings a second, for each sample: about 2,800 rpm at idle, 9,000 in the cut and 12,500 free."""
    idle_hz, free_hz = rng.uniform(42, 58), rng.uniform(170, 235)
    cut_hz = free_hz * rng.uniform(0.62, 0.85)
    targets: list[float] = []
    while len(targets) < seconds * _CONTROL_HZ:
        stages = [(free_hz, rng.uniform(0.3, 1.2))]
        if rng.random() < 0.65:
            stages += [(cut_hz * rng.uniform(0.88, 1.1), rng.uniform(0.4, 1.5)) for _ in range(3)]
        if rng.random() < 0.7:
            stages.append((idle_hz, rng.uniform(0.2, 0.9)))
        for target_hz, span_s in stages:
            targets += [target_hz] * int(span_s * _CONTROL_HZ)
    rise_s, fall_s = rng.uniform(0.1, 0.3), rng.uniform(0.25, 0.7)
    speeds = [rng.uniform(idle_hz, free_hz)]
    for target_hz in targets:
        inertia_s = rise_s if target_hz > speeds[-1] else fall_s
        speeds.append(speeds[-1] + (target_hz - speeds[-1]) / (inertia_s * _CONTROL_HZ))
    length = round(seconds * RATE_HZ)
    smooth_hz = np.interp(np.arange(length) * (_CONTROL_HZ / RATE_HZ), np.arange(len(speeds)), speeds)
    return np.asarray(smooth_hz * (1 + rng.uniform(0.003, 0.02) * wander(length, rng.uniform(4, 14), rng)))


def _resonate(sound: Signal, rng: Generator, low_hz: float, high_hz: float) -> Samples:
    """Pass a band, with a few random resonances. Every filter is causal, so an onset stays sharp."""
    s = 1j * np.fft.rfftfreq(len(sound), 1 / RATE_HZ).astype(np.float32)
    response = np.ones_like(s)
    for centre_hz in (200 * 20 ** rng.random(3)).tolist():
        damping = s * (centre_hz / rng.uniform(1.5, 5))
        response += rng.uniform(0, 2.5) * damping / (s * s + damping + centre_hz**2)
    response *= s / (s + low_hz) * high_hz / (s + high_hz)
    shaped = np.fft.irfft(np.fft.rfft(sound.astype(np.float32), norm="forward") * response, len(sound))
    return np.asarray(shaped / np.abs(shaped).max(), np.float32)
