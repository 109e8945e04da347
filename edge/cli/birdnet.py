"""`forest-edge birdnet`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge.cli.options import FOLDER
from edge.system.errors import InputError

if TYPE_CHECKING:
    from edge.config.file import Config

config_to_edit_option = click.option(
    "-c",
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    default="forest-edge.yaml",
    envvar="FOREST_EDGE_CONFIG",
    show_default=True,
    show_envvar=True,
    help="The YAML settings file to change.",
)


@click.command()
@click.argument("source", required=False)
@config_to_edit_option
@click.option(
    "--into", type=FOLDER, help="Where to unpack an archive.  [default: birdnet, beside the YAML file]"
)
@click.option("--language", help="Of the common names, such as de or pt.  [default: English]")
@click.option(
    "--sample-rate-hz", type=click.IntRange(4000, 96_000), help="For a model that does not tell it."
)
@click.option("--accept-licence", is_flag=True, help="Download without asking.")
def command(
    source: str | None,
    config_path: Path,
    into: Path | None,
    language: str | None,
    sample_rate_hz: int | None,
    accept_licence: bool,
) -> None:
    """Set up BirdNET, or a classifier of your own, to name species.

    SOURCE is a folder, a .tflite or .zip file, or the address of a .zip file. Without it, BirdNET 2.4 is
    downloaded from its publisher. The model is checked, and only then written into the YAML file.
    """
    from edge.config.file import Config, load_config
    from edge.config.rewrite import as_written, write_settings
    from edge.detectors.species.large import install
    from edge.detectors.species.settings import SecondOpinion

    config = load_config(config_path) if config_path.exists() else Config()
    source, folder = source or install.DOWNLOAD, into or config_path.parent / "birdnet"
    if source == install.DOWNLOAD:
        click.echo(f"{install.LICENCE}\n")
        if not accept_licence:
            click.confirm("Download BirdNET 2.4 (77 MB) on these terms?", abort=True)
    if source.startswith(("http://", "https://")):
        with install.downloaded(source, folder) as archive:
            install.unpack(archive, folder)
    elif source.lower().endswith(".zip"):
        install.unpack(Path(source), folder)
    else:
        folder = Path(source)
    files = install.find_files(folder.expanduser().absolute(), language)

    # What described another model goes with it. The budget, the list and taught species stay.
    old = config.species.second_opinion
    changes: dict[str, Any] = {"labels": files.labels, "model": files.model}
    if old and old.model != files.model:
        changes |= {
            key: None for key in ("range_model", "sample_rate_hz", "window_s", "outputs") if getattr(old, key)
        }
    if sample_rate_hz:
        changes["sample_rate_hz"] = sample_rate_hz
    opinion = old.model_copy(update=changes) if old else SecondOpinion(**changes)
    species = config.species.model_copy(update={"second_opinion": opinion})
    is_birdnet = _check(config.model_copy(update={"species": species}))

    if is_birdnet and source != install.DOWNLOAD:
        click.echo(f"\n{install.LICENCE}")
    elif not is_birdnet:
        click.echo(f"\nLicence: see {files.licence or 'where the model came from; none lies beside it'}.")
    if not config_path.exists():
        config_path.touch(0o600)  # Private, since a password may be typed into it.
    changes |= {key: as_written(changes[key], config_path) for key in ("model", "labels")}
    write_settings(config_path, {("species", "second_opinion", key): value for key, value in changes.items()})
    click.echo(f"\nWrote species.second_opinion to {config_path}. Restart a node that is running.")


def _check(config: "Config") -> bool:
    """Loads and tries it as a node would, and says what it found. Tells whether it is BirdNET."""
    import time

    import numpy as np

    from edge.analysis.plan import load_plan
    from edge.audio.samples import RATE_HZ
    from edge.detectors.kinds import THREATS
    from edge.detectors.species.large.model import hiss

    plan = load_plan(config)
    opinion, stage = plan.models.second_opinion, plan.models.species.second_opinion
    assert opinion and stage
    model, began = stage.model, time.process_time()
    if np.isnan(model.run(hiss(model.window)).logits).any():
        raise InputError(f"{opinion.model} answers with NaN; copy it again")
    run_s, window_s = time.process_time() - began, model.window / RATE_HZ
    species = [label for label in plan.species_rules if label not in THREATS]
    threats = [label for label in THREATS if label in stage.labels]
    click.echo(f"Model:   {opinion.model}{' (BirdNET 2.4)' * model.is_birdnet}")
    click.echo(f"Takes:   {window_s:g} s at {model.rate_hz} Hz, and gives {len(model.names)} {model.outputs}")
    click.echo(
        f"Cost:    {1000 * run_s:.0f} ms a window here: {run_s / window_s * opinion.max_share:.1%} of a core "
        f"at max_share {opinion.max_share:g}"
    )
    click.echo(f"Reports: {' and '.join([f'{len(species)} species', *threats])}")
    if config.node.latitude is None and not opinion.species_list and model.is_birdnet:
        click.echo("         Set node.latitude and node.longitude to leave out those that do not live here.")
    elif plan.seasons.weeks:
        click.echo("         The range model chose them for this place, and chooses again for each week.")
    return model.is_birdnet or "birdnet" in opinion.model.name.lower()
