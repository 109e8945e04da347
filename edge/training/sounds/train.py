"""Trains a sounds bundle from scratch."""

import keras
import numpy as np

from edge.bundle import Bundle
from edge.datasets.taxonomy import CLASSES
from edge.errors import InputError
from edge.training.sounds import memory
from edge.training.sounds.fit import BATCH, fit
from edge.training.sounds.mixer import Mixer
from edge.training.sounds.network import build_network
from edge.training.sounds.package import Job, export_trunk, package
from edge.training.sounds.sources import training_sources


def train(job: Job, forest_labels: bool) -> Bundle:
    """With `forest_labels`, labels outside FSC22's classes are learned as look-alikes, and not reported."""
    labels = [label for label in job.corpus.labels if label in CLASSES or not forest_labels]
    if not labels:
        raise InputError(
            "the data holds no class to report; add one, leave out --forest-labels, "
            "or use --fine-tune to teach the shipped model a site's false alarms"
        )
    outputs = (*labels, *(label for label in job.corpus.labels if label not in labels))
    sources = training_sources(job.corpus.fit, outputs, job.conditions.borrow_backgrounds)
    mixer = Mixer(sources, outputs, job.conditions, job.seed)
    keras.utils.set_random_seed(job.seed)
    network = build_network(len(outputs))
    fit(network, mixer, job.steps)
    trunk = export_trunk(network.trunk, mixer.batch(6 * BATCH))
    batches = (mixer.batch(BATCH) for _ in range(min(memory.WINDOWS // BATCH, job.steps)))
    embeddings = np.concatenate([network.embed(batch.levels, batch.contrast) for batch in batches])
    return package(job, memory.Memory(network, outputs, embeddings), labels, trunk, base=None)
