"""`analyze` beside BirdNET on the same cores, start-up included; and its memory on a long file."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import inputs


def timed(*arguments):
    """Wall seconds, and the largest resident MB of any of its processes."""
    began, quiet = time.monotonic(), subprocess.DEVNULL
    # Through GNU time, as a direct child would inherit this process's own peak.
    command = ["/usr/bin/time", "-f", "%M", sys.executable, "-m", *map(str, arguments)]
    report = subprocess.run(command, stdout=quiet, stderr=subprocess.PIPE, check=True).stderr
    return time.monotonic() - began, int(report.split()[-1]) * 1024 / 1e6


def write_repeated(path, samples, times):
    with soundfile.SoundFile(path, "w", inputs.RATE_HZ, 1, format="RF64") as file:
        for _ in range(times):
            file.write(samples)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--hours", type=int, default=10, help="of the file for memory")
    arguments = parser.parse_args()
    cores, make = len(os.sched_getaffinity(0)), inputs.makers(arguments.data, 600)
    parts = [make[name]() for name in ("rainforest", "spruce forest", "dense birdsong")]
    half_hour = np.concatenate(parts)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pieces = enumerate(np.split(half_hour, 120) * 2)
        cases = {
            "240 files of 15 s": [write_repeated(folder / f"{n}.wav", piece, 1) for n, piece in pieces],
            "one file of an hour": [write_repeated(folder / "hour.wav", half_hour, 2)],
        }
        for case, files in cases.items():
            for jobs in sorted({1, cores}):
                ours_s, _ = timed("edge", "analyze", "--jobs", jobs, *files)
                peer_s, _ = timed("benchmarks.birdnet", "--jobs", jobs, *files)
                print(f"{case}, {jobs} jobs: {ours_s:.1f} s; BirdNET {peer_s:.1f} s, {peer_s / ours_s:.1f}×")
        for samples, times in ((half_hour[: 60 * inputs.RATE_HZ], 1), (half_hour, 2 * arguments.hours)):
            _, peak_mb = timed(
                "edge", "analyze", "-j", 1, write_repeated(folder / "long.wav", samples, times)
            )
            print(f"{len(samples) * times // inputs.RATE_HZ} s of audio: peak {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
