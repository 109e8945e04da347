"""`forest-edge run`."""

import functools
import os
import sys
from pathlib import Path

import click

from edge.cli.options import alert_style_option, config_option, log_to_stderr, possible_option


@click.command()
@config_option
@click.option("--input", "inputs", multiple=True, metavar="AUDIO...", help="Play files or folders instead.")
@click.argument("more_inputs", nargs=-1, metavar="")
@click.option("--fast", is_flag=True, help="Play --input as fast as it can be analysed.")
@possible_option
@alert_style_option
def command(
    config_path: Path | None,
    inputs: tuple[str, ...],
    more_inputs: tuple[str, ...],
    fast: bool,
    possible: bool,
    style: str,
) -> None:
    """Listen, and publish alerts.

    Each alert is printed once it is stored. With --input, the node exits when the files have been
    played and the outbox is empty. SIGHUP reloads the settings. As a service, the node falls back
    to its last good settings if the file is damaged.
    """
    if (fast or more_inputs) and not inputs:
        raise click.UsageError("recordings go after --input, and --fast needs them")
    log_to_stderr()
    from edge.analysis.files import expand
    from edge.audio.player import Player
    from edge.config.file import load_node_config
    from edge.node import daemon
    from edge.node.last_good import LastGood
    from edge.node.printing import show

    paths = [Path(file) for file in expand(inputs + more_inputs)]
    if missing := [path for path in paths if not path.exists()]:
        raise click.UsageError(f"{missing[0]}: no such file")
    player = Player(paths, paced=not fast) if paths else None
    last_good = LastGood(config_path) if config_path and _is_service(live=not paths) else None
    status = daemon.run(
        functools.partial(load_node_config, config_path),
        player,
        functools.partial(show, style=style, possible=possible),
        last_good,
    )
    sys.exit(status or int(player is not None and player.unreadable == len(paths)))


def _is_service(live: bool) -> bool:
    """Nobody is at a terminal, and it is systemd or a microphone that keeps the node going."""
    under_systemd = os.environ.keys() & {"NOTIFY_SOCKET", "STATE_DIRECTORY"}
    return not (os.isatty(0) or os.isatty(2)) and (live or bool(under_systemd))
