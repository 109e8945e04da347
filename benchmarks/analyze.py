"""`analyze` beside BirdNET, start-up included: wall time, CPU time and the largest process's memory."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import inputs

FROM_PYTHON = "import edge, sys; list(edge.analyze(sys.argv[1], jobs=int(sys.argv[2])))"


def measured(cache, *arguments):
    """Wall seconds, CPU seconds of all its processes, and the largest resident MB of any."""
    # Through GNU time, as a direct child would inherit this process's own peak.
    command = ["/usr/bin/time", "-f", "%e %U %S %M", sys.executable, *map(str, arguments)]
    # An install has its bytecode, so a clone may write its own.
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    run = subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True, env=environment
    )
    wall_s, user_s, system_s, peak_kb = map(float, run.stderr.split()[-4:])
    return wall_s, user_s + system_s, peak_kb * 1024 / 1e6


def write_repeated(path, samples, times=1):
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(path, "w", inputs.RATE_HZ, 1, format="RF64") as file:
        for _ in range(times):
            file.write(samples)
    return path


def write_short_files(folder, samples, count):
    """Of 15 s. Repeats are hard links, which save the disk but are read and analysed like any file."""
    pieces = np.split(samples, len(samples) // (15 * inputs.RATE_HZ))
    for n in range(count):
        if n < len(pieces):
            write_repeated(folder / f"{n}.wav", pieces[n])
        else:
            (folder / f"{n}.wav").hardlink_to(folder / f"{n % len(pieces)}.wav")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--large", action="store_true", help="10,000 files, and one of 24 hours and 8 GB")
    parser.add_argument("--jobs", type=int, nargs="+", default=sorted({1, len(os.sched_getaffinity(0))}))
    arguments = parser.parse_args()
    make = inputs.makers(arguments.data, 600)
    half_hour = np.concatenate([make[name]() for name in ("rainforest", "spruce forest", "dense birdsong")])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        hour = write_repeated(folder / "hour.wav", half_hour, 2)
        cases = [
            ("One file of 15 s", 15 / 3600, write_short_files(folder / "one", half_hour, 1)),
            ("240 files of 15 s", 1, write_short_files(folder / "few", half_hour, 240)),
            ("One file of an hour", 1, hour),
        ]
        files, hours = (10_000, 24) if arguments.large else (960, 4)
        cases += [
            (f"{files:,} files of 15 s", files / 240, write_short_files(folder / "many", half_hour, files)),
            (f"One file of {hours} hours", hours, write_repeated(folder / "long.wav", half_hour, 2 * hours)),
        ]
        measured(folder, "-m", "edge", "analyze", cases[0][2])  # Compiles the kernels.
        peer_wall_s, peer_cpu_s, _ = measured(folder, "-m", "benchmarks.birdnet", hour)
        print(f"BirdNET on one core takes {peer_wall_s:.1f} s for the hour, and {peer_cpu_s:.1f} s of CPU.\n")
        print(
            "| Input | Jobs | Wall s | CPU s | MB | Times BirdNET's one-core speed | The same by CPU time |"
        )
        print("| --- " * 7 + "|")

        def row(title, hours, jobs, cache, *command):
            wall_s, cpu_s, peak_mb = measured(folder / cache, *command)
            speeds = f"{hours * peer_wall_s / wall_s:.1f} | {hours * peer_cpu_s / cpu_s:.1f}"
            print(f"| {title} | {jobs} | {wall_s:.1f} | {cpu_s:.1f} | {peak_mb:.0f} | {speeds} |", flush=True)

        for title, hours, path in cases:
            for jobs in arguments.jobs:
                row(title, hours, jobs, f"{title} {jobs}", "-m", "edge", "analyze", "-j", jobs, path)
        jobs = arguments.jobs[-1]
        for title, hours, path in cases[1:3]:
            cache, again = f"{title} {jobs}", ("-m", "edge", "analyze", "-j", jobs, path)
            row(f"{title}, again", hours, jobs, cache, *again)
            row(f"{title}, again with `-o`", hours, jobs, cache, *again, "-o", folder / "survey")
        for title, hours, path in cases[:3]:
            row(f"{title}, from Python", hours, jobs, "python", "-c", FROM_PYTHON, path, jobs)


if __name__ == "__main__":
    main()
