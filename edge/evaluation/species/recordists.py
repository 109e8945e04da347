"""Our protocol: a bundle, on recordists and recorders that it was not trained on."""

import csv
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from edge.analysis.detectors import species_detector
from edge.analysis.scorer import Detector
from edge.datasets.clips import Clip
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.listener import SpeciesListener
from edge.detectors.species.models import SpeciesModels
from edge.detectors.species.settings import SecondOpinion
from edge.evaluation.species.det import Flags, equal_error_rate, error_rate
from edge.evaluation.species.every_window import EveryWindow
from edge.evaluation.species.field import average_precision
from edge.evaluation.species.pictures import draw_det, draw_elements
from edge.evaluation.species.report import Figure, IncidentRate, Share, SpeciesReport
from edge.evaluation.species.scores import Mix, SpeciesScores, among_the_best, random_mixes, score_mixes
from edge.models.bundle import Bundle
from edge.system.csv_cells import safe_cell
from edge.system.workers import on_all_cores

_WINDOW_S = 3
_COLUMNS = "species recordings elements hmm_eer hmm_top_1 eer top_1 alerted wrong_alerts"


def evaluate(
    bundle: Bundle,
    datasets: Mapping[Path, Sequence[Clip]],
    backgrounds: Sequence[Clip],
    out: Path,
    mixes: int = 0,
    second_opinion: SecondOpinion | None = None,
    every_window: bool = False,
    ablation: bool = False,
) -> SpeciesReport:
    """One score for each recording and species, from the streaming listener."""
    species, models = bundle.manifest.labels, SpeciesModels.from_bundle(bundle)
    field = {path: clips for path, clips in datasets.items() if any(";" in clip.label for clip in clips)}
    focal = [clip for path, clips in datasets.items() if path not in field for clip in clips]
    known = [clip for clip in focal if clip.label in species]
    single = f"{len(known)} recordings of {len({clip.label for clip in known})} species"
    sets: dict[str, Sequence[Mix]] = {single: [[clip] for clip in known]} if known else {}
    for size in (2, 3) if mixes else ():
        sets[f"{mixes} mixes of {size} recordings"] = random_mixes(known, size, mixes)
    for path, clips in field.items():
        sets[f"{len(clips)} field clips of {path.name}"] = [[clip] for clip in clips]

    listener = SpeciesListener(bundle, second_opinion)
    thresholds = {label: listener.thresholds[label] for label in listener.labels}
    hear = partial(score_mixes, species_detector(bundle, second_opinion, listener), thresholds)
    parts = {}
    if ablation and models.cnn:
        parts["CNN alone"] = species_detector(_without_hmms(bundle))
    if second_opinion and every_window:
        model = species_detector(bundle, second_opinion).version
        parts["second opinion on every window"] = Detector.of(partial(EveryWindow, second_opinion), model)

    (out / "elements").mkdir(parents=True, exist_ok=True)
    on_all_cores(partial(_draw, models.hmms, out), sorted({clip.label for clip in known}), "Drawing elements")
    report = SpeciesReport(f"Model {bundle.version}; HMM scheme: {models.hmms.scheme}")
    for heading, members in sets.items():
        scores, ours = hear(members), np.s_[:, : len(species)]
        truth, alerts = scores.truth[ours], scores.incidents > 0
        rankings = {"HMMs alone": scores.hmm_scores[ours], "system": scores.logits[ours]}
        for name, detector in parts.items():
            rankings[name] = score_mixes(detector, dict.fromkeys(species, 1), members).logits
        groups = np.array([mix[0].group for mix in members])
        rates = {name: error_rate(ranking, truth, groups) for name, ranking in rankings.items()}
        top = "top-k" if np.ptp(truth.sum(1)) else f"top-{truth[0].sum()}"
        figures = report.sections[heading] = dict[str, Figure]()
        for name, ranking in rankings.items():
            figures[f"{name}: equal error rate"] = rates[name]
            figures[f"{name}: average precision"] = round(average_precision(ranking, truth), 3)
            figures[f"{name}: {top}"] = _share(among_the_best(ranking, truth), truth)
        occurring = average_precision(rankings["system"][:, truth.any(0)], truth[:, truth.any(0)])
        figures["system: average precision, species that occur"] = round(occurring, 3)
        figures["default alerts: recall"] = _share(alerts[ours], truth)
        figures["default alerts: precision"] = _share(scores.truth, alerts)
        if second_opinion:
            heard = sum(np.isfinite(table.logits[:, len(species) :]).any(1).sum() for table in scores.tables)
            windows = np.ceil(scores.seconds / _WINDOW_S).sum()
            figures["windows that the second opinion heard"] = Share(int(heard), int(windows))
        if heading == single:
            draw_det(rates, heading, out / "det.png")
            _save_table(scores, models.hmms, out / "species.csv")
    if unknown := [[clip] for clip in focal if clip.label not in species]:
        scores = hear(unknown)
        misnamed = Share(int((scores.incidents * ~scores.truth).any(1).sum()), len(unknown))
        report.sections["Species that the bundle lacks"] = {"recordings with a wrong alert": misnamed}
    if backgrounds:
        scores, labels = hear([[clip] for clip in backgrounds]), [clip.label for clip in backgrounds]
        figures = report.sections["Species incidents on the background"] = {}
        subsets = {label: np.equal(labels, label) for label in sorted(set(labels))}
        for name, rows in (subsets | {"all together": np.full(len(labels), True)}).items():
            counts = +Counter(dict(zip(thresholds, scores.incidents[rows].sum(0).tolist(), strict=True)))
            hours = float(scores.seconds[rows].sum() / 3600)
            figures[name] = IncidentRate(counts.total(), hours, dict(counts.most_common(3)))
    report.save(out / "report.json")
    return report


def _share(flags: Flags, among: Flags) -> Share:
    return Share(int(flags[among].sum()), int(among.sum()))


def _without_hmms(bundle: Bundle) -> Bundle:
    """The same windows and context, with no say for the HMMs."""
    settings = bundle.manifest.settings
    fusion = {name: weight for name, weight in settings["fusion"].items() if not name.startswith("hmm_")}
    manifest = bundle.manifest.model_copy(update={"settings": settings | {"fusion": fusion}})
    return replace(bundle, manifest=manifest, version=f"{bundle.version} without HMMs")


def _draw(hmms: HmmSet, out: Path, label: str) -> None:
    path = out / "elements" / (re.sub(r"\W", "_", label) + ".png")
    draw_elements(label, hmms.species[hmms.labels.index(label)].elements, path)


def _save_table(scores: SpeciesScores, hmms: HmmSet, path: Path) -> None:
    count = len(hmms.labels)
    truth, alerts = scores.truth[:, :count], scores.incidents[:, :count] > 0
    columns = [map(safe_cell, hmms.labels), truth.sum(0), [len(model.elements) for model in hmms.species]]
    for ranking in (scores.hmm_scores[:, :count], scores.logits[:, :count]):
        rates = [equal_error_rate(ranking[:, [s]], truth[:, [s]]) for s in range(count)]
        columns.append(["" if math.isnan(rate) else round(rate, 4) for rate in rates])
        columns.append(among_the_best(ranking, truth).sum(0))
    columns += [(alerts & truth).sum(0), (alerts & ~truth).sum(0)]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([_COLUMNS.split(), *zip(*columns, strict=True)])
