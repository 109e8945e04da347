"""Teaches a trained bundle new classes and a site's false alarms, without its training data.

Only the head learns. Half of each batch rehearses stored embeddings against the old head's answers,
which keeps the old classes and their calibration.
"""

from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.sounds.calibration import Calibration
from edge.detectors.sounds.listener import TRUNK
from edge.models.bundle import Bundle
from edge.models.runner import Floats
from edge.system.progress import track
from edge.training.muon import Muon
from edge.training.sounds.corpus import Corpus
from edge.training.sounds.fit import BATCH, detection_loss, embed_windows, schedule
from edge.training.sounds.mixer import Mixer
from edge.training.sounds.network import MOMENTS, build_head
from edge.training.sounds.package import Job, package
from edge.training.sounds.regression import refit_outputs
from edge.training.sounds.rehearsal import WINDOWS, Memory
from edge.training.sounds.sources import DECOY, training_sources

_RATE = 0.001
_USES_OF_A_WINDOW = 5
_REHEARSAL_WEIGHT = 2.0


def fine_tune(job: Job, base: Bundle) -> Bundle:
    Calibration.of(base)  # refuses a bundle from a newer version before any work is done
    old = Memory.of(base)
    added = [label for label in job.corpus.labels if label not in base.manifest.labels]
    if not added:
        # Only a new label needs validation audio, and every false alarm is worth learning.
        job = replace(job, corpus=Corpus(job.corpus.fit + job.corpus.validation, []))
    outputs = (*old.outputs, *(label for label in added if label not in old.outputs))
    mixer = _mixer(job, outputs)
    lessons = embed_windows(old.network, mixer, 1 + job.steps // _USES_OF_A_WINDOW)
    head = _widen(old, *lessons)
    _fit_head(head, old, lessons, outputs, job)
    embeddings = np.concatenate((lessons[0][: WINDOWS // 4], old.embeddings))[: 3 * WINDOWS]
    learned = Memory(replace(old.network, head=head), outputs, embeddings)
    return package(job, learned, (*base.manifest.labels, *added), base.read(TRUNK), base)


def _mixer(job: Job, outputs: Sequence[str]) -> Mixer:
    sources = training_sources(job.corpus.fit, outputs, borrow_backgrounds=False)
    # A false alarm may be one knock in a long clip: as a decoy, it gets windows centred on it.
    sources += [
        replace(each, label=DECOY) for each in sources if each.label == BACKGROUND and not each.synthetic
    ]
    conditions = replace(job.conditions, empty_share=0.3, threat_share=0.12, decoy_share=0.12)
    return Mixer(sources, outputs, conditions, job.seed)


def _widen(old: Memory, embeddings: Floats, present: Floats) -> keras.Model:
    """Each new output starts from a regression, which the gentle steps would be slow to reach."""
    kept, wider = len(old.outputs), build_head(present.shape[1])
    *hidden, old_kernel, old_bias = old.network.head.get_weights()
    kernel, bias = wider.get_weights()[-2:]
    kernel[..., :kept], bias[:kept] = old_kernel, old_bias
    wider.set_weights([*hidden, kernel, bias])
    truths = {
        column: np.pad(present[:, column], (0, len(old.embeddings))) for column in range(kept, len(bias))
    }
    refit_outputs(wider, np.concatenate((embeddings, old.embeddings)), truths)
    return wider


def _fit_head(
    head: keras.Model, old: Memory, lessons: tuple[Floats, Floats], outputs: Sequence[str], job: Job
) -> None:
    optimiser = Muon(head.trainable_weights, plain=[head.get_layer("logits").kernel])

    def learn(new: tf.Tensor, present: tf.Tensor, recalled: tf.Tensor, rate: tf.Tensor) -> None:
        answers = tf.sigmoid(old.network.head(recalled, training=False))
        answers = tf.pad(answers, ((0, 0), (0, len(outputs) - len(old.outputs))))
        with tf.GradientTape() as tape:
            # Not in training mode, which would move the batch statistics towards the site's audio.
            logits = head(tf.concat((new, recalled), axis=0), training=False)
            loss = detection_loss(logits[:BATCH], present, 1.0, outputs)
            loss += _REHEARSAL_WEIGHT * detection_loss(logits[BATCH:], answers, 1.0, outputs)
        optimiser.apply(tape.gradient(loss, head.trainable_weights), rate)

    compiled = tf.function(learn)
    rng = np.random.default_rng(job.seed)
    for step in track(range(job.steps), "Fine-tuning"):
        rows = rng.integers(len(lessons[0]), size=BATCH)
        rate = tf.constant(_RATE * schedule(step, job.steps))
        compiled(*(part[rows] for part in lessons), _recall(old.embeddings, rng), rate)


def _recall(embeddings: Floats, rng: Generator) -> Floats:
    """The end of one stored window runs into the start of another, so few windows make many."""
    pairs = embeddings[rng.integers(len(embeddings), size=(BATCH, 2))]
    joined = pairs.reshape(BATCH, 2 * MOMENTS, *embeddings.shape[2:])
    starts = rng.integers(MOMENTS, size=(BATCH, 1)) * (rng.random((BATCH, 1)) < 0.6)
    return np.asarray(joined[np.arange(BATCH)[:, None], starts + np.arange(MOMENTS)], np.float32)
