"""Synthetic sounds that are no threat: a faulty microphone, and the saw's and shot's nearest relatives."""

import numpy as np
from numpy.random import Generator

from edge.audio.samples import RATE_HZ, Doubles, Samples
from edge.audio.synthetic import engine, wander
from edge.training.augment import CURVE_HZ, coloured_noise, equalise, log_uniform, overdrive, reverberate

_LENGTH = 5 * RATE_HZ


def noise(rng: Generator) -> Samples:
    if rng.random() < 0.25:
        return rng.standard_normal(_LENGTH, np.float32)
    swell = np.exp(rng.uniform(0, 0.4) * wander(_LENGTH, log_uniform(rng, 0.3, 3), rng))
    return (coloured_noise(_LENGTH, rng) * swell).astype(np.float32)


def clicks(rng: Generator) -> Samples:
    sound = np.zeros(_LENGTH, np.float32)
    width = int(log_uniform(rng, 1, 300))
    shape = (np.ones(width), rng.standard_normal(width), np.exp(-5 * np.arange(width) / width))
    click = shape[rng.integers(3)]
    period = RATE_HZ if rng.random() < 0.3 else int(log_uniform(rng, 0.05, 4) * RATE_HZ)
    for at in range(int(rng.integers(period)), _LENGTH - width, period):
        sound[at : at + width] = click
    return sound


def hum(rng: Generator) -> Samples:
    """Mains and its harmonics, or any other tone too steady for a hand-held engine."""
    pitch_hz = rng.choice((50, 60, 100, 120, log_uniform(rng, 40, 2000)))
    phase = np.arange(2048) * (2 * np.pi / 2048)
    orders = np.arange(1, 2 + min(int(log_uniform(rng, 0.5, 60)), 8000 // pitch_hz), rng.integers(1, 3))
    levels = orders ** -rng.uniform(0, 2) * np.exp(rng.uniform(0, 1) * rng.standard_normal(len(orders)))
    cycle = levels @ np.sin(np.outer(orders, phase))
    at = np.arange(_LENGTH) * (2 * np.pi * pitch_hz / RATE_HZ) % (2 * np.pi)
    return np.asarray(np.interp(at, np.append(phase, 2 * np.pi), np.append(cycle, 0)), np.float32)


def splices(rng: Generator) -> Samples:
    """Noise with lost blocks, jumps in gain and offset, and perhaps clipping."""
    sound = noise(rng)
    for at in rng.integers(_LENGTH, size=rng.integers(1, 5)):
        part = sound[at : at + int(log_uniform(rng, 0.005, 4) * RATE_HZ)]
        part *= rng.choice((0, 1, log_uniform(rng, 0.03, 30)))
        part += rng.choice((0, rng.normal(0, 20)))
    return overdrive(sound, rng.uniform(0, 30)) if rng.random() < 0.3 else sound


def knocks(rng: Generator) -> Samples:
    """Struck wood, or a drop on the housing: a few ringing modes, alone or in a woodpecker's roll."""
    time_s = np.arange(RATE_HZ // 5) / RATE_HZ
    knock = np.zeros(len(time_s))
    pitch_hz, ring_s = log_uniform(rng, 150, 1500), log_uniform(rng, 0.003, 0.03)
    for ratio in (1, *rng.uniform(1.3, 5, 4)):
        knock += rng.random() * np.sin(2 * np.pi * pitch_hz * ratio * time_s) * np.exp(-time_s / ring_s)
    rolling = rng.random() < 0.4
    gaps_s = np.full(rng.integers(6, 30), rng.uniform(0.04, 0.09)) if rolling else rng.exponential(0.7, 6)
    sound = np.zeros(_LENGTH + len(knock), np.float32)
    for at in (np.cumsum(gaps_s) * RATE_HZ).astype(int) % _LENGTH:
        sound[at : at + len(knock)] += knock * rng.uniform(0.7 if rolling else 0.2, 1)
    return sound


def drumming(rng: Generator) -> Samples:
    """A woodpecker's roll, which often quickens and fades. Among trees it blurs into a burst with a tail."""
    count = int(log_uniform(rng, 6, 32))
    gaps_s = rng.uniform(0.04, 0.075) * np.linspace(1, rng.uniform(0.55, 1.05), count)
    levels_db = -rng.uniform(0, 24) * np.linspace(0, 1, count) ** rng.uniform(1, 3) + rng.normal(0, 1, count)
    return _pecks(np.cumsum(gaps_s), levels_db, log_uniform(rng, 0.003, 0.02), rng)


def double_knock(rng: Generator) -> Samples:
    """The large woodpeckers of the tropics strike twice. From afar, only that tells them from a shot."""
    times_s = np.array((0.02, 0.02 + rng.uniform(0.06, 0.105)))
    pair = _pecks(times_s, np.array((0, rng.uniform(-6, 2))), log_uniform(rng, 0.002, 0.009), rng)
    pair = reverberate(pair[: RATE_HZ // 4], rng, rng.uniform(0.5, 1.4), rng.uniform(-4, 7))
    return equalise(pair, -rng.uniform(2, 14) * CURVE_HZ / 1000)


def _pecks(times_s: Doubles, levels_db: Doubles, ring_s: float, rng: Generator) -> Samples:
    """A bill on one trunk."""
    time_s = np.arange(RATE_HZ // 10) / RATE_HZ
    pitch_hz = log_uniform(rng, 350, 1400)
    ringing = np.zeros(len(time_s))
    for ratio in (1, *rng.uniform(0.6, 4, 5)):
        ringing += rng.random() / ratio * np.sin(2 * np.pi * pitch_hz * ratio * time_s)
    rasp = _band(len(time_s), pitch_hz, rng.uniform(0.5, 2), rng) * log_uniform(rng, 0.4, 8)
    strike = (ringing + rasp) * np.exp(-time_s / ring_s)
    sound = np.zeros(3 * RATE_HZ, np.float32)
    for at, level_db in zip((times_s * RATE_HZ).astype(int), levels_db, strict=True):
        sound[at : at + len(strike)] += strike * 10 ** (level_db / 20)
    return sound


def bursts(rng: Generator) -> Samples:
    """Wings, a splash or wind on the microphone: noise that swells or holds, where a shot's only dies."""
    sound = _band(_LENGTH, log_uniform(rng, 60, 4000), rng.uniform(0.7, 4), rng)
    envelope = np.zeros(_LENGTH)
    for at in rng.integers(3 * RATE_HZ, size=rng.integers(1, 5)):
        spans_s = (0, log_uniform(rng, 0.03, 0.4), log_uniform(rng, 0.04, 0.8), log_uniform(rng, 0.01, 0.5))
        corners = at + np.cumsum(spans_s) * RATE_HZ
        envelope += np.interp(np.arange(_LENGTH), corners, (0, rng.uniform(0.6, 1), 1, 0)) ** 2
    flutter = np.exp(rng.uniform(0, 0.7) * wander(_LENGTH, log_uniform(rng, 5, 60), rng))
    return np.asarray(sound * envelope * flutter, np.float32)


def taps(rng: Generator) -> Samples:
    """Rain or an insect on the recorder's case: sharp clicks with a thump, and no tail."""
    time_s = np.arange(RATE_HZ // 8) / RATE_HZ
    sound = np.zeros(_LENGTH + len(time_s), np.float32)
    case_hz, ring_s = log_uniform(rng, 80, 900), log_uniform(rng, 0.004, 0.025)
    for at in rng.integers(_LENGTH, size=int(log_uniform(rng, 1, 60))):
        thump = np.sin(2 * np.pi * case_hz * rng.uniform(0.8, 1.25) * time_s) * np.exp(-time_s / ring_s)
        click = rng.standard_normal(len(time_s)) * np.exp(-time_s / (ring_s * rng.uniform(0.1, 0.7)))
        sound[at : at + len(time_s)] += (thump * rng.random() + click) * log_uniform(rng, 0.05, 1)
    return sound


def drips(rng: Generator) -> Samples:
    """Water into a puddle: a splash, and then a bubble that rings higher as it rises."""
    time_s = np.arange(RATE_HZ // 4) / RATE_HZ
    sound = np.zeros(_LENGTH + 2 * len(time_s), np.float32)
    for at in rng.integers(_LENGTH, size=int(log_uniform(rng, 1, 20))):
        splash = _band(len(time_s), log_uniform(rng, 400, 4000), 3, rng) * log_uniform(rng, 0.05, 1)
        sound[at:][: len(time_s)] += splash * np.exp(-time_s / log_uniform(rng, 0.002, 0.03))
        cycles = log_uniform(rng, 250, 2000) * time_s * (1 + log_uniform(rng, 0.5, 10) * time_s)
        bubble = np.sin(2 * np.pi * cycles) * np.exp(-time_s / log_uniform(rng, 0.008, 0.05))
        sound[at + rng.integers(RATE_HZ // 12) :][: len(time_s)] += bubble * rng.uniform(0.3, 1)
    return sound


def treefall(rng: Generator) -> Samples:
    """Wood cracks, faster and faster, and then a crash builds up, where a shot is loudest at once."""
    time_s, crash_s = np.arange(_LENGTH) / RATE_HZ, rng.uniform(1.5, 3)
    since_s = np.maximum(time_s - crash_s, 0)
    envelope = -np.expm1(-since_s / log_uniform(rng, 0.04, 0.3)) * np.exp(-since_s / rng.uniform(0.15, 0.7))
    envelope *= np.exp(rng.uniform(0.3, 0.8) * wander(_LENGTH, rng.uniform(10, 40), rng)) / envelope.max()
    crack = np.exp(-time_s[: RATE_HZ // 10] / log_uniform(rng, 0.003, 0.015))
    for at_s in rng.triangular(0, crash_s, crash_s + 1, rng.integers(4, 25)):
        envelope[int(at_s * RATE_HZ) :][: len(crack)] += crack * log_uniform(rng, 0.3, 3)
    return np.asarray(_band(_LENGTH, rng.uniform(400, 1500), rng.uniform(1.2, 3), rng) * envelope, np.float32)


def _band(length: int, centre_hz: float, width_octaves: float, rng: Generator) -> Samples:
    """Noise with an RMS of 1."""
    octaves = np.log2((CURVE_HZ + 1) / centre_hz) / width_octaves
    band = equalise(rng.standard_normal(length, np.float32), -15 * np.log10(1 + octaves**4))
    return np.asarray(band / band.std())


def motor(rng: Generator) -> Samples:
    """A governed or slow engine. It shares the saw's model, so sounding synthetic is no clue."""
    governed = rng.random() < 0.5
    drift = (0.004 if governed else 0.12) * rng.random() * wander(_LENGTH, rng.uniform(0.2, 0.7), rng)
    firing_hz = log_uniform(rng, 20, 125 if governed else 75) * np.exp(drift)
    return engine(firing_hz, np.exp(0.2 * wander(_LENGTH, 1, rng)), rng)


def lorry(rng: Generator) -> Samples:
    """A diesel on a rough road: it labours up through each gear, and its speed sways with the ruts."""
    gear = (np.arange(_LENGTH) / RATE_HZ / rng.uniform(2, 9) + rng.random()) % 1
    climb = rng.uniform(-0.1, 0.35) * np.minimum(gear / 0.9, (1 - gear) / 0.1)
    sway = log_uniform(rng, 0.005, 0.08) * wander(_LENGTH, rng.uniform(0.7, 3), rng)
    firing_hz = log_uniform(rng, 28, 80) * np.exp(climb + sway)
    return engine(firing_hz, np.exp(0.3 * wander(_LENGTH, 1, rng)), rng)


def bellows(rng: Generator) -> Samples:
    """Cattle, howls and hoots have a saw's pitch. But a breath ends, where an engine runs down."""
    pitch_hz, time = log_uniform(rng, 90, 450), np.arange(_LENGTH)
    octaves, loudness = np.zeros(_LENGTH), np.zeros(_LENGTH)
    span_s, at = log_uniform(rng, 0.2, 2.2), int(rng.integers(RATE_HZ))
    while at < _LENGTH:
        corners = at + np.array((0, 0.15, 0.5, 0.85, 1)) * span_s * rng.uniform(0.7, 1.3) * RATE_HZ
        contour = rng.normal((-0.2, 0, 0, 0, -0.15), (0.15, 0.05, 0.05, 0.05, 0.12))
        octaves[at:] = np.interp(time[at:], corners, contour)
        loudness += np.interp(time, corners, np.array((0, 1, 1, 1, 0)) * rng.uniform(0.4, 1, 5))
        at = int(corners[-1] + log_uniform(rng, 0.15, 3) * RATE_HZ)
    octaves += log_uniform(rng, 0.003, 0.03) * wander(_LENGTH, rng.uniform(6, 25), rng)
    return engine(pitch_hz * 2**octaves, loudness, rng)


def buzz(rng: Generator) -> Samples:
    """A fly or a bee at the microphone. Its pitch darts, and its level swings as it circles."""
    darts = log_uniform(rng, 0.01, 0.06) * wander(_LENGTH, rng.uniform(3, 12), rng)
    drift = rng.uniform(0, 0.06) * wander(_LENGTH, 0.7, rng)
    loudness = np.exp(rng.uniform(0.5, 1.2) * wander(_LENGTH, log_uniform(rng, 1, 6), rng))
    return engine(log_uniform(rng, 120, 600) * np.exp(darts + drift), loudness, rng)


FAULTS = (noise, clicks, hum, splices)
"""These arise in the microphone, and so never pass through the forest."""
LOOK_ALIKES = (motor, lorry, bellows, buzz)
TRANSIENTS = (knocks, drumming, double_knock, double_knock, bursts, taps, drips, treefall)
"""What a forest holds that passes for a shot, and that recordings of birds have too little of.
The double knock is the likeliest to, so it is drawn twice as often."""
AS_HEARD = (taps, drips, double_knock)
"""These have all the reverberation that they should. With more, they would be shots."""
