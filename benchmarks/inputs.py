"""Benchmark audio at 48 kHz: real recordings joined end to end, and three made-up extremes."""

import csv
import random

import numpy as np
import soundfile
import soxr

RATE_HZ = 48_000


def recordings(data, folder, label=None, split="test"):
    with (data / folder / "manifest.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["split"] == split and label in (None, row["label"])
        ]
    return [data / folder / row["path"] for row in rows]


def joined(paths, seconds, seed=0):
    """At an even level, and repeated if there is too little."""
    parts = []
    for path in random.Random(seed).sample(paths, len(paths)):
        samples, rate_hz = soundfile.read(path, dtype="float32")
        parts.append(soxr.resample(samples, rate_hz, RATE_HZ) * (0.02 / (samples.std() + 1e-6)))
        if sum(map(len, parts)) >= seconds * RATE_HZ:
            break
    return np.resize(np.concatenate(parts), seconds * RATE_HZ)


def cicadas(seconds):
    """Synthesised, as the data has no class for them: pulsed, wavering tones that swell and fade."""
    rng, t = np.random.default_rng(0), np.arange(seconds * RATE_HZ) / RATE_HZ
    chorus = rng.normal(0, 0.002, len(t))
    for carrier_hz in rng.uniform(2500, 9000, 8):
        tone = np.sin(2 * np.pi * carrier_hz * t + 40 * np.sin(2 * np.pi * rng.uniform(1, 6) * t))
        pulses = 1 + np.sin(2 * np.pi * rng.uniform(8, 200) * t)
        chorus += 0.01 * tone * pulses * np.sin(np.pi * t / rng.uniform(4, 15)) ** 2
    return chorus.astype(np.float32)


def makers(data, seconds):
    birds = recordings(data, "birds")
    return {
        "rainforest": lambda: joined(recordings(data, "ambience", "rainforest"), seconds),
        "bushland": lambda: joined(recordings(data, "ambience", "bushland"), seconds),
        "spruce forest": lambda: joined(recordings(data, "ambience", "spruce_forest"), seconds),
        "dense birdsong": lambda: joined(birds, seconds),
        "four birds at once": lambda: sum(joined(birds, seconds, seed) for seed in range(1, 5)) / 2,
        "rain": lambda: joined(recordings(data, "esc50", "rain"), seconds),
        "crickets": lambda: joined(recordings(data, "esc50", "crickets"), seconds),
        "cicadas": lambda: cicadas(seconds),
        "white noise": lambda: np.random.default_rng(0).normal(0, 0.05, seconds * RATE_HZ).astype(np.float32),
        "silence": lambda: np.zeros(seconds * RATE_HZ, np.float32),
    }
