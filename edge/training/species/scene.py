"""Training windows as a fixed microphone hears them: a few faint, reverberant voices over noise.

The CNN sees power over the noise floor, so everything here is mixed in that unit.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from scipy.special import expit

from edge.audio.samples import Floats
from edge.datasets.clips import Clip
from edge.detectors.species.features import BANDS, FRAMES, MEL, features, mel_power
from edge.evaluation.species.field import species_in
from edge.training.augment import Decibels, Hertz
from edge.training.corpus import Corpus
from edge.training.hmm.recordings import TrackedClip
from edge.training.mixer import Batch, Example, Filters, Frames, Mixer
from edge.training.sampler import Sampler
from edge.training.sounds.decoys import FAULTS
from edge.training.species.field import labelled_targets, read_calls
from edge.training.species.roles import AMBIENCE, FIELD, FOCAL, NO_SPECIES, OTHER
from edge.training.species.spectra import STRIDE, Spectrum, locate

TRANSPOSED, _BACKGROUND = "transposed song", "background"
_FAULT, _UNLABELLED = "fault", "unlabelled"
_CLASS_OF_ROLE = {TRANSPOSED: TRANSPOSED, AMBIENCE: _BACKGROUND}
# The roles' shares of the voices.
_BIRDS = {FOCAL: 0.64, FIELD: 0.14, _UNLABELLED: 0.04}
# Our own species, transposed out of recognition, make up for the few strangers at hand.
_STRANGERS = {TRANSPOSED: 0.07, OTHER: 0.15, AMBIENCE: 0.13, _FAULT: 0.015}
_MORE_VOICES = (0.4, 0.12)
_SNR_DB = (10, 36)
"""Of a voice's loudest cell. Half of the calls at a fixed microphone stay under 17 dB."""
_FLOORS = {FOCAL: 0.5, AMBIENCE: 0.3, FIELD: 0.1, _UNLABELLED: 0.1}
# The spread of pitch in octaves, and of log tempo: ours as between individuals, strangers much further.
_OWN_SPREAD, _STRANGE_SPREAD = (0.08, 0.13), (0.3, 0.3)
_WARP_STEP, _MOST_WARP = 0.01, 250  # in octaves, and in steps
_BAND_HZ = MEL.edges_hz[1:-1]


def classes_of(corpus: Corpus) -> tuple[str, ...]:
    """What the CNN learns to tell apart: the species, then the sounds to reject."""
    others = {name for clip in corpus.clips(OTHER, FIELD) for name in species_in(clip)} - NO_SPECIES
    return tuple(dict.fromkeys([*corpus.labels(FOCAL), *sorted(others), _BACKGROUND, TRANSPOSED]))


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
                    spectrum.targets = labelled_targets(clip, tracked[clip], calls, classes)
                sets.append((_UNLABELLED, [spectrum for spectrum in spectra if not spectrum.label]))
                spectra = [spectrum for spectrum in spectra if spectrum.label]
            sets += [(dataset.role, spectra), *[(TRANSPOSED, spectra)] * (dataset.role == FOCAL)]
        self._sources = [(role, spectrum) for role, spectra in sets for spectrum in spectra]
        self._roles = np.array([role for role, _ in self._sources])
        self._voices, self._floors = _sampler(sets, _BIRDS | _STRANGERS), _sampler(sets, _FLOORS)
        self._boost = (self._roles != _UNLABELLED).astype(float)
        self._mixer, self._colours = Mixer(_BAND_HZ, FRAMES, rng), Filters(_colour_db, _BAND_HZ, rng)
        hiss = mel_power(rng.standard_normal(64 * FRAMES * MEL.hop, np.float32))
        self._hiss = hiss / hiss.mean(axis=0)
        self._warps = [_warp(2 ** (step * _WARP_STEP)) for step in range(-_MOST_WARP, _MOST_WARP + 1)]
        lag = np.subtract.outer(np.arange(FRAMES), np.arange(FRAMES))
        decays = np.array([0.65, 0.75, 0.82, 0.88, 0.93], np.float32)[:, None, None]
        self._tails = ((lag > 0) * (lag < 70) * (1 - decays) * decays ** lag.clip(0, 70)).astype(np.float32)

    def admit_unlabelled(self) -> list[Spectrum]:
        """The unlabelled field clips are drawn from now on. The caller gives them their targets."""
        self._boost[self._roles == _UNLABELLED] = 1
        return [spectrum for role, spectrum in self._sources if role == _UNLABELLED]

    def note_false_alarms(self, batch: Batch, logits: Floats) -> None:
        """Sounds that pass for a species are drawn up to ten times as often."""
        alarm = expit(logits[:, : self._species].max(axis=1))
        birdless = ~batch.present[:, : self._species].any(axis=1)
        rows = np.isin(self._roles[batch.sources], (OTHER, AMBIENCE)) & birdless
        sources, boosts = batch.sources[rows], np.minimum(20 * alarm[rows] + 0.6, 10)
        self._boost[sources] += 0.3 * (boosts - self._boost[sources])

    def batch(self, size: int, chorus: bool = True, frames: int = FRAMES) -> Batch:
        """As much audio as `size` whole windows."""
        self._time = np.arange(frames)
        self._voices.favour(self._boost)
        more = (self._rng.random((size * FRAMES // frames, 2)) < _MORE_VOICES).sum(axis=1) * chorus
        return Batch.of([self._example([self._voices.draw(self._rng) for _ in range(1 + n)]) for n in more])

    def _example(self, sources: Sequence[int]) -> Example:
        mix, voices, present = None, [], np.zeros(len(self._column), np.float32)
        for role, spectrum in (self._sources[index] for index in sources):
            snr, frames = self._crop(role, spectrum)
            if mix is None and self._rng.random() < (0.25 if spectrum.targets is None else 0.4):
                mix, voice = snr, snr.copy()  # the recording as it is, with its own noise
            else:
                mix, voice = self._floor(present) if mix is None else mix, self._voice(snr, spectrum)
                self._mixer.add(mix, voice, self._time, np.ones(BANDS, np.float32))
            if spectrum.targets is not None:
                stretches = frames[STRIDE // 2 :: STRIDE // 2] % len(spectrum.snr) // STRIDE
                present = np.maximum(present, np.fmax.reduce(spectrum.targets[stretches]))
            elif (label := _CLASS_OF_ROLE.get(role, spectrum.label)) in self._column:
                voices.append((self._column[label], voice))
        assert mix is not None
        for column, voice in voices:  # a voice that is drowned counts for less
            present[column] = np.fmax(present[column], min(np.count_nonzero(voice > 0.6 * mix + 1.5) / 6, 1))
        return Example((self._recorded(mix),), np.nan_to_num(present), 1 - np.isnan(present), sources[0])

    def _crop(self, role: str, spectrum: Spectrum) -> tuple[Floats, Frames]:
        """A window round a likely call, at another pitch and an uneven tempo, and its frames."""
        rng, length, own = self._rng, len(self._time), role in _BIRDS
        octaves, log_tempo = rng.normal(0, _OWN_SPREAD if own else _STRANGE_SPREAD)
        if role == TRANSPOSED:  # mostly far down, where gibbons and other forests' doves are
            octaves = rng.uniform(-2.4, -0.65) if rng.random() < 0.7 else rng.uniform(0.6, 1)
            log_tempo += np.log(2) * octaves * rng.random()
        steps = np.exp(rng.normal(log_tempo, 0.15, length // STRIDE)).repeat(STRIDE).cumsum()
        call, place = spectrum.likely_frame(rng), int(rng.uniform(0.08, 0.92) * length)
        frames = call + (steps - steps[place]).astype(int)
        frames -= min(frames[0] + length // 8, 0) + max(frames[-1] - len(spectrum.snr) - length // 8, 0)
        if role == FOCAL and rng.random() < 0.35:  # another order of notes
            cut = int(rng.uniform(0.25, 0.75) * length)
            frames[cut:] += spectrum.likely_frame(rng) - frames[(cut + length) // 2]
        if not own and rng.random() < 0.4:
            frames = frames[::-1]
        warp = self._warps[min(max(round(octaves / _WARP_STEP), -_MOST_WARP), _MOST_WARP) + _MOST_WARP]
        return self._frames(spectrum, frames) @ warp, frames

    def _voice(self, snr: Floats, spectrum: Spectrum) -> Floats:
        """The sound without its own noise, further off and in another wood."""
        rng = self._rng
        voice: Floats = np.maximum(snr - rng.uniform(1.5, 3.5), 0)
        if spectrum.targets is None and rng.random() < 0.25:  # a call or two, out of a whole song
            peak, (before, after) = int((voice @ spectrum.focus).argmax()), rng.integers(15, 70, 2)
            voice[: max(peak - before, 0)] = voice[peak + after :] = 0
        if rng.random() < 0.45:
            tail = self._tails[rng.integers(len(self._tails)), : len(voice), : len(voice)]
            voice += rng.uniform(0.1, 0.8) * (tail @ voice * self._noise() - voice)
        voice *= self._colours.draw()
        loudest = float((voice.max(axis=0) * np.sqrt(spectrum.focus)).max()) + 1e-9
        if spectrum.targets is None:
            return voice * min(10 ** (rng.uniform(*_SNR_DB) / 10) / loudest, 3)
        return voice * 10 ** (rng.uniform(-11 if loudest > 300 else -3, 5) / 10)  # it is faint already

    def _floor(self, present: Floats) -> Floats:
        """Ambience, or the lull in a bird's recording unless others sing in it."""
        role, spectrum = self._sources[self._floors.draw(self._rng)]
        if role == AMBIENCE and _BACKGROUND in self._column:
            present[self._column[_BACKGROUND]] = np.nan
        first = spectrum.lull + self._rng.integers(len(spectrum.snr) if role == AMBIENCE else FRAMES // 2)
        snr = self._frames(spectrum, first + self._time)
        return self._noise().copy() if role != AMBIENCE and (snr > 10).mean() > 0.004 else snr

    def _frames(self, spectrum: Spectrum, frames: Frames) -> Floats:
        """Bands that the recorder cut off are filled, or they would tell where the sound came from."""
        return np.asarray(spectrum.snr.take(frames, axis=0, mode="wrap") + spectrum.empty * self._noise())

    def _noise(self) -> Floats:
        return np.asarray(self._hiss[self._rng.integers(len(self._hiss) - FRAMES) :][: len(self._time)])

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
