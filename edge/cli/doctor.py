"""`forest-edge doctor`."""

import sys
from pathlib import Path

import click

from edge.cli.options import config_option

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command()
@config_option
def command(config_path: Path | None) -> None:
    """Check a node before leaving it, and send a test alert.

    The exit status is 1 if any check fails.
    """
    from edge.config.file import load_config

    config = load_config(config_path)

    from edge.node.doctor import examine

    failed = False
    for finding in examine(config):
        verdict = click.style(f"{finding.verdict:<4}", fg=_COLOURS[finding.verdict])
        click.echo(f"{verdict}  {finding.subject:<10}  {finding.text}")
        failed |= finding.verdict == "FAIL"
    sys.exit(int(failed))
