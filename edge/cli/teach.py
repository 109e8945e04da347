"""`forest-edge teach`."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from edge.cli.birdnet import config_to_edit_option
from edge.system.errors import InputError

_AUDIO = click.Path(exists=True, path_type=Path)
_MOST_LISTED = 5


@click.command()
@click.argument("name")
@click.argument("clips", nargs=-1, required=True, type=_AUDIO)
@click.option(
    "-b",
    "--background",
    multiple=True,
    required=True,
    type=_AUDIO,
    help="Recordings of the site, or a folder of them.",
)
@config_to_edit_option
def command(name: str, clips: tuple[Path, ...], background: tuple[Path, ...], config_path: Path) -> None:
    """Teach the large model a local species from 5 to 20 clips.

    NAME is as in "Hylobates funereus_North Borneo Gibbon", or just "gibbon". CLIPS are files or folders; the
    first minute of each file counts. Teaching a name again replaces it.
    """
    from edge.config.file import load_config
    from edge.config.rewrite import as_written, write_settings
    from edge.detectors.species.large.labels import reported_classes, split_label
    from edge.detectors.species.large.model import LargeModel
    from edge.models.bundle import LONGEST_LABEL, label_key
    from edge.pipeline.incidents import logit_of
    from edge.system.storage import write_atomically
    from edge.training.teach import teach

    opinion = load_config(config_path).species.second_opinion
    if opinion is None:
        raise InputError(
            f"{config_path} names no large model to teach; run: forest-edge birdnet -c {config_path}"
        )
    name = " ".join(name.split())
    named = reported_classes([split_label(name)])
    if not named or len(name) > LONGEST_LABEL or not re.search(r"\w", name) or Path(name).is_file():
        raise InputError(
            f'"{name}" cannot be a species; give its name first, in up to {LONGEST_LABEL} characters'
        )
    label, calls = named[0].label, _recordings(clips)
    site = [path for path in _recordings(background) if path not in calls]
    outcome = teach(LargeModel(opinion, embeddings=True), label, named[0].common_name, calls, site)

    file = config_path.absolute().parent / "taught" / (re.sub(r"\W+", "-", label_key(label))[:60] + ".json")
    file.parent.mkdir(exist_ok=True)
    write_atomically(file, f"{outcome.taught.model_dump_json()}\n".encode())
    taught = [as_written(path, config_path) for path in dict.fromkeys([*opinion.taught, file])]
    write_settings(config_path, {("species", "second_opinion", "taught"): taught})

    limit = logit_of(opinion.threshold)
    missed = [str(path) for path, logit in outcome.clip_logits.items() if logit < limit]
    alarms = [
        f"{at.path} at {at.start_s:.0f} s"
        for at, logit in outcome.background_logits.items()
        if logit >= limit
    ]
    click.echo(f"Held out in turn, {len(calls) - len(missed)} of {len(calls)} clips are named.")
    _list("Not named, and perhaps faint or another kind of call:", missed)
    click.echo(f"In the background, {len(alarms)} of {len(outcome.background_logits)} windows pass for it.")
    _list("Listen to these; if they hold the species, they make good clips:", alarms)
    click.echo(f"Wrote {file}, and added it to {config_path}. Restart a node that is running.")


def _recordings(paths: Sequence[Path]) -> list[Path]:
    from edge.audio.search import recordings_under

    found = (each for path in paths for each in (recordings_under(path) if path.is_dir() else [path]))
    return list(dict.fromkeys(path.resolve() for path in found))


def _list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        click.echo("\n    ".join([f"  {heading}", *lines[:_MOST_LISTED]]))
