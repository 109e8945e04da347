"""`forest-edge init`."""

import os
from pathlib import Path

import click

from edge.system.errors import InputError


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "-c", "--config", "named", type=click.Path(dir_okay=False, path_type=Path), help="The same as FILE."
)
def command(file: Path | None, named: Path | None) -> None:
    """Write a commented settings file.

    FILE is forest-edge.yaml unless given; - prints it. An existing file is never replaced.
    """
    from edge.config.template import commented_yaml

    path, text = file or named or Path("forest-edge.yaml"), commented_yaml()
    if str(path) == "-":
        click.echo(text, nl=False)
        return
    try:
        # Private, since a password may be typed into it.
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise InputError(f"{path} already exists; name another file, or remove it first") from None
    with os.fdopen(descriptor, "w", encoding="utf-8") as out:
        out.write(text)
    click.echo(f"Wrote {path}. Edit it, then run: forest-edge doctor -c {path}")
