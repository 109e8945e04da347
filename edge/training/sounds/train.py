"""Trains a sounds bundle from scratch."""

from collections.abc import Sequence
from dataclasses import replace

import keras

from edge.datasets.taxonomy import BACKGROUND, CLASSES
from edge.detectors.sounds.labels import AMBIENT
from edge.models.bundle import Bundle
from edge.system.errors import InputError
from edge.training.sounds import rehearsal
from edge.training.sounds.fit import BATCH, embed_windows, fit
from edge.training.sounds.mixer import Mixer
from edge.training.sounds.network import Network, build_network
from edge.training.sounds.package import Job, export_trunk, package
from edge.training.sounds.regression import refit_outputs
from edge.training.sounds.sources import BORROWED, Source, training_sources

_AMBIENT_BATCHES = 400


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
    embeddings, _ = embed_windows(network, mixer, min(rehearsal.WINDOWS // BATCH, job.steps))
    del mixer  # its spectrograms are the bulk of the memory, and the next stage makes its own
    _refit_ambient(network, sources, outputs, job)
    return package(job, rehearsal.Memory(network, outputs, embeddings), labels, trunk, base=None)


def _refit_ambient(network: Network, sources: Sequence[Source], outputs: Sequence[str], job: Job) -> None:
    """Make birds, rain and the like mean that they stand out from the forest's usual sound.

    Training never says that a real background lacks them, which would mislead the trunk. Left at
    that, their outputs would fire on any forest.
    """
    columns = [column for column, label in enumerate(outputs) if label in AMBIENT]
    if columns and any(source.label == BACKGROUND and not source.synthetic for source in sources):
        own = [source for source in sources if source.group != BORROWED]
        mixer = Mixer(own, outputs, replace(job.conditions, threat_share=0), job.seed)
        embeddings, present = embed_windows(network, mixer, min(_AMBIENT_BATCHES, job.steps))
        refit_outputs(network.head, embeddings, {column: present[:, column] for column in columns})
