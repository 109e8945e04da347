"""`forest-edge run`."""

import functools
import sys
from pathlib import Path

import click

from edge.cli.options import alert_style_option, config_option, log_to_stderr


@click.command()
@config_option
@click.option("--input", "inputs", multiple=True, metavar="AUDIO...", help="Play files or folders instead.")
@click.argument("more_inputs", nargs=-1, metavar="")
@click.option("--fast", is_flag=True, help="Play --input as fast as it can be analysed.")
@alert_style_option
def command(
    config_path: Path | None, inputs: tuple[str, ...], more_inputs: tuple[str, ...], fast: bool, style: str
) -> None:
    """Listen, and publish alerts.

    Each alert is printed once it is stored. With --input, the node exits when the files have been
    played and the outbox is empty. SIGHUP reloads the settings.
    """
    if (fast or more_inputs) and not inputs:
        raise click.UsageError("recordings go after --input, and --fast needs them")
    log_to_stderr()
    from edge.analysis.files import expand
    from edge.audio.player import Player
    from edge.config.file import load_config
    from edge.node import daemon
    from edge.node.printing import show

    paths = [Path(file) for file in expand(inputs + more_inputs)]
    if missing := [path for path in paths if not path.exists()]:
        raise click.UsageError(f"{missing[0]}: no such file")
    player = Player(paths, paced=not fast) if paths else None
    status = daemon.run(
        functools.partial(load_config, config_path), player, functools.partial(show, style=style)
    )
    sys.exit(status or int(player is not None and player.unreadable == len(paths)))
