"""Our protocol: a bundle, on recordings by recordists that it was not trained on."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path

from edge.datasets.clips import Clip
from edge.detectors.species.birdnet import BirdNet
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.listener import SpeciesListener
from edge.detectors.species.models import SpeciesModels
from edge.detectors.species.settings import SecondOpinion
from edge.evaluation.species.figures import Ranking, Share, SpeciesRow, alert_shares, misnamed, species_rows
from edge.evaluation.species.pictures import draw_det, draw_elements
from edge.evaluation.species.report import Rate, Report, make_folder
from edge.evaluation.species.verdicts import EveryWindow, Mix, Verdict, judge, random_mixes
from edge.models.bundle import Bundle
from edge.system.csv_cells import safe_cell
from edge.system.workers import on_all_cores

MIX_SIZES = (2, 3)
_WINDOW_S = 3


def evaluate(
    bundle: Bundle,
    clips: Sequence[Clip],
    backgrounds: Sequence[Clip],
    out: Path,
    mixes: int = 0,
    second_opinion: SecondOpinion | None = None,
    every_window: bool = False,
) -> Report:
    """One score for each recording and species, from the streaming listener."""
    species = bundle.manifest.labels
    known = [clip for clip in clips if clip.label in species]
    unknown = [clip for clip in clips if clip.label not in species]
    single = f"{len(known)} recordings of {len({clip.label for clip in known})} species"
    sets = {single: [Mix((clip,)) for clip in known]} if known else {}
    for size in MIX_SIZES if mixes else ():
        sets[f"{mixes} mixes of {size} recordings"] = random_mixes(known, size, mixes)
    listener = SpeciesListener(bundle, second_opinion)
    guest = EveryWindow(BirdNet(second_opinion, species)) if second_opinion and every_window else None
    hmms = SpeciesModels.from_bundle(bundle).hmms
    _draw_all_elements(hmms, {clip.label for clip in known}, out / "elements")

    def heard(mixes: Sequence[Mix]) -> list[Verdict]:
        return judge(listener, listener.thresholds, species, mixes)

    report = Report(f"Model {bundle.version}; HMM scheme: {hmms.scheme}")
    for heading, members in sets.items():
        verdicts = heard(members)
        rankings = {
            "HMMs alone": Ranking.of(verdicts, species, hmm=True),
            "system": Ranking.of(verdicts, species),
        }
        if guest:
            rankings["second opinion on every window"] = Ranking.of(
                judge(guest, {}, species, members), species
            )
        figures = report.sections[heading] = {}
        for name, ranking in rankings.items():
            figures[f"{name}: equal error rate"] = ranking.error
            figures[f"{name}: top-{len(members[0].clips)}"] = ranking.top
        figures["default alerts: recall"], figures["default alerts: precision"] = alert_shares(verdicts)
        if second_opinion:
            windows = sum(math.ceil(verdict.seconds / _WINDOW_S) for verdict in verdicts)
            figures["windows that the second opinion heard"] = Share(
                sum(verdict.guest_windows for verdict in verdicts), windows
            )
        if heading == single:
            draw_det({name: ranking.error for name, ranking in rankings.items()}, heading, out / "det.png")
            elements = {
                label: len(model.elements) for label, model in zip(species, hmms.species, strict=True)
            }
            rows = species_rows(verdicts, elements, rankings["HMMs alone"], rankings["system"])
            _save_table(rows, out / "species.csv")
    if unknown:
        verdicts = heard([Mix((clip,)) for clip in unknown])
        report.sections["Species that the bundle lacks"] = {
            "recordings with a wrong alert": misnamed(verdicts)
        }
    if backgrounds:
        verdicts = heard([Mix((clip,)) for clip in backgrounds])
        figures = report.sections["Species incidents on the background"] = {}
        for label in sorted({clip.label for clip in backgrounds}):
            figures[label] = _rate([verdict for verdict in verdicts if label in verdict.labels])
        figures["all together"] = _rate(verdicts)
    report.save(out / "report.json")
    return report


def _rate(verdicts: Sequence[Verdict]) -> Rate:
    counts = Counter(label for verdict in verdicts for label in verdict.incidents)
    hours = sum(verdict.seconds for verdict in verdicts) / 3600
    return Rate(counts.total(), hours, dict(counts.most_common(3)))


def _draw_all_elements(hmms: HmmSet, labels: set[str], folder: Path) -> None:
    make_folder(folder)

    def draw(label: str) -> None:
        model = hmms.species[hmms.labels.index(label)]
        draw_elements(label, model.elements, folder / (re.sub(r"\W", "_", label) + ".png"))

    on_all_cores(draw, sorted(labels), "Drawing elements")


def _save_table(rows: Sequence[SpeciesRow], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(column.name for column in fields(SpeciesRow))
        for name, *numbers in map(astuple, rows):
            writer.writerow([safe_cell(name), *("" if math.isnan(n) else round(n, 4) for n in numbers)])
