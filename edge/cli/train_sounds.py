"""`forest-edge train sounds`."""

import os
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
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("-o", "--out", type=FOLDER, default="sounds-model", show_default=True, help="For the bundle.")
@click.option("--force", is_flag=True, help="Write into a folder that is not empty.")
def command(
    datasets: tuple[Path, ...],
    relabelled: tuple[tuple[str, Path], ...],
    fine_tune: bool,
    base: Path | None,
    forest_labels: bool,
    conditions: str,
    steps: int | None,
    validation_share: float,
    seed: int,
    out: Path,
    force: bool,
) -> None:
    """Train or fine-tune the chainsaw, gunshot and forest-sound model.

    A dataset is FSC22 or ESC-50 as published, a manifest CSV, or a folder for each class. The label
    `background` marks audio that should raise nothing.
    """
    from edge.models.bundle import load_bundle, shipped
    from edge.training.output import claim_folder
    from edge.training.sounds.conditions import CONDITIONS
    from edge.training.sounds.corpus import gather

    log_to_stderr()
    start = load_bundle(base or shipped("sounds"), "sounds") if fine_tune or base else None
    if start and forest_labels:
        raise InputError("--forest-labels applies only to training afresh; leave it out to fine-tune")
    corpus = gather(datasets, relabelled, forest_labels or bool(start), validation_share, seed)
    claim_folder(out, force)

    # TensorFlow reads these when it is imported.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    from edge.training.sounds import finetune, train
    from edge.training.sounds.package import Job

    steps = steps or (600 if start else min(max(4 * len(corpus.fit), 400), 10_000))
    job = Job(corpus, CONDITIONS[conditions], steps, seed, out, shlex.join(["forest-edge", *sys.argv[1:]]))
    bundle = finetune.fine_tune(job, start) if start else train.train(job, forest_labels)
    click.echo(f"{out} now holds a model of {', '.join(bundle.manifest.labels)}.")
    click.echo("A node uses it when `sounds.bundle` in its YAML names that folder.")
    click.echo(f"Its thresholds and validation results are in {out / 'CARD.md'}.")
