"""`forest-edge analyze`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from edge.cli.options import config_option


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@config_option
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "jsonl", "csv", "raven", "audacity"]),
    default="table",
    show_default=True,
)
@click.option("--scores", is_flag=True, help="Each file's best score (log-odds) for every label, not alerts.")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), help="Processes to use. [default: one a core]")
def command(
    paths: tuple[str, ...], config_path: Path | None, style: str, scores: bool, jobs: int | None
) -> None:
    """Find threats and birds in recordings and folders.

    A file that cannot be read is named and the rest go on; the exit status is then 1.
    """
    if scores and style in ("raven", "audacity"):
        raise click.UsageError("--scores has no times; use it with --format table, jsonl or csv")
    from edge.analysis.files import expand
    from edge.config.file import load_config

    config, files = load_config(config_path), expand(paths)

    from edge.analysis import formats
    from edge.analysis.batch import analyse_all
    from edge.analysis.plan import load_plan
    from edge.analysis.recording import Result
    from edge.system import memory
    from edge.system.csv_cells import one_line
    from edge.system.progress import Bar
    from edge.system.workers import cores

    with memory.starting_up():
        plan = load_plan(config)
        plan.models.warm()
    unreadable = []
    for note in plan.notes:
        click.echo(note, err=True)
    with Bar("Analysing", len(files)) as bar:

        def results() -> Iterator[Result]:
            for result in analyse_all(files, plan, scores, jobs or cores(), bar.advance):
                if result.trouble:
                    bar.print(one_line(result.trouble), err=True)
                if result.duration_s:
                    yield result
                else:
                    unreadable.append(result.file)

        if style == "jsonl" and not scores:
            lines = formats.alerts_as_jsonl(results(), config.node.id)
        else:
            lines = (formats.SCORE_WRITERS if scores else formats.INCIDENT_WRITERS)[style](results())
        for line in lines:
            bar.print(line)
    sys.exit(1 if unreadable else 0)
