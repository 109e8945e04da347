"""Real shots and saws found, and false alerts, on the `test` split: int8, streaming, at the defaults.

python -m benchmarks.threats DATA [BUNDLE...] [--scores FILE]
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np

from edge.analysis.detectors import sounds_detector
from edge.analysis.scorer import Waveform
from edge.audio.samples import RATE_HZ
from edge.datasets.read import read_dataset
from edge.datasets.splits import for_testing
from edge.datasets.taxonomy import label_of
from edge.detectors.kinds import THREATS
from edge.evaluation.scorer import score_clips
from edge.evaluation.thresholds import Timeline
from edge.models.bundle import load_bundle, shipped
from edge.pipeline.incidents import confidence_of
from edge.pipeline.rules import default_rule
from edge.training.augment import CURVE_HZ, equalise

QUIET = ("ambience", "forests", "birds", "other-birds", "field-birds")
DISTANCES_M = ((0, 150), (150, 300), (300, 500), (500, 2000))


def held_out(data, name, wanted=lambda label: True):
    return [clip for clip in for_testing(read_dataset(data / name)) if wanted(label_of(clip.label))]


def noise_floor(samples):
    """The median power of tenths of a second, from 100 to 3,900 Hz."""
    band = equalise(samples, np.where((CURVE_HZ > 100) & (CURVE_HZ < 3900), 0.0, -90.0))
    return np.median([np.mean(part**2) for part in np.array_split(band, len(band) * 10 // RATE_HZ)])


def under(shot, forest):
    samples = shot.load()
    other = np.resize(forest.load(), len(samples))
    return samples + other * np.float32(np.sqrt(noise_floor(samples) / noise_floor(other)))


def threat_sets(data):
    """By name: the threat, and the clips that hold it."""
    forest = held_out(data, "forest-shots", "gunshot".__eq__)
    ambience = held_out(data, "ambience")
    others = np.random.default_rng(0).choice(len(ambience), len(forest), replace=False)
    mixes = [
        Waveform(partial(under, shot, ambience[index]), key=f"{shot.path} under {ambience[index].path}")
        for shot, index in zip(forest, others, strict=True)
    ]
    live = held_out(data, "live-fire")
    metres = [np.hypot(float(clip.extra["east_m"]), float(clip.extra["north_m"])) for clip in live]
    sets = {"forest-shots": forest, "forest-shots, under other ambience": mixes, "live-fire": live}
    for low, high in DISTANCES_M:
        sets[f"live-fire, {low}-{high} m"] = [c for c, m in zip(live, metres, strict=True) if low <= m < high]
    named = {name: ("gunshot", clips) for name, clips in sets.items() if clips}
    for threat in THREATS:
        for reach in ("near", "far"):
            clips = [c for c in held_out(data, "scenes", threat.__eq__) if c.extra["range"] == reach]
            named[f"scenes, {threat}, {reach}"] = (threat, clips)
    return named


def peaks(scored, threat):
    return np.array([confidence_of(e.evidence.scores[e.evidence.labels.index(threat)]) for e in scored])


def report(data, bundle):
    """Prints the figures, and returns what `benchmarks.week` reads."""
    manifest, score = bundle.manifest, partial(score_clips, sounds_detector(bundle))
    levels = {
        threat: (sure := manifest.thresholds[threat], manifest.possible_thresholds.get(threat, sure))
        for threat in THREATS
    }
    print(f"\n{bundle.version}: sure, then sure or possible, at {levels}")
    found = {}
    for name, (threat, clips) in threat_sets(data).items():
        found[name] = peaks(score(clips), threat)
        counts = [int((found[name] >= level).sum()) for level in levels[threat]]
        print(f"  {name:38}", *(f"{count:4}/{len(clips)} ({count / len(clips):4.0%})" for count in counts))

    belize = score(held_out(data, "forest-shots", "background".__eq__))
    quiet = {"forest-shots": belize} | {name: score(held_out(data, name)) for name in QUIET}
    everything = [each for clips in quiet.values() for each in clips]
    hours = sum(each.seconds for each in everything) / 3600
    alike = score(
        [c for name in ("esc50", "threats") for c in held_out(data, name, lambda k: k not in THREATS)]
    )
    scores = {"background_hours": hours}
    for threat in THREATS:
        for name, clips in {f"all {hours:.2f} h": everything, **quiet}.items():
            timeline = Timeline.of_clips(clips, threat, default_rule(threat, 1))
            print(
                f"  false {threat}, {name:22}", *(f"{len(timeline.incidents(t)):4}" for t in levels[threat])
            )
        for level in levels[threat]:
            fired = [
                e.clip.label for e, peak in zip(alike, peaks(alike, threat), strict=True) if peak >= level
            ]
            print(
                f"  {threat} in {len(alike)} close look-alikes at {level}: {len(fired)}", sorted(set(fired))
            )
        real = found["forest-shots"] if threat == "gunshot" else found["scenes, chainsaw, far"]
        scores[threat] = {
            "threshold": levels[threat][0],
            "possible_threshold": levels[threat][1],
            "background_peaks": peaks(everything, threat).round(4).tolist(),
            "threat_peaks": real.round(4).tolist(),
        }
    third = np.sort(peaks(belize, "gunshot"))[-3]
    for name in ("forest-shots", "live-fire"):
        print(f"  {name}, with 2 of {len(belize)} Belize backgrounds firing: {(found[name] > third).sum()}")
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("bundles", type=Path, nargs="*", default=[shipped("sounds")])
    parser.add_argument("--scores", type=Path, help="write the last bundle's scores here, as JSON")
    arguments = parser.parse_args()
    results = [report(arguments.data, load_bundle(path, "sounds")) for path in arguments.bundles]
    if arguments.scores:
        arguments.scores.write_text(json.dumps(results[-1]))
