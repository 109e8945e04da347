"""`forest-edge train sounds`."""

import shlex
import sys
from pathlib import Path

import click

from edge.cli.options import DATASET, FOLDER, log_to_stderr
from edge.system.errors import InputError


@click.command("sounds")
@click.argument("datasets", nargs=-1, type=DATASET)
@click.option(
    "--as",
    "relabelled",
    type=(str, DATASET),
    multiple=True,
    metavar="LABEL DATASET",
    help="Give a whole dataset one label, such as: --as background ambience/",
)
@click.option(
    "--field",
    type=DATASET,
    multiple=True,
    help="A dataset from fixed recorders, whose shots come with their own distance and noise floor.",
)
@click.option("--ignore", multiple=True, metavar="NAME", help="Leave out a label, a group or a file's stem.")
@click.option("--fine-tune", is_flag=True, help="Add to the shipped model instead of starting afresh.")
@click.option("--base", type=FOLDER, help="Fine-tune this bundle instead of the shipped one.")
@click.option("--forest-labels", is_flag=True, help="Report only FSC22's classes; the rest are look-alikes.")
@click.option(
    "--conditions",
    type=click.Choice(["forest", "close"]),
    default="forest",
    show_default=True,
    help="close: little noise and distance, for classifying clips.",
)
@click.option(
    "--steps",
    type=click.IntRange(1, 1_000_000),
    help="Batches of 48 windows.  [default: 4 for each clip, within 400 to 10,000; 600 to fine-tune]",
)
@click.option("--validation-share", type=click.FloatRange(0, 0.5), default=0.15, show_default=True)
@click.option(
    "--folds",
    type=click.IntRange(1, 8),
    default=1,
    show_default=True,
    help="Train a network for each of so many validation folds. All but the first are the second stage.",
)
@click.option("--hold-out", type=DATASET, multiple=True, help="Only validate on this one of the datasets.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("-o", "--out", type=FOLDER, default="sounds-model", show_default=True, help="For the bundle.")
@click.option("--force", is_flag=True, help="Write into a folder that is not empty.")
def command(
    datasets: tuple[Path, ...],
    relabelled: tuple[tuple[str, Path], ...],
    field: tuple[Path, ...],
    ignore: tuple[str, ...],
    fine_tune: bool,
    base: Path | None,
    forest_labels: bool,
    conditions: str,
    steps: int | None,
    validation_share: float,
    folds: int,
    hold_out: tuple[Path, ...],
    seed: int,
    out: Path,
    force: bool,
) -> None:
    """Train or fine-tune the chainsaw, gunshot and forest-sound model.

    A dataset is FSC22 or ESC-50 as published, a manifest CSV, or a folder for each class. The label
    `background` marks audio that should raise nothing.
    """
    from edge.models.bundle import load_bundle, shipped
    from edge.training.backend import load_tensorflow
    from edge.training.output import checkpoint_folder, claim_folder
    from edge.training.sounds.conditions import CONDITIONS
    from edge.training.sounds.labels import gather

    log_to_stderr()
    start = load_bundle(base or shipped("sounds"), "sounds") if fine_tune or base else None
    if start and (forest_labels or folds > 1):
        raise InputError("--forest-labels and --folds are for training afresh; leave them out to fine-tune")
    if folds * validation_share > 1:
        raise InputError(f"{folds} folds need a --validation-share of at most {1 / folds:.2f}")
    if start:  # a site's own clips are from its fixed recorders
        datasets, field = (), (*datasets, *field)
    corpus = gather(datasets, field, relabelled, merge=forest_labels or bool(start), ignore=ignore)
    claim_folder(out, force)

    load_tensorflow()
    from edge.training.sounds import finetune, train
    from edge.training.sounds.bundle import SoundsRecipe

    steps = steps or (600 if start else min(max(4 * len(corpus.clips()), 400), 10_000))
    typed = shlex.join(["forest-edge", *sys.argv[1:]])
    recipe = SoundsRecipe(corpus, CONDITIONS[conditions], steps, seed, validation_share, out, typed, hold_out)
    if start:
        bundle, comparison = finetune.fine_tune(recipe, start)
        click.echo(comparison)
    else:
        with checkpoint_folder(recipe, forest_labels) as checkpoints:
            bundle = train.train(recipe, forest_labels, folds, checkpoints)
    click.echo(f"{out} now holds a model of {', '.join(bundle.manifest.labels)}.")
    click.echo("A node uses it when `sounds.bundle` in its YAML names that folder.")
    click.echo(f"Its thresholds and validation results are in {out / 'CARD.md'}.")
