"""Training windows as a fixed microphone hears them: a few faint, reverberant voices over noise.

The CNN sees power over the noise floor, so everything here is mixed in that unit.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from scipy.special import expit

from edge.datasets.clips import Clip
from edge.detectors.species.features import BANDS, FRAMES, MEL, features, mel_power
from edge.evaluation.species.field import species_in
from edge.models.runner import Floats
from edge.training.augment import Decibels, Hertz
from edge.training.corpus import Corpus
from edge.training.hmm.recordings import TrackedClip
from edge.training.mixer import Batch, Example, Filters, Frames, Mixer
from edge.training.sampler import Sampler
from edge.training.sounds.decoys import FAULTS
from edge.training.species.field import labelled_targets, read_calls
from edge.training.species.roles import AMBIENCE, FIELD, FOCAL, NO_SPECIES, OTHER
from edge.training.species.spectra import STRIDE, Spectrum, locate

TRANSPOSED = "transposed song"
_FAULT, _UNLABELLED = "fault", "unlabelled"
# Of the voices. Our own species, transposed out of recognition, make up for the few strangers at hand.
_SHARES = {
    FOCAL: 0.64,
    TRANSPOSED: 0.04,
    OTHER: 0.15,
    AMBIENCE: 0.1,
    _FAULT: 0.015,
    FIELD: 0.14,
    _UNLABELLED: 0.04,
}
_MORE_VOICES = (0.4, 0.12)
_SNR_DB = (10, 36)
"""Of a voice's loudest cell. Half of the calls at a fixed microphone stay under 17 dB."""
_BAND_HZ = MEL.edges_hz[1:-1]
_TIME = np.arange(FRAMES)


def classes_of(corpus: Corpus) -> tuple[str, ...]:
    """What the CNN learns to tell apart: the species, then the sounds to reject."""
    others = {name for clip in corpus.clips(OTHER, FIELD) for name in species_in(clip)} - NO_SPECIES
    return tuple(dict.fromkeys([*corpus.labels(FOCAL), *sorted(others), TRANSPOSED]))


class SpeciesScene:
    def __init__(
        self, corpus: Corpus, tracked: Mapping[Clip, TrackedClip], classes: Sequence[str], seed: int
    ) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._column = {label: column for column, label in enumerate(classes)}
        self._species = len(corpus.labels(FOCAL))
        sets = [(_FAULT, locate([("", "", mel_power(fault(rng))) for fault in FAULTS * 10]))]
        for dataset in corpus.datasets:
            spectra = locate([(clip.label, clip.group, tracked[clip].power) for clip in dataset.clips])
            if dataset.role == FIELD:
                calls = read_calls(dataset.path)
                for clip, spectrum in zip(dataset.clips, spectra, strict=True):
                    spectrum.targets = labelled_targets(clip, spectrum, calls, classes)
                sets.append((_UNLABELLED, [spectrum for spectrum in spectra if not spectrum.label]))
                spectra = [spectrum for spectrum in spectra if spectrum.label]
            sets += [(dataset.role, spectra), *[(TRANSPOSED, spectra)] * (dataset.role == FOCAL)]
        self._sources = [(role, spectrum) for role, spectra in sets for spectrum in spectra]
        self._roles = np.array([role for role, _ in self._sources])
        self._voices = _sampler(sets, _SHARES)
        self._floors = _sampler(sets, {FOCAL: 0.65, AMBIENCE: 0.35})
        self._boost = (self._roles != _UNLABELLED).astype(float)
        self._mixer, self._colours = Mixer(_BAND_HZ, FRAMES, rng), Filters(_colour_db, _BAND_HZ, rng)
        hiss = mel_power(rng.standard_normal(64 * FRAMES * MEL.hop, np.float32))
        self._hiss = hiss / hiss.mean(axis=0)
        self._warps = [_warp(2 ** (percent / 100)) for percent in range(-100, 101)]
        lag = np.subtract.outer(_TIME, _TIME)
        decays = np.array([0.65, 0.75, 0.82, 0.88, 0.93], np.float32)[:, None, None]
        self._tails = ((lag > 0) * (lag < 70) * (1 - decays) * decays ** lag.clip(0, 70)).astype(np.float32)

    def admit_unlabelled(self) -> list[Spectrum]:
        """The unlabelled field clips are drawn from now on. The caller gives them their targets."""
        self._boost[self._roles == _UNLABELLED] = 1
        return [spectrum for role, spectrum in self._sources if role == _UNLABELLED]

    def note_false_alarms(self, batch: Batch, logits: Floats) -> None:
        """Sounds that pass for a species are drawn up to ten times as often."""
        alarm = expit(logits[:, : self._species].max(axis=1))
        rows = np.isin(self._roles[batch.sources], (OTHER, AMBIENCE)) & ~batch.present[
            :, : self._species
        ].any(1)
        self._boost[batch.sources[rows]] += 0.3 * (
            np.minimum(20 * alarm[rows] + 0.6, 10) - self._boost[batch.sources[rows]]
        )

    def batch(self, size: int, chorus: bool = True) -> Batch:
        self._voices.favour(self._boost)
        more = (self._rng.random((size, 2)) < _MORE_VOICES).sum(axis=1) * chorus
        return Batch.of([self._example([self._voices.draw(self._rng) for _ in range(1 + n)]) for n in more])

    def _example(self, sources: Sequence[int]) -> Example:
        mix, voices, present = None, [], np.zeros(len(self._column), np.float32)
        for role, spectrum in (self._sources[index] for index in sources):
            snr, start = self._crop(role, spectrum)
            if mix is None and self._rng.random() < (0.25 if spectrum.targets is None else 0.4):
                mix, voice = snr, snr.copy()  # the recording as it is, with its own noise
            else:
                mix, voice = self._floor() if mix is None else mix, self._voice(snr, spectrum)
                self._mixer.add(mix, voice, _TIME, np.ones(BANDS, np.float32))
            if spectrum.targets is not None:
                window = min(max(round(start / STRIDE), 0), len(spectrum.targets) - 1)
                present = np.maximum(present, spectrum.targets[window])
            elif (
                column := self._column.get(TRANSPOSED if role == TRANSPOSED else spectrum.label)
            ) is not None:
                voices.append((column, voice))
        assert mix is not None
        for column, voice in voices:  # a voice that is drowned counts for less
            present[column] = np.fmax(present[column], min(np.count_nonzero(voice > 0.6 * mix + 1.5) / 6, 1))
        return Example((self._recorded(mix),), np.nan_to_num(present), 1 - np.isnan(present), sources[0])

    def _crop(self, role: str, spectrum: Spectrum) -> tuple[Floats, int]:
        """A window round a likely call, at another pitch and tempo, and the frame at which it starts."""
        rng = self._rng
        steps = (_TIME - rng.uniform(0.08, 0.92) * FRAMES) * rng.lognormal(0, 0.1)
        frames = spectrum.likely_frame(rng) + np.rint(steps).astype(int)
        frames -= min(frames[0] + FRAMES // 8, 0) + max(frames[-1] - len(spectrum.snr) - FRAMES // 8, 0)
        octaves = rng.normal(0, 0.18 if role in (OTHER, AMBIENCE, _FAULT) else 0.055)
        if role == TRANSPOSED:
            octaves, frames = octaves + rng.choice((-0.75, 0.7)), frames[:: rng.choice((1, -1))]
        warp = self._warps[min(max(round(100 * octaves), -100), 100) + 100]
        return self._frames(spectrum, frames) @ warp, frames[FRAMES // 2] - FRAMES // 2

    def _voice(self, snr: Floats, spectrum: Spectrum) -> Floats:
        """The sound without its own noise, further off and in another wood."""
        rng = self._rng
        voice: Floats = np.maximum(snr - rng.uniform(1.5, 3.5), 0)
        if spectrum.targets is None and rng.random() < 0.25:  # a call or two, out of a whole song
            peak, (before, after) = int((voice @ spectrum.focus).argmax()), rng.integers(15, 70, 2)
            voice[: max(peak - before, 0)] = voice[peak + after :] = 0
        if rng.random() < 0.45:
            voice += rng.uniform(0.1, 0.8) * (rng.choice(self._tails) @ voice * self._noise() - voice)
        voice *= self._colours.draw()
        loudest = float((voice.max(axis=0) * np.sqrt(spectrum.focus)).max()) + 1e-9
        if spectrum.targets is None:
            return voice * min(10 ** (rng.uniform(*_SNR_DB) / 10) / loudest, 3)
        return voice * 10 ** (rng.uniform(-11 if loudest > 300 else -3, 5) / 10)  # it is faint already

    def _floor(self) -> Floats:
        """Ambience, or the lull in a bird's recording unless others sing in it."""
        role, spectrum = self._sources[self._floors.draw(self._rng)]
        first = spectrum.lull + self._rng.integers(FRAMES // 2 if role == FOCAL else len(spectrum.snr))
        snr = self._frames(spectrum, first + _TIME)
        return self._noise().copy() if role == FOCAL and (snr > 10).mean() > 0.004 else snr

    def _frames(self, spectrum: Spectrum, frames: Frames) -> Floats:
        """Bands that the recorder cut off are filled, or they would tell where the sound came from."""
        return np.asarray(spectrum.snr.take(frames, axis=0, mode="wrap") + spectrum.empty * self._noise())

    def _noise(self) -> Floats:
        return np.asarray(self._hiss[self._rng.integers(len(self._hiss) - FRAMES) :][:FRAMES])

    def _recorded(self, mix: Floats) -> Floats:
        """The CNN's input, through another microphone and with some of it hidden."""
        rng, gain = self._rng, self._colours.draw().copy()
        if rng.random() < 0.2:
            gain[rng.uniform(7600, 8200) < _BAND_HZ] = 1e-8
        if rng.random() < 0.1:
            gain[rng.uniform(250, 450) > _BAND_HZ] = 1e-4
        inputs = features(mix * gain)
        if rng.random() < 0.3:
            inputs[rng.integers(len(inputs)) :][: rng.integers(1, 12)] = inputs.min(axis=0)
        if rng.random() < 0.25:
            inputs[:, rng.integers(inputs.shape[1]) :][:, : rng.integers(1, 3)] = 0
        return inputs * rng.lognormal(0, 0.12)


def _sampler(sets: Sequence[tuple[str, Sequence[Spectrum]]], shares: Mapping[str, float]) -> Sampler:
    """The datasets of a role weigh the same. Within one, a label counts a little more for more groups."""
    strata, sizes = dict[Hashable, float](), Counter(role for role, spectra in sets if spectra)
    for number, (role, spectra) in enumerate(sets):
        groups = Counter(label for label, _ in {(each.label, each.group) for each in spectra})
        total = sum(count**0.3 for count in groups.values()) * sizes[role]
        strata |= {(number, label): shares.get(role, 0) * n**0.3 / total for label, n in groups.items()}
    members = [(number, each) for number, (_, spectra) in enumerate(sets) for each in spectra]
    lengths = np.array([len(each.snr) for _, each in members])
    return Sampler([(n, s.label) for n, s in members], [s.group for _, s in members], strata, lengths**0.3)


def _colour_db(at_hz: Hertz, rng: np.random.Generator) -> Decibels:
    """Uneven, and mostly short of treble."""
    knots = rng.normal(0, 3.5, 6) - rng.uniform(-4, 14) * np.linspace(0, 1, 6) ** 2
    return np.interp(np.linspace(0, 5, len(at_hz)), np.arange(6), knots)


def _warp(pitch: float) -> Floats:
    source = np.interp(_BAND_HZ / pitch, _BAND_HZ, np.arange(BANDS))
    return np.asarray(np.maximum(1 - np.abs(np.arange(BANDS)[:, None] - source), 0), np.float32)
