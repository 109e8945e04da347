"""Options that several commands share."""

from pathlib import Path

import click

DATASET = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

config_option = click.option(
    "-c",
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    envvar="FOREST_EDGE_CONFIG",
    show_envvar=True,
    help="The YAML settings file. Without one, the defaults hold.",
)

alert_style_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "jsonl"]),
    default="text",
    show_default=True,
    help="How alerts are printed.",
)

possible_option = click.option(
    "--possible", is_flag=True, help="Print possible threats as well as sure ones."
)


def log_to_stderr() -> None:
    import logging

    logging.basicConfig(level=logging.WARNING, format="%(levelname)s: %(message)s")
    logging.getLogger("edge").setLevel(logging.INFO)
