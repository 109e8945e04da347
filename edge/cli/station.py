"""`forest-edge station`."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge.cli.options import config_option, log_to_stderr
from edge.system.errors import InputError

if TYPE_CHECKING:
    from edge.config.file import Config
    from edge.station.database import Database


@click.command("station")
@config_option
@click.option("--demo", is_flag=True, help="Show a simulated fleet. Needs no broker, and keeps nothing.")
@click.option("--listen", metavar="HOST:PORT", help="In place of station.listen.  [default: 127.0.0.1:8080]")
@click.option(
    "--export",
    "export_folder",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the verdicts and their clips for `train` and `tune`, and exit.",
)
@click.option(
    "--send",
    "send_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Queue this file's detect section for the nodes, and exit.",
)
@click.option("--node", "nodes", metavar="ID", multiple=True, help="With --send: only this node.")
def command(
    config_path: Path | None,
    demo: bool,
    listen: str | None,
    export_folder: Path | None,
    send_file: Path | None,
    nodes: tuple[str, ...],
) -> None:
    """Receive alerts, show them on a web page, and forward threats."""
    from edge.config.file import load_config
    from edge.config.station import host_and_port

    if sum(map(bool, (demo, export_folder, send_file))) > 1:
        raise click.UsageError("give only one of --demo, --export and --send")
    if nodes and not send_file:
        raise click.UsageError("--node goes with --send")
    config = load_config(config_path)
    folder = config.station.state_dir or config.node.state_dir / "station"
    if export_folder:
        return _export(folder, export_folder)
    if send_file:
        return _send(folder, send_file, nodes)
    if listen:
        try:
            host_and_port(listen)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--listen") from None

    def as_run(config: "Config") -> "Config":
        station = config.station.model_copy(update={"listen": listen or config.station.listen})
        return config.model_copy(update={"station": station})

    from edge.station.service import run

    log_to_stderr()
    if demo:
        with tempfile.TemporaryDirectory(prefix="forest-edge-demo-") as scratch:
            stopped_well = run(as_run(config), Path(scratch))
    else:
        stopped_well = run(as_run(config), folder, reread=lambda: as_run(load_config(config_path)))
    if not stopped_well:
        raise SystemExit(1)


def _existing(folder: Path) -> "closing[Database]":
    from edge.station.database import FILE_NAME, Database

    if not (folder / FILE_NAME).exists():
        raise InputError(f"no station has run in {folder}; give the station's own YAML file with -c")
    return closing(Database(folder))


def _export(folder: Path, destination: Path) -> None:
    from edge.station import export

    with _existing(folder) as database, database.reading() as db:
        verdicts = export.count_verdicts(db)
        if not verdicts:
            raise InputError("there are no verdicts yet; mark incidents as real or false on the page")
        clips = export.verdicts_to_folder(db, destination)
    click.echo(f"Wrote to {destination}. Verdicts: {verdicts}. Clips: {clips}.")


def _send(folder: Path, file: Path, nodes: tuple[str, ...]) -> None:
    from edge.config.document import suggestion
    from edge.config.file import load_config
    from edge.station import fleet, requests

    detect = load_config(file).detect
    if not detect:
        raise InputError(f"{file} has no detect section to send")
    with _existing(folder) as database, database.writing() as db:
        willing = fleet.allowing_settings(db)
        if not willing:
            raise InputError("no node takes settings from the station; each needs allow.settings: true")
        for node in nodes:
            if node not in willing:
                raise InputError(f'no node "{node}" takes settings; {suggestion(node, willing)}')
        for node in nodes or willing:
            requests.ask_for_settings(db, node, detect)
    click.echo(f"Queued for {', '.join(nodes or willing)}. The page shows each node's answer.")
