"""A user's TFLite classifier of waveforms: BirdNET 2.4 or 3.0, Perch, or one of their own."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from ai_edge_litert.interpreter import Interpreter

from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.detectors.species.large.labels import read_names, reported_classes
from edge.detectors.species.settings import Outputs, SecondOpinion
from edge.models.runner import load_interpreter
from edge.system.errors import InputError

BIRDNET_CLASSES, _BIRDNET_SAMPLES, _BIRDNET_RATE_HZ = 6522, 144_000, 48_000
_PERCH_CLASSES, _PERCH_SAMPLES, _PERCH_RATE_HZ, _PERCH_PEAK = 14_795, 160_000, 32_000, 0.25
_USUAL_WINDOW_S = 3.0
_WINDOW_LIMITS_S = (0.5, 10)
_LEAST_PROBABILITY = 1e-7
_FADE = RATE_HZ // 100


@dataclass(frozen=True, slots=True)
class ModelOutput:
    """Each row is a stretch of the window, in order: six for BirdNET 2.4, and one for other models."""

    logits: Floats
    embeddings: Floats


class LargeModel:
    """`window` is how many samples, at the pipeline's rate, it hears at once."""

    def __init__(self, settings: SecondOpinion, embeddings: bool = False) -> None:
        self.names = read_names(settings.labels)
        self.classes = reported_classes(self.names)
        self._path = settings.model
        self._interpreter = open_model(
            settings.model, "model", len(self.names) == BIRDNET_CLASSES, embeddings
        )
        self.rate_hz, self._length = self._fit_input(settings)
        self.window = self._length * RATE_HZ // self.rate_hz
        like_birdnet = (self.rate_hz, self._length) == (_BIRDNET_RATE_HZ, _BIRDNET_SAMPLES)
        is_perch = (self._length, len(self.names)) == (_PERCH_SAMPLES, _PERCH_CLASSES)
        # BirdNET scales its input itself, but with a floor that a quiet microphone would meet.
        self._peak = 1.0 if like_birdnet else _PERCH_PEAK if is_perch else None
        tensors = self._invoke(hiss(self.window))
        self._logits_at, self._embeddings_at = self._find_outputs(tensors, settings, embeddings)
        said = tensors[self._logits_at]
        bounded = bool(said.min() >= 0 and said.max() <= 1)
        if settings.outputs == "probabilities" and not bounded:
            raise InputError(f"{self._path} gives numbers outside 0 to 1; remove second_opinion.outputs")
        usual: Outputs = "probabilities" if bounded else "softmax" if is_perch else "logits"
        self.outputs = settings.outputs or usual
        self.is_birdnet = like_birdnet and len(self.names) == BIRDNET_CLASSES and self.outputs == "logits"
        """Whether it is BirdNET 2.4, for which our calibration was fitted."""
        self.rows = said.size // len(self.names)
        self.hears_pairs = self.is_birdnet and self.rows % 3 == 0

    def run(self, samples: Samples) -> ModelOutput:
        """For at most `window` samples; fewer are followed by silence."""
        tensors = self._invoke(samples)
        logits = tensors[self._logits_at].reshape(self.rows, -1)
        if self.outputs == "softmax":
            logits = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        if self.outputs != "logits":
            probabilities = np.clip(logits, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            logits = np.log(probabilities / (1 - probabilities))
        embeddings = np.empty(0, np.float32) if self._embeddings_at is None else tensors[self._embeddings_at]
        return ModelOutput(logits, embeddings.reshape(self.rows, -1))

    def run_whole(self, samples: Samples) -> ModelOutput:
        """A second or more of audio is repeated to fill the window, since silence dilutes a call."""
        return self.run(np.resize(samples, self.window) if len(samples) >= RATE_HZ else samples)

    def run_pair(self, first: Samples, second: Samples) -> tuple[ModelOutput, ModelOutput]:
        """Two excerpts of half a window for the price of one window. Only if it `hears_pairs`."""
        both = self.run(np.concatenate([_levelled(each, self.window // 2) for each in (first, second)]))
        clear = self.rows // 3  # the rows beside the joint hear both
        return (
            ModelOutput(both.logits[:clear], both.embeddings[:clear]),
            ModelOutput(both.logits[-clear:], both.embeddings[-clear:]),
        )

    def _invoke(self, samples: Samples) -> list[Floats]:
        audio = np.zeros(self._input["shape"], np.float32)
        resampled = soxr.resample(samples, RATE_HZ, self.rate_hz)[: audio.size]
        if self._peak:
            resampled = resampled / (np.abs(resampled).max(initial=0) + 1e-30) * self._peak
        audio.reshape(-1)[: len(resampled)] = resampled
        self._interpreter.set_tensor(self._input["index"], audio)
        try:
            self._interpreter.invoke()
        except RuntimeError as error:
            raise InputError(f"{self._path} is not a TFLite model that can run here: {error}") from error
        return [self._interpreter.get_tensor(index) for index in self._output_indices]

    def _fit_input(self, settings: SecondOpinion) -> tuple[int, int]:
        """The model's sample rate, and the samples in its window."""
        self._input, *more = self._interpreter.get_input_details()
        self._output_indices = [each["index"] for each in self._interpreter.get_output_details()]
        *batch, length = shape = self._input["shape_signature"].tolist() or [0]
        if more or batch not in ([], [1], [-1]) or self._input["dtype"] != np.float32 or 0 <= length < 2000:
            raise InputError(
                f"{self._path} takes an input of shape {shape}, not a waveform of floats; "
                "give BirdNET's acoustic model (…_Model_FP32.tflite), not its range model"
            )
        rate_hz = settings.sample_rate_hz or _usual_rate_hz(length, len(self.names))
        if rate_hz is None:
            raise InputError(
                f"{self._path} does not tell its sample rate; set species.second_opinion.sample_rate_hz "
                "(32000 for BirdNET 3.0 and Perch, 48000 for BirdNET 2.4)"
            )
        if length < 0:
            length = round((settings.window_s or _USUAL_WINDOW_S) * rate_hz)
            try:
                self._interpreter.resize_tensor_input(self._input["index"], [1] * len(batch) + [length])
                self._interpreter.allocate_tensors()
            except (ValueError, RuntimeError) as error:
                raise InputError(f"{self._path} cannot take that window_s: {error}") from error
            self._input = self._interpreter.get_input_details()[0]
        seconds = length / rate_hz
        if not _WINDOW_LIMITS_S[0] <= seconds <= _WINDOW_LIMITS_S[1]:
            raise InputError(
                f"{self._path} takes {seconds:.1f} s at {rate_hz} Hz, not 0.5 to 10 s; check sample_rate_hz"
            )
        if settings.window_s and abs(settings.window_s - seconds) > 0.01:
            raise InputError(
                f"{self._path} takes {seconds:g} s at {rate_hz} Hz and no other; remove window_s"
            )
        return rate_hz, length

    def _find_outputs(
        self, tensors: list[Floats], settings: SecondOpinion, embeddings: bool
    ) -> tuple[int, int | None]:
        """By size, since exports differ in their order. Perch also gives spectra, with more axes."""
        floats = [at for at, each in enumerate(tensors) if each.dtype == np.float32 and each.ndim]
        if not floats:
            raise InputError(f"{self._path} gives no floats; export it with float inputs and outputs")
        logits_at = next((at for at in floats if tensors[at].shape[-1] == len(self.names)), None)
        if logits_at is None:
            raise InputError(
                f"{settings.labels} has {len(self.names)} labels but {self._path.name} has "
                f"{tensors[floats[0]].shape[-1]} classes; give the labels file that came with the model"
            )
        rows = tensors[logits_at].size // len(self.names)
        others = [at for at in floats if at != logits_at and tensors[at].size == rows * tensors[at].shape[-1]]
        if embeddings and not others:
            raise InputError(f"{self._path} gives no embedding, so it cannot be taught; use BirdNET 2.4")
        return logits_at, others[0] if others else None


def open_model(path: Path, key: str, unpooled: bool = False, embeddings: bool = False) -> Interpreter:
    if not path.is_file():
        raise InputError(f"second_opinion.{key}: there is no file {path}")
    try:
        if not unpooled:
            interpreter = load_interpreter(path)
            if not embeddings or len(interpreter.get_output_details()) > 1:
                return interpreter
            del interpreter
        from edge.detectors.species.large.graph import with_embedding  # Its schema takes megabytes.

        return load_interpreter(with_embedding(path.read_bytes(), unpooled))
    except (ValueError, RuntimeError, TypeError, AttributeError, struct.error) as error:
        raise InputError(f"{path} is not a TFLite model that can run here: {error}") from error


def hiss(length: int) -> Samples:
    """The same noise on every machine, to try a model with."""
    steps = np.arange(length, dtype=np.uint64)
    return (steps**3 * np.uint64(2_654_435_761) % np.uint64(65_521) / 655_210 - 0.05).astype(np.float32)


def _usual_rate_hz(length: int, classes: int) -> int | None:
    """A TFLite file stores no rate, but the published models have lengths of their own."""
    if length == _PERCH_SAMPLES or (length in (-1, 96_000) and classes > 1.5 * BIRDNET_CLASSES):
        return _PERCH_RATE_HZ
    # 96,000 samples are 2 s at 48 kHz, but also BirdNET 3.0's 3 s at 32 kHz.
    return _BIRDNET_RATE_HZ if length % (_BIRDNET_RATE_HZ // 2) == 0 and length != 96_000 else None


def _levelled(samples: Samples, length: int) -> Samples:
    """At full scale, so that neither of a pair drowns the other, and faded, so the joint has no click."""
    ramp = np.minimum(np.arange(length, dtype=np.float32) / _FADE, 1)
    levelled: Samples = np.resize(samples, length) / (np.abs(samples).max() + 1e-30) * ramp * ramp[::-1]
    return levelled
