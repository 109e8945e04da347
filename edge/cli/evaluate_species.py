"""`forest-edge evaluate species`."""

from pathlib import Path

import click

from edge.cli.options import DATASET, FOLDER

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("species")
@click.argument("datasets", nargs=-1, type=DATASET)
@click.option(
    "--protocol",
    type=click.Choice(["recordists", "paper"]),
    default="recordists",
    show_default=True,
    help="recordists: the bundle, on the test clips. paper: HMMs trained on the first two thirds of "
    "every recording, on the last third.",
)
@click.option("--background", "backgrounds", type=DATASET, multiple=True, help="A dataset with no bird.")
@click.option("--skip", "skipped", metavar="LABEL", multiple=True, help="Leave out the clips of a label.")
@click.option("--model", type=FOLDER, help="A species bundle.  [default: the shipped one]")
@click.option(
    "--mixes",
    type=click.IntRange(0, 10_000),
    default=0,
    metavar="N",
    help="Also measure N mixes of two recordings, and N of three.",
)
@click.option(
    "--second-opinion",
    type=(_FILE, _FILE),
    metavar="MODEL LABELS",
    help="A BirdNET-format TFLite model and its labels.",
)
@click.option("--every-window", is_flag=True, help="Compare with the second opinion alone on every window.")
@click.option("--ablation", is_flag=True, help="Also measure the CNN without the HMMs.")
@click.option("-o", "--out", type=FOLDER, default="species-report", show_default=True, help="For the report.")
def command(
    datasets: tuple[Path, ...],
    protocol: str,
    backgrounds: tuple[Path, ...],
    skipped: tuple[str, ...],
    model: Path | None,
    mixes: int,
    second_opinion: tuple[Path, Path] | None,
    every_window: bool,
    ablation: bool,
    out: Path,
) -> None:
    """Measure species detection: error rates, alerts, DET plots and a table by species.

    Clips of species that the bundle lacks count as unknown birds. A dataset whose labels list several
    species, with ; between them, is measured as field audio.
    """
    if not datasets and not backgrounds:
        raise click.UsageError("give a dataset to evaluate on, or --background")
    if every_window and not second_opinion:
        raise click.UsageError("--every-window needs --second-opinion")
    if protocol == "paper" and (model or mixes or second_opinion or ablation):
        raise click.UsageError(
            "--protocol paper trains its own HMMs; drop --model, --mixes, --ablation and --second-opinion"
        )

    from edge.evaluation.species.selection import select_clips

    clips = select_clips([*datasets, *backgrounds], skipped, test_only=protocol != "paper")
    birds = {path: clips[path] for path in datasets}
    quiet = [clip for path in backgrounds for clip in clips[path]]
    if protocol == "paper":
        from edge.training.hmm.paper_protocol import evaluate_as_paper

        report = evaluate_as_paper([clip for path in datasets for clip in clips[path]], quiet, out)
    else:
        from edge.detectors.species.settings import SecondOpinion
        from edge.evaluation.species.recordists import evaluate
        from edge.models.bundle import load_bundle, shipped

        opinion = SecondOpinion(model=second_opinion[0], labels=second_opinion[1]) if second_opinion else None
        bundle = load_bundle(model or shipped("species"), "species")
        report = evaluate(bundle, birds, quiet, out, mixes, opinion, every_window, ablation)
    click.echo(f"{report}\n\nRanges are 95% intervals. The figures and pictures are in {out}")
