"""Adding species to a bundle, or teaching one anew, without TensorFlow."""

import statistics
from dataclasses import replace

import numpy as np

from edge.datasets.credits import credits_of
from edge.detectors.species.cnn import Cnn
from edge.detectors.species.models import SpeciesModels
from edge.models.bundle import CARD, EXAMPLES, Bundle, save_bundle
from edge.models.runner import Floats
from edge.system.progress import track
from edge.training.hmm.train import add_species
from edge.training.species.card import extended_card
from edge.training.species.census import take_census
from edge.training.species.corpus import Corpus
from edge.training.species.lessons import mixer_of
from edge.training.species.logistic import newton_step
from edge.training.species.mixer import Mixer
from edge.training.species.rehearsal import Bank
from edge.training.species.study import study
from edge.training.species.train import Job

_WINDOWS = 300
_BANKED = 60
_RIDGE = 100.0
_ROUNDS = 20


def add(job: Job, base: Bundle) -> Bundle:
    """The other species' HMMs, the network and the fusion stay as they are."""
    models = SpeciesModels.from_bundle(base)
    bank = Bank.from_bundle(base) if models.cnn else None
    corpus = job.corpus.spelt_as([*base.manifest.labels, *(bank.classes if bank else ())])
    found = study(corpus.clips, spectra=bank is not None, jobs=job.jobs)
    counts = take_census(corpus.birds, found.seconds)
    for species in track(corpus.species, "Adding species"):
        own = replace(corpus, birds=[clip for clip in corpus.birds if clip.label == species])
        models = replace(models, hmms=add_species(models.hmms, [found.recordings[c] for c in own.birds]))
        if models.cnn and bank:
            mixer = mixer_of(own, (), found.powers, job.seed)
            cnn, bank = _add_row(models.cnn, bank, own, mixer, models.hmms.labels.index(species))
            models = replace(models, cnn=cnn)

    old = base.manifest
    usual_threshold = statistics.median_high(old.thresholds.values())
    manifest = old.model_copy(
        update={
            "name": job.name,
            "labels": models.hmms.labels,
            "thresholds": dict.fromkeys(models.hmms.labels, usual_threshold) | old.thresholds,
            "settings": models.to_settings(),
            "region": job.region or old.region,
            "common_names": old.common_names | corpus.common_names,
            "credits": (*old.credits, *credits_of(corpus.clips)),
        }
    )
    examples = {
        label: logits for label, logits in base.arrays(EXAMPLES).items() if label not in corpus.species
    }
    files = {**models.to_files(), **(bank.to_files() if bank else {}), EXAMPLES: examples}
    old_card = (base.path / CARD).read_text("utf-8") if (base.path / CARD).is_file() else ""
    card = extended_card(manifest, corpus, counts, base.version, old_card, job.command)
    return save_bundle(job.out, manifest, files, card)


def _add_row(cnn: Cnn, bank: Bank, own: Corpus, mixer: Mixer, row: int) -> tuple[Cnn, Bank]:
    """Put the species in the head at `row`. What the network knew under its name, it forgets."""
    (species,) = own.species
    positives = np.array([cnn.embed(mixer.bird()) for _ in range(_WINDOWS)])
    negatives, owners = bank.embeddings[bank.owners != species], bank.owners[bank.owners != species]
    if own.negatives:
        local = [cnn.embed(mixer.stranger()) for _ in range(_WINDOWS)]
        negatives, owners = np.vstack([negatives, *local]), np.append(owners, [""] * len(local))
    kept = [i for i, name in enumerate(bank.classes) if name != species]
    weights, bias = cnn.weights[kept], cnn.bias[kept]
    new_weights, new_bias = fit_row(weights, bias, positives, negatives)
    classes = [bank.classes[i] for i in kept]
    classes.insert(row, species)
    return (
        Cnn(cnn.network, np.insert(weights, row, new_weights, axis=0), np.insert(bias, row, new_bias)),
        Bank(
            tuple(classes),
            np.vstack([negatives, positives[:_BANKED]]),
            np.append(owners, [species] * _BANKED),
        ),
    )


def fit_row(weights: Floats, bias: Floats, positives: Floats, negatives: Floats) -> tuple[Floats, float]:
    """One more row of a softmax whose other rows are fixed: a logistic regression against their sum."""
    embeddings = np.vstack([positives, negatives]).astype(np.float64)
    rivals = np.logaddexp.reduce(embeddings @ weights.T + bias, axis=1)
    # The large constant leaves the bias all but free of the ridge.
    inputs = np.column_stack([embeddings, np.full(len(embeddings), 10.0)])
    truth = (np.arange(len(embeddings)) < len(positives)).astype(np.float64)
    row = np.zeros(inputs.shape[1])
    for _ in range(_ROUNDS):
        row -= newton_step(inputs, inputs @ row - rivals, truth, _RIDGE, row)
    return row[:-1].astype(np.float32), 10 * float(row[-1])
