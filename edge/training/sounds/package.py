"""A trained network becomes a bundle: int8 files, calibration, thresholds and a card."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from edge.datasets.credits import credits_of
from edge.detectors.sounds.calibration import Calibration
from edge.detectors.sounds.features import CONTEXT_FRAMES, FINE_EVERY, STEP_FRAMES, WINDOW_FRAMES
from edge.detectors.sounds.listener import HEAD, TRUNK, SoundListener
from edge.models.bundle import EXAMPLES, Arrays, Bundle, Manifest, save_bundle
from edge.models.runner import Floats
from edge.training.export import to_int8
from edge.training.sounds import calibrate, rehearsal
from edge.training.sounds.card import write_card
from edge.training.sounds.conditions import Conditions
from edge.training.sounds.corpus import Corpus
from edge.training.sounds.mixer import Batch
from edge.training.sounds.network import build_head, folded
from edge.training.sounds.rehearsal import Memory

_RANGE_WINDOWS = 250


@dataclass(frozen=True)
class Job:
    """One run of `train sounds`."""

    corpus: Corpus
    conditions: Conditions
    steps: int
    seed: int
    out: Path
    command: str
    """For the card."""


def export_trunk(trunk: keras.Model, batch: Batch) -> bytes:
    """The node's trunk hears a second, which is two steps, and the context before it."""
    frames = 2 * STEP_FRAMES + CONTEXT_FRAMES
    starts = np.arange(len(batch.levels)) * FINE_EVERY % (WINDOW_FRAMES - frames)
    levels = [window[start:][:frames] for window, start in zip(batch.levels, starts, strict=True)]
    peaks = [
        window[start // FINE_EVERY :][: frames // FINE_EVERY]
        for window, start in zip(batch.contrast, starts, strict=True)
    ]
    return to_int8(folded(trunk), np.array(levels), np.array(peaks))


def package(job: Job, learned: Memory, labels: Sequence[str], trunk: bytes, base: Bundle | None) -> Bundle:
    """A label of the `base` bundle keeps its calibration and threshold, which rest on more audio."""
    head = _export_head(learned, labels)
    trials = _hear(job, labels, {TRUNK: trunk, HEAD: head})
    lines = {label: calibrate.platt(trials, label, column) for column, label in enumerate(labels)}
    thresholds: dict[str, float] = {}
    examples: dict[str, Floats] = {}
    if base:
        old = Calibration.of(base)
        lines |= zip(base.manifest.labels, zip(old.scale, old.bias, strict=True), strict=True)
        thresholds, examples = dict(base.manifest.thresholds), base.arrays(EXAMPLES)
    for column, (label, (scale, bias)) in enumerate(lines.items()):
        calibrated = trials.logits[:, column] * scale + bias
        if label not in thresholds:
            thresholds[label] = calibrate.threshold(trials, label, calibrated)
        if len(own := calibrated[trials.truth == label]):
            examples[label] = np.concatenate((examples.get(label, own[:0]), own))

    scales, biases = zip(*lines.values(), strict=True)
    manifest = Manifest(
        kind="sounds",
        name=job.out.resolve().name,
        labels=tuple(labels),
        thresholds=thresholds,
        settings=Calibration(scale=scales, bias=biases).model_dump(),
        credits=(
            *(base.manifest.credits if base else ()),
            *credits_of(job.corpus.fit + job.corpus.validation),
        ),
    )
    files: dict[str, bytes | Arrays] = {TRUNK: trunk, HEAD: head, EXAMPLES: examples}
    files[rehearsal.FILE] = learned.to_arrays()
    return save_bundle(
        job.out, manifest, files, write_card(manifest, job.corpus, examples, job.command, base)
    )


def _export_head(learned: Memory, labels: Sequence[str]) -> bytes:
    """Without the outputs that only served training."""
    *hidden, kernel, bias = learned.network.head.get_weights()
    columns = [learned.outputs.index(label) for label in labels]
    head = build_head(len(labels))
    head.set_weights([*hidden, kernel[..., columns], bias[columns]])
    return to_int8(head, learned.embeddings[:: 1 + len(learned.embeddings) // _RANGE_WINDOWS])


def _hear(job: Job, labels: Sequence[str], networks: Mapping[str, bytes]) -> calibrate.Trials:
    draft = Manifest(
        kind="sounds",
        name="draft",
        labels=tuple(labels),
        thresholds=dict.fromkeys(labels, 1.0),
        settings=Calibration.identity(labels).model_dump(),
    )
    with tempfile.TemporaryDirectory() as folder:
        listener = SoundListener(save_bundle(Path(folder), draft, networks, card=""))
    return calibrate.run_trials(listener, job.corpus.validation, job.conditions, job.seed)
