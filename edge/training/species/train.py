"""Training a species bundle from the start."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from edge.datasets.credits import credits_of
from edge.detectors.species.cnn import Cnn
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.hmm.settings import Scheme
from edge.detectors.species.models import SpeciesModels
from edge.models.bundle import EXAMPLES, Bundle, Manifest, Region, save_bundle
from edge.system.progress import track
from edge.training.hmm.clustering import FEWEST_NOTES
from edge.training.hmm.train import fit_hmms, train_hmms
from edge.training.species.calibration import calibrate
from edge.training.species.card import new_card
from edge.training.species.census import take_census
from edge.training.species.corpus import Corpus
from edge.training.species.lessons import classes_of, mixer_of
from edge.training.species.rehearsal import Bank
from edge.training.species.study import Study, study, with_surroundings
from edge.training.species.trials import trials_of

log = logging.getLogger(__name__)

VALIDATION_SHARE = 0.25


@dataclass(frozen=True)
class Job:
    corpus: Corpus
    out: Path
    name: str
    command: str
    """As typed, for the card."""
    region: Region | None = None
    seed: int = 0
    jobs: int = 1


def train(job: Job, steps: int, scheme: Scheme | None = None) -> Bundle:
    """`steps` of CNN training; with none, the bundle holds HMMs alone and TensorFlow is not needed.

    Recordings are too few to spare any for good. So models trained without the validation sources
    give the calibration, and the models that ship learn from everything.
    """
    corpus = job.corpus
    if not any(corpus.others):
        log.warning("with no --others, nothing shows how often unknown birds will pass for these species")
    if not steps and len(corpus.species) == 1:
        log.warning("the HMMs of a lone species have no rival to beat and will hardly alert; use --add")
    found = study(corpus.clips, spectra=steps > 0, jobs=job.jobs)
    counts = take_census(corpus.birds, found.seconds)
    birds, impostors = ([found.recordings[c] for c in clips] for clips in (corpus.birds, corpus.negatives))
    hmms = train_hmms(birds, impostors, job.jobs, scheme)
    fit, validation = corpus.split(VALIDATION_SHARE, job.seed)
    early_cnn, cnn, bank = _train_cnn(corpus, fit, found, steps, job.seed) if steps else (None, None, None)
    trials = track(trials_of(validation, with_surroundings, job.seed), "Calibrating")
    early_hmms = _early_hmms(hmms, corpus, fit, found, job.jobs)
    calibration = calibrate(early_hmms, early_cnn, trials, met_strangers=any(corpus.others))
    log.info("%s", calibration.outcome)

    models = SpeciesModels(hmms, cnn, calibration.fusion)
    manifest = Manifest(
        kind="species",
        name=job.name,
        labels=hmms.labels,
        thresholds=calibration.thresholds,
        settings=models.to_settings(),
        region=job.region,
        common_names=corpus.common_names,
        credits=tuple(credits_of(corpus.clips)),
    )
    files = {**models.to_files(), **(bank.to_files() if bank else {}), EXAMPLES: calibration.examples}
    card = new_card(manifest, corpus, counts, calibration.outcome, cnn is not None, job.command)
    return save_bundle(job.out, manifest, files, card)


def _train_cnn(corpus: Corpus, fit: Corpus, found: Study, steps: int, seed: int) -> tuple[Cnn, Cnn, Bank]:
    """The CNN after a third of the steps, on `fit` alone; and after the rest, on everything."""
    from edge.training.species.network import Trainer

    classes = classes_of(corpus)
    trainer = Trainer(len(classes), seed)
    mixer = mixer_of(fit, classes, found.powers, seed)
    trainer.train(mixer, steps // 3, "Training the CNN for calibration")
    early = trainer.export(mixer)
    mixer = mixer_of(corpus, classes, found.powers, seed + 1)
    trainer.train(mixer, steps - steps // 3, "Training the CNN on everything")
    cnn = trainer.export(mixer)
    return early, cnn, Bank.draw(cnn, classes, mixer)


def _early_hmms(final: HmmSet, corpus: Corpus, fit: Corpus, found: Study, jobs: int) -> HmmSet:
    notes: Counter[str] = Counter()
    for clip in fit.birds:
        notes[clip.label] += sum(map(len, found.recordings[clip].utterances))
    # A species whose only notes were held out has to have them back.
    clips = dict.fromkeys([*fit.birds, *(c for c in corpus.birds if notes[c.label] < FEWEST_NOTES)])
    return replace(fit_hmms([found.recordings[clip] for clip in clips], jobs=jobs), blend=final.blend)
