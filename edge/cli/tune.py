"""`forest-edge tune`."""

from pathlib import Path

import click

from edge.cli.options import FOLDER, config_option

_PATH = click.Path(path_type=Path)


@click.command("tune")
@click.argument("recordings", nargs=-1, type=_PATH)
@config_option
@click.option(
    "--wish",
    "goals",
    multiple=True,
    default=["one false alert a week"],
    show_default=True,
    help='Such as "two false chainsaw alerts a month". With no name, it is for each threat. Repeatable.',
)
@click.option(
    "--possible-wish",
    "possible_goal",
    default="one an hour",
    show_default=True,
    help="The same for each tuned threat's possible alerts, which ring no phone.",
)
@click.option("--verdicts", "verdicts_path", type=_PATH, help="A folder of verdicts from the station.")
@click.option("--all-nodes", is_flag=True, help="Use the verdicts on every node, not only on this one.")
@click.option(
    "--days",
    type=click.FloatRange(0, 36_500, min_open=True),
    help="The days of listening that the verdicts cover.  [default: from the first to the last]",
)
@click.option("--all-false", is_flag=True, help="You are sure that the recordings hold no real ones.")
@click.option("--force", is_flag=True, help="Silence false alerts even if most real ones are lost too.")
@click.option("--dry-run", is_flag=True, help="Leave the YAML file as it is.")
@click.option(
    "-o",
    "--out",
    type=FOLDER,
    default="tuning",
    show_default=True,
    help="For the plots and the suspects.",
)
def command(
    recordings: tuple[Path, ...],
    config_path: Path | None,
    goals: tuple[str, ...],
    possible_goal: str,
    verdicts_path: Path | None,
    all_nodes: bool,
    days: float | None,
    all_false: bool,
    force: bool,
    dry_run: bool,
    out: Path,
) -> None:
    """Fit thresholds to your site, from its recordings or rangers' verdicts.

    They are written into the YAML file, whose comments are kept.

    \b
    forest-edge tune recordings -c node.yaml --wish "one false chainsaw alert a week"
    """
    if not recordings and not verdicts_path:
        raise click.UsageError("give a folder of recordings, or --verdicts with the station's export")

    from edge.analysis.plan import load_plan
    from edge.config.file import load_config
    from edge.config.rewrite import as_yaml, write_settings
    from edge.tuning.goal import parse_goal
    from edge.tuning.targets import targets_of
    from edge.tuning.tune import tune
    from edge.tuning.verdicts import Verdicts, read_verdicts

    config = load_config(config_path)
    targets = targets_of([parse_goal(goal) for goal in goals], config, load_plan(config))
    node = None if all_nodes else config.node.id
    verdicts = read_verdicts(verdicts_path, node, days) if verdicts_path else Verdicts()
    tuning = tune(
        targets,
        recordings,
        verdicts,
        out,
        possible_goal=parse_goal(possible_goal),
        all_false=all_false,
        force=force,
    )
    click.echo(f"{tuning.text}\n")
    if not tuning.changes:
        click.echo("No threshold changes.")
    elif config_path is None or dry_run:
        click.echo(f"No YAML file was changed. These are the new settings:\n\n{as_yaml(tuning.changes)}")
    else:
        write_settings(config_path, tuning.changes)
        click.echo(
            f"Wrote the new thresholds into {config_path}. Copy it to the node, or on the station run:"
        )
        click.echo(
            f"  forest-edge station -c STATION_YAML --send {config_path}"
            + (f" --node {node}" if node else "")
        )
