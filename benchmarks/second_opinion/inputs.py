"""What the fit and the measurements share."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.birdnet import packaged
from edge.datasets.read import read_dataset
from edge.detectors.species.large.fusion import WEIGHTS_FILE
from edge.detectors.species.settings import SecondOpinion
from edge.evaluation.species.field import species_in
from edge.models.bundle import load_bundle, shipped

# The field labels keep the name from before this warbler was split.
_BIRDNET_NAMES = {"Curruca cantillans": "Curruca iberiae"}


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--bundle", type=lambda path: load_bundle(Path(path), "species"), default=str(shipped("species"))
    )
    parser.add_argument("--fusion", type=Path, default=WEIGHTS_FILE, help="The file of fusion weights.")
    return parser


def birdnet(**settings):
    model, labels = map(
        packaged, ["BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite", "BirdNET_GLOBAL_6K_V2.4_Labels.txt"]
    )
    return SecondOpinion(**{"model": model, "labels": labels} | settings)


def labelled(folder, split):
    return [clip for clip in read_dataset(folder) if clip.split == split and clip.label]


def names_in(clip):
    return {_BIRDNET_NAMES.get(name, name) for name in species_in(clip)} - {"background"}


def shuffled(items, seed):
    return [items[at] for at in np.random.default_rng(seed).permutation(len(items))]
