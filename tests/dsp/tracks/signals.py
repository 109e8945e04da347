"""Synthetic notes with known frequencies."""

import numpy as np

from edge.audio.samples import RATE_HZ


def chirp(from_hz, to_hz, seconds, amplitude=0.1):
    n = round(seconds * RATE_HZ)
    ramp = np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]) / (0.003 * RATE_HZ), 1)
    return amplitude * ramp * np.sin(2 * np.pi * np.cumsum(np.linspace(from_hz, to_hz, n)) / RATE_HZ)


def scene(seconds, notes, noise=0.01, seed=0):
    """White noise with each (start_s, samples) added."""
    samples = np.random.default_rng(seed).normal(0, noise, round(seconds * RATE_HZ))
    for start_s, note in notes:
        at = round(start_s * RATE_HZ)
        samples[at : at + len(note)] += note
    return samples.astype(np.float32)


def song(motif, seconds=6.0, seed=0, pitch=1.0):
    """A motif of (from_hz, to_hz, seconds) sung over and over, never quite the same."""
    rng, notes, at = np.random.default_rng(seed), [], 0.3
    while at < seconds - 0.6:
        from_hz, to_hz, length = motif[len(notes) % len(motif)]
        waver = pitch * rng.uniform(0.98, 1.02)
        notes.append((at, chirp(from_hz * waver, to_hz * waver, length * rng.uniform(0.9, 1.1))))
        at += length + rng.uniform(0.08, 0.12)
    return scene(seconds, notes, 0.003, seed)


def in_chunks(stage, samples, cuts):
    pieces = np.split(samples, sorted(cuts))
    return [item for piece in pieces for item in stage.push(piece)] + stage.flush()
