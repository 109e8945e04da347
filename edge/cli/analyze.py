"""`forest-edge analyze`."""

import contextlib
import sys
from pathlib import Path

import click

from edge.cli.options import FOLDER, config_option


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@config_option
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "jsonl", "csv", "raven", "audacity"]),
    help="What is printed. [default: table; with -o, nothing]",
)
@click.option("-o", "--output", type=FOLDER, help="Write tables, clips and a report into this folder.")
@click.option("--possible", is_flag=True, help="Give possible threats as well as sure ones.")
@click.option("--hear-all", is_flag=True, help="Let the large bird model hear everything, not its budget.")
@click.option(
    "--timezone",
    metavar="ZONE",
    help="For start times that name none, and for the report's hours: America/Belize, UTC or -06:00.",
)
@click.option("--scores", is_flag=True, help="Each file's best score (log-odds) for every label, not alerts.")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), help="Processes to use. [default: one a core]")
@click.option("--no-cache", is_flag=True, help="Neither use nor keep scores in ~/.cache/forest-edge.")
def command(
    paths: tuple[str, ...],
    config_path: Path | None,
    style: str | None,
    output: Path | None,
    possible: bool,
    hear_all: bool,
    timezone: str | None,
    scores: bool,
    jobs: int | None,
    no_cache: bool,
) -> None:
    """Find threats and birds in recordings and folders.

    A file that cannot be read is named and the rest go on; the exit status is then 1. To resume a
    run, or to try other thresholds, run it again: no audio is heard twice.
    """
    if scores and style in ("raven", "audacity"):
        raise click.UsageError("--scores has no times; use it with --format table, jsonl or csv")
    from edge.system import memory

    with memory.collector_paused(then_freeze=True):
        from edge.analysis.files import expand
        from edge.analysis.settings import hearing_all, time_zone
        from edge.config.file import load_config

        config, zone, others = (
            load_config(config_path),
            time_zone(timezone) if timezone else None,
            list[Path](),
        )
        config, files = hearing_all(config) if hear_all else config, expand(paths, others.append)

        from edge.analysis.formats import output_format
        from edge.analysis.plan import load_plan
        from edge.analysis.results import AnalysisOptions, analyse
        from edge.analysis.tally import FileTally
        from edge.system.csv_cells import one_line
        from edge.system.progress import FileBar

        options, tally = (
            AnalysisOptions(possible, zone, not no_cache, jobs, scores=scores),
            FileTally.beside(others),
        )
        printed = None
        if style or scores or not output:
            printed = output_format(style or "table", scores, possible, config.node.id)
        plan = load_plan(config)
        plan.models.warm()
    for note in plan.notes:
        click.echo(note, err=True)
    with contextlib.ExitStack() as stack:
        survey = None
        if output:
            from edge.analysis.survey.folder import REPORT, SurveyFolder

            survey = stack.enter_context(SurveyFolder(output, files, plan, options))
        if printed and printed.header:
            print(printed.header, flush=True)
        with (
            FileBar("Analysing", files) as bar,
            contextlib.closing(analyse(files, plan, options, bar.advance)) as results,
        ):
            for result in results:
                bar.next_file()
                tally.add(result)
                if survey:
                    survey.add(result)
                if result.problem:
                    bar.print(one_line(result.problem), err=True)
                for line in printed.lines(result) if printed and not result.scored.error else ():
                    bar.print(line)
        for line in survey.finish(tally) if survey else ():
            click.echo(one_line(line), err=True)
    if output or tally.remarks or sys.stderr.isatty():
        click.echo(one_line(f"{tally} See {output / REPORT}" if output else str(tally)), err=True)
    sys.exit(1 if tally.failed else 0)
