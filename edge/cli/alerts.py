"""`forest-edge alerts`."""

from pathlib import Path
from typing import get_args

import click

from edge.cli.options import alert_style_option, config_option, possible_option
from edge.detectors.kinds import Kind
from edge.system.errors import InputError


@click.command()
@config_option
@click.option("-n", "--limit", type=click.IntRange(1, 10_000_000), default=100, show_default=True)
@click.option("--kind", "kinds", type=click.Choice(get_args(Kind)), multiple=True, help="Only these kinds.")
@possible_option
@alert_style_option
def command(config_path: Path | None, limit: int, kinds: tuple[str, ...], possible: bool, style: str) -> None:
    """Show the newest alerts in this node's log."""
    import contextlib
    import sqlite3

    from edge.config.file import load_config
    from edge.mqtt.store import FILE_NAME, Delivery, Store
    from edge.node.printing import as_text

    path = load_config(config_path).node.state_dir / FILE_NAME
    if not path.exists():
        click.echo(f"No node has run in {path.parent}; -c names another node's settings.", err=True)
        return
    try:
        with contextlib.closing(Store(path, read_only=True)) as store:
            for entry in store.newest(kinds or get_args(Kind), limit, possible):
                waiting = "  not sent yet" * (entry.delivery in (Delivery.WAITING, Delivery.POSSIBLE))
                print(entry.alert.encode().decode() if style == "jsonl" else as_text(entry.alert) + waiting)
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from error
