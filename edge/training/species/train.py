"""Training a species bundle from the start, or adding species to one without TensorFlow."""

import logging
import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from edge.datasets.clips import Clip
from edge.datasets.credits import credits_of
from edge.detectors.species.cnn import NETWORK_FILE
from edge.detectors.species.hmm.settings import Scheme
from edge.detectors.species.models import Fusion, SpeciesModels
from edge.models.bundle import EXAMPLES, Arrays, Bundle, Manifest, Region, save_bundle
from edge.system.progress import track
from edge.training.card import write_card
from edge.training.corpus import Corpus
from edge.training.hmm.recordings import TrackedClip, extract
from edge.training.hmm.train import add_species, fit_hmms, with_fitted_scoring
from edge.training.species import calibration, card
from edge.training.species.rehearsal import SpeciesRehearsal
from edge.training.species.roles import AMBIENCE, FIELD, FOCAL, OTHER
from edge.training.species.scene import SpeciesScene, classes_of

log = logging.getLogger(__name__)

_VALIDATION_SHARE, _SOURCES_TO_SPARE_ONE, _ENOUGH_SOURCES = 0.18, 6, 200
_FEW_SPECIES = 12
_REHEARSED_WINDOWS, _TAUGHT_WINDOWS = 4000, 500


@dataclass(frozen=True)
class SpeciesJob:
    corpus: Corpus
    out: Path
    name: str
    command: str
    """As typed, for the card."""
    region: Region | None = None
    seed: int = 0
    jobs: int | None = None


def split(corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    """(fit, validation). Validation is never learnt from, so only the best recorded species give to it."""
    sources = {(clip.label, clip.group) for clip in corpus.clips(FOCAL)}
    counts = Counter(label for label, _ in sources)
    fewest = max(sorted(counts[label] for label, _ in sources)[-_ENOUGH_SOURCES:][0], _SOURCES_TO_SPARE_ONE)
    kept = {group for label, group in sources if counts[label] < fewest}
    return corpus.split(_VALIDATION_SHARE, seed, unstratified=(FIELD, OTHER, AMBIENCE), kept=kept)


def train(job: SpeciesJob, steps: int, checkpoints: Path, scheme: Scheme | None = None) -> Bundle:
    """`steps` of CNN training; with none, the bundle holds HMMs alone and TensorFlow is not needed."""
    species, met_strangers = job.corpus.labels(FOCAL), bool(job.corpus.clips(OTHER))
    if not met_strangers:
        log.warning("with no --others, nothing shows how often unknown birds will pass for these species")
    if not steps and len(species) == 1:
        log.warning("the HMMs of a lone species have no rival to beat and will hardly alert; use --add")
    tracked, counts = _read(job, spectra=steps > 0)
    fit, validation = split(job.corpus, job.seed)
    hmms = fit_hmms([tracked[clip] for clip in fit.clips(FOCAL)], job.jobs)
    impostors = [tracked[clip] for clip in validation.clips(OTHER, AMBIENCE)]
    hmms = with_fitted_scoring(hmms, [tracked[clip] for clip in validation.clips(FOCAL)], impostors, scheme)
    cnn, files = None, {}
    if steps:
        from edge.training.species.network import train_cnn

        classes = classes_of(fit)
        scenes = partial(SpeciesScene, fit, tracked, classes)
        cnn = train_cnn(scenes, len(classes), steps, job.seed, checkpoints / "cnn.npz")
        windows = min(_REHEARSED_WINDOWS, 60 * len(classes))
        files = SpeciesRehearsal.draw(cnn, classes, scenes(job.seed), windows).to_files()

    wary = not met_strangers and len(species) < _FEW_SPECIES
    usual = calibration.usual_weights(cnn is not None, wary)
    sets = calibration.validate(SpeciesModels(hmms, cnn, Fusion(usual)), validation, job.seed)
    weights = calibration.fit_weights([] if wary else sets, np.array([*usual.values()]), bool(cnn)).round(4)
    # An hour of held-out background cannot show what other forests will raise under 0.7.
    lowest = 0.7 if cnn and not wary else 0.5
    thresholds, outcome = calibration.choose_thresholds(sets, weights, len(species), lowest)
    log.info("%s", outcome)
    files[EXAMPLES] = {
        label: logits[truth].astype(np.float32)
        for each in sets
        if each.role == FOCAL
        for label, logits, truth in zip(species, each.logits(weights).T, each.truth.T, strict=True)
        if truth.any()
    }
    models = SpeciesModels(hmms, cnn, Fusion(dict(zip(usual, weights.tolist(), strict=True))))
    limits = dict(zip(species, thresholds, strict=True))
    # A group that is named by its file would put the trainer's own paths in the bundle.
    groups = {clip.group for clip in validation.clips(FOCAL, FIELD)}
    held = {"held_out_groups": sorted(Path(g).name if Path(g).is_absolute() else g for g in groups)}
    manifest = Manifest(
        kind="species", name=job.name, labels=(), thresholds=limits, settings=held, region=job.region
    )
    outcome += " The models never learnt from what was held out, but it set the confidences and thresholds."
    return _save(job, manifest, models, files, counts, outcome)


def known_names(base: Bundle) -> list[str]:
    """Its species, and the sounds that its CNN learnt to reject."""
    has_cnn = NETWORK_FILE in base.manifest.sha256
    return SpeciesRehearsal.from_bundle(base).classes if has_cnn else list(base.manifest.labels)


def add(job: SpeciesJob, base: Bundle) -> Bundle:
    """The other species' HMMs and regions, the network and the fusion stay as they are."""
    models, old, species = SpeciesModels.from_bundle(base), base.manifest, job.corpus.labels(FOCAL)
    rehearsal = SpeciesRehearsal.from_bundle(base) if models.cnn else None
    tracked, counts = _read(job, spectra=rehearsal is not None)
    for label in track(species, "Adding species"):
        own = job.corpus.edited(lambda clip, role: clip if role != FOCAL or clip.label == label else None)  # noqa: B023
        models = replace(models, hmms=add_species(models.hmms, [tracked[clip] for clip in own.clips(FOCAL)]))
        if models.cnn and rehearsal:
            scene = SpeciesScene(own, tracked, [label], job.seed)
            new = SpeciesRehearsal.draw(models.cnn, [label], scene, _TAUGHT_WINDOWS)
            cnn, rehearsal = rehearsal.teach(models.cnn, label, models.hmms.labels.index(label), new)
            models = replace(models, cnn=cnn)
    regions = {label: job.region for label in species if job.region or label not in old.labels}
    thresholds = dict.fromkeys(species, statistics.median_high(old.thresholds.values())) | old.thresholds
    manifest = old.model_copy(
        update={"name": job.name, "thresholds": thresholds, "regions": old.regions | regions}
    )
    examples = {label: logits for label, logits in base.arrays(EXAMPLES).items() if label not in species}
    outcome = "The species below were added or trained anew. The others' calibration is not checked on them."
    files = {**(rehearsal.to_files() if rehearsal else {}), EXAMPLES: examples}
    return _save(job, manifest, models, files, counts, outcome, base)


def _read(job: SpeciesJob, spectra: bool) -> tuple[dict[Clip, TrackedClip], card.Counts]:
    tracked = dict(zip(job.corpus.clips(), extract(job.corpus.clips(), job.jobs, spectra), strict=True))
    return tracked, card.count([tracked[clip] for clip in job.corpus.clips(FOCAL)])


def _save(
    job: SpeciesJob,
    manifest: Manifest,
    models: SpeciesModels,
    files: Mapping[str, Arrays],
    counts: card.Counts,
    outcome: str,
    base: Bundle | None = None,
) -> Bundle:
    clips = job.corpus.clips()
    names = {c.label: c.extra["common_name"] for c in job.corpus.clips(FOCAL) if c.extra.get("common_name")}
    manifest = manifest.model_copy(
        update={
            "labels": models.hmms.labels,
            "settings": manifest.settings | models.to_settings(),
            "common_names": manifest.common_names | names,
            "credits": (*manifest.credits, *credits_of(clips)),
        }
    )
    method = "element HMMs and an int8 CNN, fused" if models.cnn else "element HMMs alone"
    summary = f"{len(manifest.labels)} species, named by {method}."
    sections = card.sections(manifest, counts, outcome, models.cnn is not None)
    text = write_card(f"Species bundle: {job.name}", summary, sections, clips, job.command, base)
    return save_bundle(job.out, manifest, {**models.to_files(), **files}, text)
