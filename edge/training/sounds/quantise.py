"""A trained network becomes the node's int8 trunk and head."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.analysis.detectors import sounds_detector
from edge.analysis.scorer import Detector
from edge.audio.samples import Floats
from edge.detectors.sounds.calibration import Calibration
from edge.detectors.sounds.features import CONTEXT_FRAMES, FINE_EVERY, STEP_FRAMES, WINDOW_FRAMES
from edge.detectors.sounds.network import network_files
from edge.models.bundle import Manifest, save_bundle
from edge.training.export import to_int8
from edge.training.mixer import Batch
from edge.training.sounds.network import SoundNetwork, build_head, folded

RANGE_WINDOWS = 240
"""Enough to set the range of every tensor."""


def int8_trunk(network: SoundNetwork, batch: Batch) -> bytes:
    """The node's trunk hears a second, which is two steps, and the context before it."""
    frames = 2 * STEP_FRAMES + CONTEXT_FRAMES
    starts = np.arange(len(batch.sources)) * FINE_EVERY % (WINDOW_FRAMES - frames)
    excerpts = (
        np.array([each[at // every :][: frames // every] for each, at in zip(part, starts, strict=True)])
        for part, every in zip(batch.inputs, (1, FINE_EVERY), strict=True)
    )
    return to_int8(folded(network.trunk), *excerpts)


def int8_head(network: SoundNetwork, columns: Sequence[int], embeddings: Floats) -> bytes:
    """With only these outputs. The others served training."""
    *hidden, kernel, bias = network.head.get_weights()
    head = build_head(len(columns))
    head.set_weights([*hidden, kernel[..., columns], bias[columns]])
    return to_int8(head, embeddings[:: 1 + len(embeddings) // RANGE_WINDOWS])


def files_of(networks: Sequence[tuple[bytes, bytes]]) -> dict[str, bytes]:
    """From each network's trunk and head."""
    return {
        name: data
        for index, pair in enumerate(networks)
        for name, data in zip(network_files(index), pair, strict=True)
    }


@contextlib.contextmanager
def draft_detector(labels: Sequence[str], networks: Sequence[tuple[bytes, bytes]]) -> Iterator[Detector]:
    """The streaming listener over these networks, with no calibration."""
    manifest = Manifest(
        kind="sounds",
        name="draft",
        labels=tuple(labels),
        thresholds=dict.fromkeys(labels, 1.0),
        settings=Calibration.identity(labels).model_dump(),
    )
    with tempfile.TemporaryDirectory() as folder:
        bundle = save_bundle(Path(folder), manifest, files_of(networks), card="")
        yield replace(sounds_detector(bundle), times_rounds=False)
