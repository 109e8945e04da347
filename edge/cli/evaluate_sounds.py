"""`forest-edge evaluate sounds`."""

from pathlib import Path

import click

from edge.cli.options import DATASET, FOLDER


@click.command("sounds")
@click.argument("datasets", nargs=-1, type=DATASET)
@click.option(
    "--background",
    "backgrounds",
    type=DATASET,
    multiple=True,
    help="A dataset that holds no threat, on which false alerts are counted.",
)
@click.option("--model", type=FOLDER, help="A sounds bundle.  [default: the shipped one]")
@click.option("-o", "--out", type=FOLDER, default="sounds-report", show_default=True, help="For the report.")
def command(datasets: tuple[Path, ...], backgrounds: tuple[Path, ...], model: Path | None, out: Path) -> None:
    """Measure the forest-sound model on the test clips of the datasets.

    Reports classification, and the threats found against false alerts an hour.
    """
    from edge.evaluation.sounds.report import evaluate
    from edge.models.bundle import load_bundle, shipped

    bundle = load_bundle(model or shipped("sounds"), "sounds")
    click.echo(evaluate(bundle, datasets, backgrounds, out))
    click.echo(f"\nThe figures and pictures are in {out}")
