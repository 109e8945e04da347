"""`forest-edge train baseline`."""

import math
from itertools import product
from pathlib import Path
from typing import Literal

import click

from edge.cli.options import FOLDER


@click.command("baseline")
@click.argument("dataset", type=click.Path(path_type=Path))
@click.option("--model", type=click.Choice(["xgboost", "cnn"]), default="xgboost", show_default=True)
@click.option(
    "--features", type=click.Choice(["mel", "mfcc"]), multiple=True, default=["mfcc"], show_default=True
)
@click.option(
    "--window",
    "windows_ms",
    type=click.Choice([93, 46, 23]),
    multiple=True,
    help="Milliseconds; several are stacked.  [default: 93 for xgboost, all three for cnn]",
)
@click.option(
    "--augment",
    type=click.Choice(["none", "shift"]),
    multiple=True,
    default=["none"],
    show_default=True,
    help="shift: add copies two semitones up and down.",
)
@click.option(
    "--split",
    "splits",
    type=click.Choice(["source", "random"]),
    multiple=True,
    default=["source"],
    show_default=True,
    help="random: after augmenting, as in the paper, which leaks test audio into training.",
)
@click.option(
    "--cpu-minutes", type=click.FloatRange(0, min_open=True), help="Stop each CNN's training after this."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--cache", type=FOLDER, help="Keep spectrograms here for later runs.")
@click.option("-o", "--out", type=FOLDER, default="baselines", show_default=True, help="For the reports.")
def command(
    dataset: Path,
    model: Literal["xgboost", "cnn"],
    features: tuple[Literal["mel", "mfcc"], ...],
    windows_ms: tuple[int, ...],
    augment: tuple[str, ...],
    splits: tuple[Literal["source", "random"], ...],
    cpu_minutes: float | None,
    seed: int,
    cache: Path | None,
    out: Path,
) -> None:
    """Train and score the FSC22 paper's systems, for comparison.

    Repeat --features, --augment or --split to run every combination.
    """
    from edge.datasets.read import read_dataset
    from edge.evaluation.baselines.experiment import Baseline, Experiment
    from edge.training.backend import load_tensorflow

    experiment = Experiment(read_dataset(dataset), cache)
    out.mkdir(parents=True, exist_ok=True)
    if model == "cnn":
        load_tensorflow()
    windows_ms = tuple(sorted(set(windows_ms), reverse=True)) or ((93, 46, 23) if model == "cnn" else (93,))
    for augmentation, split, kind in product(augment, splits, features):
        recipe = Baseline(model, kind, windows_ms, augmentation == "shift", split, seed)
        outcome = experiment.run(recipe, 60 * (cpu_minutes or math.inf))
        outcome.save(out)
        click.echo(f"{outcome.summary()}\n")
    click.echo(f"Figures for each class, and confusion matrices, are in {out}")
