"""The report of `evaluate sounds`: text, JSON and pictures."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure

from edge.analysis.detectors import sounds_detector
from edge.datasets.clips import Clip
from edge.datasets.read import read_dataset
from edge.datasets.splits import for_testing
from edge.datasets.table import column_name
from edge.datasets.taxonomy import BACKGROUND, label_of
from edge.detectors.kinds import THREATS
from edge.evaluation.classification import Classification
from edge.evaluation.scorer import score_clips
from edge.evaluation.sounds.detection import OperatingPoint, ScoredClips, ThreatCurve
from edge.models.bundle import Bundle
from edge.system.errors import InputError

FORMAT = 1


def evaluate(bundle: Bundle, datasets: Sequence[Path], backgrounds: Sequence[Path], out: Path) -> str:
    """Write `report.json` and the pictures into `out`, and return the text."""
    if not datasets and not backgrounds:
        raise InputError("give a dataset to evaluate on, or --background")
    clips, quiet_clips = _test_clips(datasets), _test_clips(backgrounds)
    out.mkdir(parents=True, exist_ok=True)
    detector, manifest = sounds_detector(bundle), bundle.manifest
    foreground = score_clips(detector, [clip for clip in clips if label_of(clip.label) != BACKGROUND])
    quiet = score_clips(detector, quiet_clips + [c for c in clips if label_of(c.label) == BACKGROUND])

    lines = [f"Model {bundle.version}"]
    report: dict[str, object] = {"format": FORMAT, "model": bundle.version}
    if classification := _classify(foreground, manifest.labels):
        classification.save_confusion(out / "confusion.png", manifest.name)
        report["classification"] = asdict(classification)
        heading = (
            f"Classification of the {classification.total} clips, of {len(foreground)}, whose label it knows"
        )
        lines += ["", heading, classification.table()]
    curves = [ThreatCurve(label, foreground, quiet) for label in THREATS if label in manifest.labels]
    sweeps = {curve: [curve.at(threshold) for threshold in curve.background.sweep()] for curve in curves}
    for curve, sweep in sweeps.items():
        thresholds = {
            "default threshold": manifest.thresholds[curve.label],
            "sure or possible": manifest.possible_thresholds.get(curve.label),
            "1 false alert an hour": curve.background.threshold_for(1) if quiet else None,
        }
        points = {name: curve.at(threshold) for name, threshold in thresholds.items() if threshold}
        lines += ["", *_describe(curve, points)]
        report[curve.label] = {
            "background_hours": curve.background.hours,
            "points": {name: asdict(point) for name, point in points.items()},
            "sweep": [asdict(point) for point in sweep],
        }
    if quiet and (with_clips := {curve: sweep for curve, sweep in sweeps.items() if curve.by_range}):
        _draw(with_clips, out / "recall.png")
    (out / "report.json").write_text(json.dumps(report, indent=1), encoding="utf-8")
    return "\n".join(lines)


def _test_clips(datasets: Sequence[Path]) -> list[Clip]:
    return [clip for path in datasets for clip in for_testing(read_dataset(path))]


def _classify(clips: ScoredClips, labels: Sequence[str]) -> Classification | None:
    truth, predicted = [], []
    for each in clips:
        name = column_name(each.clip.label)
        if (label := name if name in labels else label_of(name)) in labels:
            truth.append(label)
            predicted.append(labels[np.tanh(each.evidence.logits / 2).mean(axis=0).argmax()])
    return Classification.of(truth, predicted) if truth else None


def _describe(curve: ThreatCurve, points: dict[str, OperatingPoint]) -> Iterator[str]:
    yield curve.label
    for name, point in points.items():
        shares = point.found | {"look-alikes": point.look_alikes}
        parts = [
            f"{kind} {fired}/{total} ({fired / total:.0%})"
            for kind, (fired, total) in shares.items()
            if total
        ]
        if curve.background.hours:
            parts.append(f"{point.false_alerts} false alerts in {curve.background.hours:.2f} h")
        yield f"  {name} ({point.threshold:.3f}): {', '.join(parts)}"
    for name in sorted(curve.by_range):
        if delays := curve.delays_s(name, points["default threshold"].threshold):
            yield f"  delay, {name}: median {median(delays):.1f} s, longest {max(delays):.1f} s"


def _draw(sweeps: dict[ThreatCurve, list[OperatingPoint]], path: Path) -> None:
    figure = Figure(figsize=(4.5 * len(sweeps), 3.6), layout="constrained")
    for number, (curve, sweep) in enumerate(sweeps.items(), 1):
        axes = figure.add_subplot(1, len(sweeps), number)
        rates = [point.false_alerts / curve.background.hours for point in sweep]
        shares = [point.found | {"look-alikes": point.look_alikes} for point in sweep]
        for name, (_, total) in shares[0].items():
            if total:
                axes.step(rates, [100 * share[name][0] / total for share in shares], where="post", label=name)
        axes.set_xscale("symlog", linthresh=1)
        axes.set(title=curve.label, xlabel="False alerts an hour", ylabel="Clips that fire (%)")
        axes.set(xlim=(0, None), ylim=(0, 102))
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=110)
