"""Training windows, mixed from cached mel power: far cheaper than mixing audio."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.detectors.species.features import BANDS, FRAMES, features
from edge.models.runner import Floats
from edge.training.species.spectra import BAND_HZ, Spectrum

TRANSPOSED = "transposed song"

_OWN_PITCH_SPREAD = 0.04
# Few strangers are at hand; transposed far, each stands for many.
_STRANGE_PITCH_SPREAD = 0.15
# Shares of the windows: our species, the same transposed out of recognition, others, backgrounds.
_SHARES = np.cumsum([0.66, 0.06, 0.16, 0.12])
_SECOND_BIRD_SHARE = 0.35
_SNR_DB = (12.0, 42.0)


class Pool:
    """Spectra to draw from, with labels and their recordists evened out."""

    def __init__(self, spectra: Sequence[Spectrum]) -> None:
        self.spectra = spectra
        files = Counter((s.label, s.group) for s in spectra)
        groups = Counter(label for label, _ in files)
        weights = np.array(
            [len(s.power) ** 0.3 / files[s.label, s.group] ** 0.6 / groups[s.label] ** 0.6 for s in spectra]
        )
        self._cumulative = np.cumsum(weights / weights.sum())

    def draw(self, rng: np.random.Generator) -> Spectrum:
        return self.spectra[int(np.searchsorted(self._cumulative[:-1], rng.random()))]


class Mixer:
    """Draws windows as a node would hear them, with the share of each class in them.

    Every label of `others` and `backgrounds` is a class of its own after the species: one
    class for all that is not ours would be a shape no linear head can cut out.
    """

    def __init__(
        self,
        classes: Sequence[str],
        birds: Sequence[Spectrum],
        others: Sequence[Sequence[Spectrum]],
        backgrounds: Sequence[Spectrum],
        seed: int,
    ) -> None:
        self._index = {label: i for i, label in enumerate(classes)}
        self._birds = Pool(birds)
        self._others = [Pool(spectra) for spectra in others if spectra]
        variety = np.sqrt([len({s.label for s in pool.spectra}) for pool in self._others])
        self._other_shares = variety / variety.sum()
        self._backgrounds = Pool(backgrounds)
        self._rng = np.random.default_rng(seed)
        self._hiss = self._rng.standard_gamma(2, (32 * FRAMES, BANDS), np.float32) / 2
        lag = np.subtract.outer(np.arange(FRAMES), np.arange(FRAMES))
        self._tails = [
            np.where(lag > 0, (1 - decay) * decay ** np.abs(lag), 0).astype(np.float32)
            for decay in (0.6, 0.75, 0.85, 0.92)
        ]

    def batch(self, size: int) -> tuple[Floats, Floats]:
        """Inputs [size, *INPUT_SHAPE] and targets [size, classes], whose rows sum to one."""
        targets = np.zeros((size, len(self._index)), np.float32)
        return np.stack([self._example(row) for row in targets]), targets

    def bird(self) -> Floats:
        """One input with a single species in it."""
        return self._finish(self._place(self._voice(self._birds.draw(self._rng), _OWN_PITCH_SPREAD)))

    def stranger(self) -> Floats:
        """One input of another sound or a background."""
        pools = [*self._others, self._backgrounds]
        spectrum = pools[self._rng.integers(len(pools))].draw(self._rng)
        return self._finish(self._place(self._voice(spectrum, _OWN_PITCH_SPREAD)))

    def _example(self, target: Floats) -> Floats:
        rng = self._rng
        kind = rng.random()
        if kind < _SHARES[0]:
            spectrum = self._birds.draw(rng)
            power = self._voice(spectrum, _OWN_PITCH_SPREAD)
            if rng.random() < _SECOND_BIRD_SHARE:
                second, gain_db = self._birds.draw(rng), rng.uniform(-15, 0)
                power += self._voice(second, _OWN_PITCH_SPREAD) * 10 ** (gain_db / 10)
                target[self._index[second.label]] = 10 ** (gain_db / 40)
            power = self._place(power)
        elif kind < _SHARES[1]:
            spectrum = replace(self._birds.draw(rng), label=TRANSPOSED)
            power = self._voice(spectrum, 0.05, rng.choice([0.6, 1.6]))
            power = self._place(power[:: rng.choice([1, -1])].copy())
        elif kind < _SHARES[2]:
            spectrum = self._others[rng.choice(len(self._others), p=self._other_shares)].draw(rng)
            power = self._place(self._voice(spectrum, _STRANGE_PITCH_SPREAD))
        else:
            spectrum = self._backgrounds.draw(rng)
            power = self._voice(spectrum, _STRANGE_PITCH_SPREAD)
            if rng.random() < 0.5:
                power = self._place(power)
        target[self._index[spectrum.label]] += 1
        target /= target.sum()
        return self._finish(power)

    def _crop(self, spectrum: Spectrum, centre: int, pitch_spread: float, pitch: float = 1) -> Floats:
        rng = self._rng
        steps = (np.arange(FRAMES) - rng.uniform(0.1, 0.9) * FRAMES) * rng.lognormal(0, 0.1)
        frames = centre + np.rint(steps).astype(int)
        frames -= min(frames[0], 0) + max(frames[-1] - len(spectrum.power) + 1, 0)
        power = spectrum.power.take(frames, axis=0, mode="wrap")
        source = np.interp(BAND_HZ / (pitch * rng.lognormal(0, pitch_spread)), BAND_HZ, np.arange(BANDS))
        warp = np.maximum(1 - np.abs(np.arange(BANDS)[:, None] - source), 0)
        shifted: Floats = power @ warp.astype(np.float32)
        return shifted

    def _voice(self, spectrum: Spectrum, pitch_spread: float, pitch: float = 1) -> Floats:
        """A window round a likely call, in another voice and wood, with its peak at one."""
        rng = self._rng
        power = self._crop(spectrum, spectrum.likely_frame(rng), pitch_spread, pitch)
        if rng.random() < 0.3:
            power += rng.uniform(0.05, 1) * (self._tails[rng.integers(len(self._tails))] @ power)
        power *= self._colour(4.0)
        power /= (power.max(axis=0) * spectrum.focus).max() + 1e-30
        return power

    def _place(self, voice: Floats) -> Floats:
        """Lay a background under a voice: ambience, or the lull in a bird recording."""
        rng = self._rng
        if rng.random() < 0.15:
            return voice
        if rng.random() < 0.4:
            source = self._birds.draw(rng)
            noise = self._crop(source, source.quiet_frame, _STRANGE_PITCH_SPREAD)
        else:
            source = self._backgrounds.draw(rng)
            noise = self._crop(source, int(rng.integers(len(source.power))), _STRANGE_PITCH_SPREAD)
        noise *= self._colour(6.0)
        mean = noise.mean(axis=0)
        # Bands that the background's recorder cut off would tell the net where it came from.
        hiss = np.median(mean) * 10 ** rng.uniform(-2.5, -0.3)
        noise += hiss * self._hiss[rng.integers(len(self._hiss) - FRAMES) :][:FRAMES]
        peaks = voice.max(axis=0)
        calls = np.maximum(peaks - 6 * voice.mean(axis=0), 0) + 1e-3 * peaks
        masking = max(calls @ (mean + hiss) / (calls.sum() + 1e-30), 0.05 * mean.mean())
        voice += noise * np.float32(10 ** (-rng.uniform(*_SNR_DB) / 10) / (masking + 1e-30))
        return voice

    def _colour(self, spread_db: float) -> Floats:
        knots = self._rng.normal(0, spread_db, 5)
        gain_db = np.interp(np.arange(BANDS), np.linspace(0, BANDS - 1, 5), knots)
        return np.asarray(10 ** (gain_db / 10), np.float32)

    def _finish(self, power: Floats) -> Floats:
        rng = self._rng
        if rng.random() < 0.25:
            power[:, rng.uniform(7600, 8200) < BAND_HZ] *= 1e-7
        if rng.random() < 0.1:
            power[:, rng.uniform(250, 450) > BAND_HZ] *= 1e-4
        inputs = features(power)
        if rng.random() < 0.5:
            first = rng.integers(len(inputs))
            inputs[first : first + rng.integers(1, 20)] = inputs.min(axis=0)
        if rng.random() < 0.3:
            first = rng.integers(inputs.shape[1])
            inputs[:, first : first + rng.integers(1, 4)] = 0
        contrasted: Floats = inputs * np.float32(rng.lognormal(0, 0.15))
        return contrasted
