"""`forest-edge update`."""

import functools
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge.cli.options import FOLDER
from edge.system.errors import InputError, cause_of

if TYPE_CHECKING:
    from edge.fleet.updates import UpdateSender
    from edge.mqtt.messages.update import UpdateKind

_FIRST = 3

_fleet_option = click.option(
    "--fleet", type=FOLDER, default="fleet", show_default=True, help="The folder that `provision` wrote."
)


def _node_options(function: Callable[..., None]) -> Callable[..., None]:
    """Adds --fleet, --node, --first and --all. The command gets a sender, and the chosen nodes."""

    @_fleet_option
    @click.option("--node", "named", metavar="ID", multiple=True, help="This node. May be repeated.")
    @click.option(
        "--first",
        type=click.IntRange(1),
        metavar="N",
        help=f"N nodes that are listening now.  [default: {_FIRST}]",
    )
    @click.option("--all", "everyone", is_flag=True, help="Every node that takes updates.")
    @functools.wraps(function)
    def with_nodes(
        fleet: Path, named: tuple[str, ...], first: int | None, everyone: bool, **others: object
    ) -> None:
        from edge.fleet.updates import UpdateSender

        if sum(map(bool, (named, first, everyone))) > 1:
            raise click.UsageError("give only one of --node, --first and --all")
        sender = UpdateSender(fleet)
        function(sender, sender.choose(named, None if named or everyone else first or _FIRST), **others)

    return with_nodes


@click.group("update")
def command() -> None:
    """Send signed models and settings to nodes, over MQTT."""


@command.command()
@click.argument("what", metavar="BUNDLE|YAML", type=click.Path(exists=True, path_type=Path))
@_node_options
def send(sender: "UpdateSender", nodes: list[str], what: Path) -> None:
    """Send a model bundle, or settings that lie over each node's YAML file.

    The broker keeps it for nodes that are away. Settings replace those that were sent before.
    """
    _send(sender, nodes, what)


@command.command()
@click.argument("kind", type=click.Choice(["sounds", "species", "settings"]))
@_node_options
def revert(sender: "UpdateSender", nodes: list[str], kind: "UpdateKind") -> None:
    """Take nodes back to the model or settings of their own YAML file."""
    sender.send(kind, "its own", {}, nodes)
    click.echo(f"Sent to {', '.join(nodes)}. Follow it with `forest-edge update status`.")


@command.command()
@_fleet_option
def status(fleet: Path) -> None:
    """Show each node's versions, and what became of its updates."""
    from edge.fleet.updates import UpdateSender

    sender = UpdateSender(fleet)
    for node, last in sender.statuses().items():
        versions = (
            "  ".join(f"{part} {version}" for part, version in (last.versions or {}).items()) if last else ""
        )
        lines = [f"{node}  {last.state if last else 'never connected'}  {versions}".rstrip()]
        for report in sender.reports(node, last):
            detail = f", {report.percent}%" * (report.percent is not None) + f": {report.error}" * bool(
                report.error
            )
            lines.append(f"    {report.kind} {report.name or 'update'}: {report.state}{detail}")
        for line in lines:
            click.echo("".join(letter if letter.isprintable() else " " for letter in line))


@command.command("fine-tune")
@click.argument("verdicts", type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--out", type=FOLDER, required=True, help="A new folder for the bundle.")
@click.option("--base", type=FOLDER, help="The bundle that the nodes run, if it is not the shipped one.")
@_node_options
def fine_tune(sender: "UpdateSender", nodes: list[str], verdicts: Path, out: Path, base: Path | None) -> None:
    """Fine-tune on the rangers' verdicts, report, and send the model to a few nodes.

    VERDICTS is the ZIP file from the station's page, a folder from `station --export`, or the station's own
    YAML file. Nothing is sent if the new model loses known threats.
    """
    with tempfile.TemporaryDirectory(prefix="forest-edge-verdicts-") as scratch:
        dataset = _as_dataset(verdicts, Path(scratch))
        _run("train", "sounds", "--fine-tune", dataset, "-o", out, *(("--base", base) if base else ()))
    _send(sender, nodes, out)
    click.echo(f"Once they have done well for some days: forest-edge update send {out} --all")


def _as_dataset(verdicts: Path, scratch: Path) -> Path:
    if verdicts.is_dir():
        return verdicts.absolute()
    if verdicts.suffix.lower() in (".yaml", ".yml"):
        _run("station", "-c", verdicts, "--export", scratch / "verdicts")
    else:
        try:
            with zipfile.ZipFile(verdicts) as archive:
                archive.extractall(scratch)
        except zipfile.BadZipFile:
            raise InputError(f"{verdicts} is no whole ZIP file; download the verdicts again") from None
    return scratch / "verdicts" if (scratch / "verdicts").is_dir() else scratch


def _run(*arguments: str | Path) -> None:
    """In a process of its own, since training and listening set their libraries up differently."""
    if status := subprocess.call([sys.executable, "-m", "edge", *arguments]):
        click.echo("Nothing was sent.", err=True)
        sys.exit(status)


def _send(sender: "UpdateSender", nodes: list[str], what: Path) -> None:
    kind, name, files = _tried_bundle(what) if what.is_dir() else _tried_settings(what)
    sender.send(kind, name, files, nodes)
    size_kb = -(-sum(map(len, files.values())) // 1000)
    click.echo(f"Sent {name} (at most {size_kb:,} kB each) to {', '.join(nodes)}.")
    click.echo("Follow it with `forest-edge update status`.")


def _tried_bundle(folder: Path) -> tuple["UpdateKind", str, dict[str, bytes]]:
    from edge.fleet.updates import files_of
    from edge.models.bundle import load_bundle
    from edge.node.update_trial import try_bundle

    try:
        bundle = load_bundle(folder, "species")
    except InputError:
        bundle = load_bundle(folder, "sounds")
    files = files_of(bundle)
    try:
        list(try_bundle(bundle))
    except (InputError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder} was not sent: {cause_of(error)}") from error
    return bundle.manifest.kind, bundle.version, files


def _tried_settings(path: Path) -> tuple["UpdateKind", str, dict[str, bytes]]:
    from edge.config.file import Config
    from edge.mqtt.broker import MqttSettings
    from edge.mqtt.messages.update import CHUNK_BYTES, SETTINGS_FILE, OfferedFile
    from edge.node.update_trial import with_settings

    if path.stat().st_size > CHUNK_BYTES:
        raise InputError(f"{path} is over {CHUNK_BYTES} bytes; give a bundle's folder, or a short YAML file")
    text = path.read_bytes()
    with_settings(Config(mqtt=MqttSettings(host="localhost")), text, str(path))
    return "settings", f"{path.stem[:100]}@{OfferedFile.of(text).sha256[:10]}", {SETTINGS_FILE: text}
