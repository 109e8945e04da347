"""`forest-edge doctor`."""

import sys
from pathlib import Path

import click

from edge.cli.options import config_option

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command()
@config_option
@click.option(
    "--queue", is_flag=True, help="If the broker is away, leave the test alert for the node to send."
)
def command(config_path: Path | None, queue: bool) -> None:
    """Check a node before leaving it, and send a test alert.

    The exit status is 1 if any check fails.
    """
    from edge.config.file import load_node_config

    config = load_node_config(config_path)

    from edge.node.doctor import examine

    failed = False
    for finding in examine(config, queue):
        grade = click.style(f"{finding.grade:<4}", fg=_COLOURS[finding.grade])
        click.echo(f"{grade}  {finding.subject:<10}  {finding.text}")
        failed |= finding.grade == "FAIL"
    sys.exit(int(failed))
