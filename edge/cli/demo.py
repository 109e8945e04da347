"""`forest-edge demo`."""

import functools
from pathlib import Path

import click

from edge.cli.options import alert_style_option, log_to_stderr


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@alert_style_option
def command(file: Path | None, style: str) -> None:
    """Run the node on a built-in scene, or on FILE.

    It needs no microphone, broker or download, and leaves nothing behind.
    """
    log_to_stderr()
    import tempfile

    from edge.audio.files import Recording
    from edge.audio.player import Player
    from edge.config.file import Config
    from edge.mqtt.messages.alert import Alert
    from edge.node import daemon, demo
    from edge.node.printing import show

    alerts = []

    def keep_and_show(alert: Alert) -> None:
        if not alert.possible:
            alerts.append(alert)
        show(alert, style)

    with tempfile.TemporaryDirectory(prefix="forest-edge-") as folder:
        if file is None:
            click.echo(demo.DESCRIPTION, err=True)
            demo.write_scene(file := Path(folder, "scene.wav"))
        with Recording(file):
            click.echo("The first run after installing compiles the kernels, which takes a while.", err=True)
        settings = {
            "node": {"id": "demo", "state_dir": folder, "trust_clock": True},
            "storage": {"clips_mb": 0},
        }
        daemon.run(
            functools.partial(Config.model_validate, settings), Player([file], paced=False), keep_and_show
        )
    if not alerts:
        click.echo("No threat or known bird was heard.", err=True)
