"""A user's classifier in BirdNET's format: a float TFLite model and a file of labels."""

import re
from pathlib import Path

import numpy as np
import soxr
from ai_edge_litert.interpreter import Interpreter

from edge.audio.samples import RATE_HZ, Samples
from edge.detectors.species.settings import SecondOpinion
from edge.models.bundle import LONGEST_LABEL
from edge.models.runner import Floats
from edge.system.errors import InputError

_MODEL_RATE_HZ = 48_000
_SECONDS = (1, 10)
# BirdNET also has classes for noise and people, and for some frogs, insects and mammals.
_NOT_A_BIRD = re.compile(
    r"^(Dog|Engine|Environmental|Fireworks|Gun|Human .*|Noise|Power tools|Siren|Background|Other|Silence)$"
    r"|([Ff]rog|Toad|Peeper|Spadefoot|Cricket|Katydid|Conehead|Trig|Angle-wing|Shieldback|Honey Bee"
    r"|Chipmunk|Squirrel|Coyote|Wolf|Deer|Monkey)$|^(Gryllus|Miogryllus) "
)


class BirdNet:
    """`common_names` holds the birds that it may name, by scientific name, in the order of `logits`."""

    def __init__(self, settings: SecondOpinion, always: tuple[str, ...] = ()) -> None:
        """The species in `always` are kept even if the user's species list lacks them."""
        names = _read_labels(settings.labels)
        self._interpreter = _load(settings.model)
        (self._input, *more), (self._output, *_) = (
            self._interpreter.get_input_details(),
            self._interpreter.get_output_details(),
        )
        shape = self._input["shape"].tolist()
        takes_audio = len(shape) == 2 and _SECONDS[0] <= shape[1] / _MODEL_RATE_HZ <= _SECONDS[1]
        if more or not takes_audio or shape[0] != 1 or self._input["dtype"] != np.float32:
            raise InputError(
                f"{settings.model} takes an input of shape {shape}, not 1 to 10 s of float audio at 48 kHz; "
                "give BirdNET's acoustic model (…_Model_FP32.tflite), not its range model"
            )
        if len(names) != (classes := self._output["shape"][-1]):
            raise InputError(
                f"{settings.labels} has {len(names)} labels but {settings.model.name} has {classes} "
                "classes; give the labels file that came with the model"
            )
        self.window: int = shape[1] * RATE_HZ // _MODEL_RATE_HZ
        """Samples, at the pipeline's rate, that the model hears at once."""
        rows = {
            name: row
            for row, (name, common) in enumerate(names)
            if not _NOT_A_BIRD.search(name) and not _NOT_A_BIRD.search(common)
        }
        if settings.species_list:
            listed = {name for name, _ in _read_labels(settings.species_list)}
            if not listed & rows.keys():
                raise InputError(
                    f"{settings.species_list} names no bird of {settings.labels.name}; copy lines from it"
                )
            rows = {name: row for name, row in rows.items() if name in listed or name in always}
        self._rows = np.array(list(rows.values()), np.intp)
        self.common_names = {name: names[row][1] for name, row in rows.items()}

    def logits(self, samples: Samples) -> Floats:
        """For at most `window` samples; fewer are followed by silence, as BirdNET's own tools do."""
        audio = np.zeros(self._input["shape"], np.float32)
        resampled = soxr.resample(samples, RATE_HZ, _MODEL_RATE_HZ)[: audio.size]
        # The model scales its input itself, but with a floor that a quiet microphone would meet.
        audio[0, : len(resampled)] = resampled / (np.abs(resampled).max() + 1e-30)
        self._interpreter.set_tensor(self._input["index"], audio)
        self._interpreter.invoke()
        logits: Floats = self._interpreter.get_tensor(self._output["index"])[0, self._rows]
        return logits


def _load(path: Path) -> Interpreter:
    if not path.is_file():
        raise InputError(f"second_opinion.model: there is no file {path}")
    try:
        interpreter = Interpreter(model_path=str(path), num_threads=1)
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a TFLite model that can run here: {error}") from error
    return interpreter


def _read_labels(path: Path) -> list[tuple[str, str]]:
    """(scientific name, common name) of each line. A line with no underscore is both."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"second_opinion: {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; give the labels file, saved as UTF-8") from error
    pairs = [line.strip().partition("_") for line in lines if line.strip()]
    if any(len(name) > LONGEST_LABEL for name, _, _ in pairs):
        raise InputError(f"{path} has a label of over {LONGEST_LABEL} characters; give one species a line")
    return [(name.strip(), common.strip() or name.strip()) for name, _, common in pairs]
