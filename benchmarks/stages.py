"""What `forest-edge bench` gives for two inputs, side by side. Prints a Markdown table."""

import argparse
from pathlib import Path

import soxr

from benchmarks import inputs
from edge.analysis.plan import load_plan
from edge.audio.samples import RATE_HZ
from edge.config.file import Config
from edge.node import bench


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    makers, plan = inputs.makers(parser.parse_args().data, 120), load_plan(Config())
    forest, song = (
        bench.measure(plan, soxr.resample(makers[name](), inputs.RATE_HZ, RATE_HZ)).stages_ms
        for name in ("rainforest", "dense birdsong")
    )
    print("| ms per audio second | Rainforest | Dense birdsong |\n| --- | --- | --- |")
    for stage in forest:
        print(f"| {stage[0].upper()}{stage[1:]} | {forest[stage]:.2f} | {song[stage]:.2f} |")


if __name__ == "__main__":
    main()
