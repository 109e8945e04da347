"""What a new user gains by fine-tuning on their own forest's shots, measured on its `test` clips.

python -m benchmarks.site_learning DATA BASE_BUNDLE OUT_FOLDER

The base bundle must never have seen `forest-shots`.
"""

import csv
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.threats import held_out, peaks
from edge.analysis.detectors import sounds_detector
from edge.datasets.read import read_dataset
from edge.datasets.splits import for_training
from edge.evaluation.scorer import score_clips
from edge.models.bundle import load_bundle

SHOTS = (10, 30, 100)
BACKGROUND_CLIPS = 300


def fine_tuned(data, base, out, shots):
    clips = for_training(read_dataset(data / "forest-shots"))
    random.Random(0).shuffle(clips)
    chosen = [clip for clip in clips if clip.label == "gunshot"][:shots]
    chosen += [clip for clip in clips if clip.label == "background"][:BACKGROUND_CLIPS]
    site, bundle = out / f"site-{shots}.csv", out / f"model-{shots}"
    with site.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("path", "label", "group"), *((c.path, c.label, c.group) for c in chosen)]
        )
    if not (bundle / "manifest.json").exists():
        command = ["train", "sounds", site, "--base", base, "-o", bundle]
        subprocess.run([sys.executable, "-m", "edge", *command], check=True)
    return bundle


def measure(data, path):
    """The shares of shots found at the default threshold, and with 2 background clips firing."""
    bundle = load_bundle(path, "sounds")
    shots, background = (
        peaks(score_clips(sounds_detector(bundle), held_out(data, "forest-shots", label.__eq__)), "gunshot")
        for label in ("gunshot", "background")
    )
    default = bundle.manifest.thresholds["gunshot"]
    found = (shots >= default, shots > np.sort(background)[-3])
    print(
        f"{path.name}: {found[0].sum()} of {len(shots)} at the default; {(background >= default).sum()} "
        f"of {len(background)} backgrounds fire; {found[1].sum()} with 2 firing"
    )
    return [100 * each.mean() for each in found]


if __name__ == "__main__":
    data, base, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    shares = [measure(data, path) for path in (base, *(fine_tuned(data, base, out, n) for n in SHOTS))]
    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    labels = ["at the default threshold", "with 2 background clips firing"]
    axes.plot([str(shots) for shots in (0, *SHOTS)], shares, "o-", label=labels)
    axes.set(xlabel="Shots from the site", ylabel="Test shots found (%)", ylim=(0, 100))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(out / "site-learning.png", dpi=100)
