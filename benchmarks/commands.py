"""CPU time of the other commands, on small and large inputs. Prints a Markdown table."""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path

import soundfile

from benchmarks import inputs
from benchmarks.analyze import measured
from edge.mqtt.outbox import Outbox
from tests.process import write_config
from tests.samples import entries


def with_log(folder, alerts):
    """The options of a node that has logged that many."""
    (folder / "state").mkdir(parents=True)
    with contextlib.closing(Outbox(folder / "state", 2 * alerts)) as outbox:
        outbox.add(entries(*["species"] * alerts))
    return "-c", write_config(folder)


def cases(data, folder):
    forest = inputs.makers(data, 600)["rainforest"]()
    soundfile.write(short := folder / "short.wav", forest[: 10 * inputs.RATE_HZ], inputs.RATE_HZ)
    (site := folder / "site").mkdir()
    soundfile.write(long := site / "0.wav", forest, inputs.RATE_HZ)
    for n in range(1, 60):
        os.link(long, site / f"{n}.wav")
    few, many = with_log(folder / "few", 100), with_log(folder / "many", 200_000)
    quiet = ("--background", data / "ambience")
    return [
        ("--help", "", []),
        ("init", "", []),
        ("demo", "Its own scene", []),
        ("demo", "10 minutes", [long]),
        ("bench", "10 minutes, of which it takes two", [long]),
        ("analyze", "10 s", [short]),
        ("run --fast", "10 s, with a log of 100", [*few, "--input", short]),
        ("run --fast", "10 s, with a log of 200,000", [*many, "--input", short]),
        ("alerts", "A log of 100", few),
        ("alerts", "The last 100 of 200,000", many),
        ("alerts", "All 200,000", [*many, "-n", 200_000]),
        ("tune", "10 s", [short, "-o", "small"]),
        ("tune", "10 hours in 60 files", [site, "-o", "large"]),
        ("evaluate sounds", "`scenes`", [data / "scenes"]),
        (
            "evaluate sounds",
            "With `ambience` and `birds`",
            [data / "scenes", *quiet, "--background", data / "birds"],
        ),
        ("evaluate species", "`other-birds`", [data / "other-birds"]),
        ("evaluate species", "With `birds` and `ambience`", [data / "birds", data / "other-birds", *quiet]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data.resolve()
    print("| Command | Input | CPU seconds |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        measured(folder, "-m", "edge", "demo")  # Compiles the kernels.
        for command, what, arguments in cases(data, Path(folder)):
            _, seconds, _ = measured(tempfile.mkdtemp(dir=folder), "-m", "edge", *command.split(), *arguments)
            print(f"| `{command}` | {what} | {seconds:.{1 + (seconds < 1)}f} |")


if __name__ == "__main__":
    main()
