"""`forest-edge bench`."""

from pathlib import Path

import click

from edge.cli.options import config_option

_LONGEST_S = 120


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@config_option
def command(file: Path | None, config_path: Path | None) -> None:
    """Show what each stage costs on this board.

    It uses the first two minutes of FILE, or the demo's synthesised scene. A recording of the
    site's dawn chorus gives the figure to plan by. Eight seconds of it are played in real time.
    """
    from edge.analysis.plan import load_plan
    from edge.audio.files import load
    from edge.config.file import load_config
    from edge.node import bench, demo

    samples = load(file, end_s=_LONGEST_S) if file else demo.scene()
    costs = bench.measure(load_plan(load_config(config_path)), samples)
    click.echo("CPU milliseconds for each second of audio")
    for stage, cost_ms in (*costs.stages_ms.items(), ("total", costs.total_ms)):
        click.echo(f"  {stage:<26}{cost_ms:8.2f}")
    click.echo(
        f"That is {costs.total_ms / 1000:.2%} of one core: headroom {1000 / costs.total_ms:.0f} times."
    )
