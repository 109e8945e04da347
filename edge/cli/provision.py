"""`forest-edge provision`."""

import sys
from pathlib import Path

import click

from edge.cli.options import FOLDER

_FILE = click.Path(dir_okay=False, path_type=Path)
_QUESTIONS = {
    "clips": "May the station fetch an alert's audio, which may hold voices?",
    "settings": "May the station change thresholds and listening hours?",
    "updates": "May nodes take models and settings that this folder's key has signed?",
}


def _at_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


@click.command()
@click.argument("table", type=_FILE)
@click.option(
    "--broker",
    "hosts",
    metavar="HOST",
    multiple=True,
    required=True,
    help="The name by which nodes reach the broker. Repeat it for more names in the certificate.",
)
@click.option("-o", "--out", type=FOLDER, default="fleet", show_default=True, help="The fleet's folder.")
@click.option("--allow-clips/--no-allow-clips", "clips", default=None, help=_QUESTIONS["clips"])
@click.option("--allow-settings/--no-allow-settings", "settings", default=None, help=_QUESTIONS["settings"])
@click.option("--allow-updates/--no-allow-updates", "updates", default=None, help=_QUESTIONS["updates"])
@click.option(
    "--settings", "shared", type=_FILE, help="YAML for every node; its station section is the station's."
)
@click.option(
    "--ssh-key", type=_FILE, help="A public key that may log in over WireGuard, to upgrade the software."
)
def command(
    table: Path,
    hosts: tuple[str, ...],
    out: Path,
    shared: Path | None,
    ssh_key: Path | None,
    **answers: bool | None,
) -> None:
    """Write the files of every node, the broker and the station.

    TABLE is a CSV file with the columns id, latitude and longitude. It may also have timezone, microphone,
    daily_kb, allow_clips, allow_settings and allow_updates. Running it again adds nodes, and keeps every
    secret and every answer.
    """
    from edge.datasets.node_table import read_nodes
    from edge.fleet.provision import Provisioning

    fleet = Provisioning(out)
    fleet.take_nodes(read_nodes(table))
    fleet.take_hosts(hosts)
    if shared:
        fleet.take_settings(shared)
    if ssh_key:
        fleet.take_ssh_keys(ssh_key)
    allow = fleet.record.allow
    allow |= {name: answer for name, answer in answers.items() if answer is not None}
    if _at_a_terminal():
        allow |= {name: click.confirm(_QUESTIONS[name], True) for name in _QUESTIONS if name not in allow}
    fleet.write()

    click.echo(f"{out} holds {len(fleet.record.nodes)} nodes, {len(fleet.added)} of them new.")
    for path in fleet.edited:
        click.echo(f"Kept {path}, which was edited. Delete it to have it written again.")
    if unanswered := [f"--allow-{name}" for name in _QUESTIONS if name not in allow]:
        click.echo(
            f"Off, since nobody could be asked: {' '.join(unanswered)}. Decide before you write the cards."
        )
    click.echo(
        f"Broker:   sudo deploy/mosquitto/setup.sh install {out / 'broker'}\n"
        f"Station:  sudo deploy/install.sh --station --settings {out / 'station'}\n"
        f"A node:   copy what is in {out / 'nodes' / 'ID'}, and the offline folder, to its boot partition\n"
        f"Back up {out}, and keep {out / 'keys'} on this computer only."
    )
