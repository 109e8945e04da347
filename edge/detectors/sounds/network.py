"""One int8 network of a sounds bundle: a trunk that embeds each second once, and a head over a window."""

from collections import deque

import numba

from edge.audio.samples import Floats
from edge.detectors.sounds.features import CONTEXT_FRAMES, STEP_FRAMES
from edge.models.bundle import Bundle
from edge.models.runner import Runner


def network_files(index: int) -> tuple[str, str]:
    """The trunk and the head. Network 0 is the first stage, and any others are the second."""
    suffix = f"-{index + 1}" if index else ""
    return f"trunk{suffix}.tflite", f"head{suffix}.tflite"


def count_networks(bundle: Bundle) -> int:
    return max(sum(name.startswith("trunk") for name in bundle.manifest.sha256), 1)


class LazyNetwork:
    """Embeds the blocks that it was given only when it is asked for logits, so it is free until then."""

    def __init__(self, bundle: Bundle, index: int) -> None:
        self._trunk, self._head = (Runner(bundle.read(name)) for name in network_files(index))
        self.input_shapes = self._trunk.input_shapes
        self.steps = (self.input_shapes[0][0] - CONTEXT_FRAMES) // STEP_FRAMES
        """The trunk takes several steps at a time, to share its context between them."""
        self._moments = self._head.input_shapes[0][0]

    def start_from(self, levels: Floats, peaks: Floats) -> None:
        """Take this block of silence to precede every stream, as it does in training."""
        embeddings = self._trunk(levels, peaks)
        self._step_moments = len(embeddings) // self.steps
        self._silence = embeddings[:1].repeat(self._moments + (self.steps - 1) * self._step_moments, axis=0)
        self._waiting: deque[tuple[Floats, Floats]] = deque(maxlen=-(-len(self._silence) // len(embeddings)))

    def reset(self) -> None:
        self._embeddings = self._silence.copy()
        self._waiting.clear()

    def push(self, levels: Floats, peaks: Floats) -> None:
        self._waiting.append((levels, peaks))

    def logits(self, step: int) -> Floats:
        """Of the window that ends with this step of the latest block."""
        while self._waiting:
            _slide(self._embeddings, self._trunk(*self._waiting.popleft()))
        return self._head(self._embeddings[step * self._step_moments :][: self._moments])


@numba.njit(cache=True)
def _slide(recent: Floats, new: Floats) -> None:
    """Drop the oldest rows to make room for the new ones."""
    cells, added = recent.reshape(-1), new.reshape(-1)
    kept, moved, room = len(cells) - len(added), cells[len(added) :], cells[len(cells) - len(added) :]
    for i in range(kept):
        cells[i] = moved[i]
    for i in range(len(added)):
        room[i] = added[i]
