"""`forest-edge train species`."""

import importlib.util
import logging
import shlex
import sys
from pathlib import Path

import click

from edge.cli.options import DATASET, FOLDER
from edge.system.errors import InputError

_LATITUDE, _LONGITUDE = click.FloatRange(-90, 90), click.FloatRange(-180, 180)


@click.command("species")
@click.argument("dataset", type=DATASET)
@click.option("--add", "extend", is_flag=True, help="Add to the shipped bundle. Needs no TensorFlow.")
@click.option("--base", type=FOLDER, help="Add to this bundle instead of the shipped one.")
@click.option("--others", type=DATASET, multiple=True, help="Other birds and sounds, which must not alert.")
@click.option("--background", type=DATASET, multiple=True, help="Ambience that holds none of the species.")
@click.option("--field", type=DATASET, multiple=True, help="Clips from fixed recorders, labelled or not.")
@click.option("--ignore", multiple=True, metavar="NAME", help="Leave out a label, a group or a file's stem.")
@click.option("--hmm-only", is_flag=True, help="Train no CNN, as happens when TensorFlow is absent.")
@click.option(
    "--steps",
    type=click.IntRange(3, 1_000_000),
    help="The CNN's batches of 100 s of audio.  [default: 300 for each species, within 400 to 16,000]",
)
@click.option(
    "--region",
    type=(str, _LATITUDE, _LATITUDE, _LONGITUDE, _LONGITUDE),
    metavar="NAME SOUTH NORTH WEST EAST",
    help="Where DATASET's species live, in degrees. Nodes elsewhere do not report them.",
)
@click.option(
    "--scheme", help="HMM scoring, such as best=3,gamma=6,norm=t.  [default: the best on validation]"
)
@click.option("--name", help="The bundle's name.  [default: its folder's]")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
@click.option("--jobs", type=click.IntRange(1, 256), help="Cores to use.  [default: all, up to 8]")
@click.option("-o", "--out", type=FOLDER, default="species-model", show_default=True, help="For the bundle.")
@click.option("--force", is_flag=True, help="Write into a folder that is not empty.")
def command(
    dataset: Path,
    extend: bool,
    base: Path | None,
    others: tuple[Path, ...],
    background: tuple[Path, ...],
    field: tuple[Path, ...],
    ignore: tuple[str, ...],
    hmm_only: bool,
    steps: int | None,
    region: tuple[str, float, float, float, float] | None,
    scheme: str | None,
    name: str | None,
    seed: int,
    jobs: int | None,
    out: Path,
    force: bool,
) -> None:
    """Build a species bundle, or add species to one.

    DATASET is a folder with a folder for each species, a manifest CSV, or recordings with Raven or
    Audacity labels.
    """
    from edge.detectors.species.hmm.settings import parse_scheme
    from edge.models.bundle import CARD, Region, load_bundle, shipped
    from edge.system.workers import cores
    from edge.training.backend import load_tensorflow
    from edge.training.output import checkpoint_folder, claim_folder
    from edge.training.species.roles import AMBIENCE, FIELD, FOCAL, OTHER, gather
    from edge.training.species.train import SpeciesJob, add, known_names, train

    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge").setLevel(logging.INFO)
    start = load_bundle(base or shipped("species"), "species") if extend or base else None
    if start and (hmm_only or steps or scheme):
        raise InputError("--steps, --hmm-only and --scheme apply only to training afresh; leave them out")
    if region and not (region[1] < region[2] and abs(region[3] - region[4]) > 0):
        raise InputError("--region encloses nothing; give NAME SOUTH NORTH WEST EAST, as in: Alps 44 48 5 16")
    scoring = parse_scheme(scheme) if scheme else None
    roles = {OTHER: others, AMBIENCE: background, FIELD: field}
    more = [(role, path) for role, paths in roles.items() for path in paths]
    corpus = gather(dataset, more, ignore, known_names(start) if start else ())
    claim_folder(out, force)
    job = SpeciesJob(
        corpus,
        out,
        name or out.resolve().name,
        shlex.join(["forest-edge", *sys.argv[1:]]),
        Region.model_validate(dict(zip(Region.model_fields, region, strict=True))) if region else None,
        seed,
        jobs or min(cores(), 8),
    )
    if not (start or hmm_only or importlib.util.find_spec("tensorflow")):
        click.echo(
            'TensorFlow is absent, so this bundle gets HMMs alone. For a CNN too: pip install ".[train]"',
            err=True,
        )
        hmm_only = True
    if not (start or hmm_only):
        load_tensorflow()
    steps = 0 if hmm_only else steps or min(max(300 * len(corpus.labels(FOCAL)), 400), 16_000)
    with checkpoint_folder(corpus, steps, seed) as checkpoints:
        bundle = add(job, start) if start else train(job, steps, checkpoints, scoring)
    click.echo(f"{out} now holds {len(bundle.manifest.labels)} species; {out / CARD} describes them.")
