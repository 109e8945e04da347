"""A live node's memory, in a plain install and in this environment. Prints a Markdown table."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import soundfile

from benchmarks import inputs
from benchmarks.daemon import live_node, scratch_broker


def pss_mb(processes):
    """Summed, and as if no other program shared their libraries: others here would only lower it."""
    own, mapped = 0, {}
    for process in processes:
        for each in process.memory_maps():
            own += each.anonymous
            mapped[each.path] = max(mapped.get(each.path, 0), each.rss - each.anonymous)
    return (own + sum(mapped.values())) / 1e6


def peak_mb(node, seconds):
    """The most that both processes held at any of the looks, and the main one's part of that."""
    seen = []
    for _ in range(seconds // 5):
        time.sleep(5)
        seen.append((pss_mb(node.family), pss_mb([node.main])))
    return max(seen)


def plain_install(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run(
        [folder / "bin/pip", "install", "-q", Path(__file__).parents[1]], check=True, stdout=sys.stderr
    )
    return folder / "bin/python"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--plain", type=Path, help="the Python of a plain install; else one is made")
    arguments = parser.parse_args()
    print(
        "| Install | Both processes, MB | Of which capture | From launch to listening |\n"
        + "| --- " * 4
        + "|"
    )
    with scratch_broker() as broker:
        samples = inputs.makers(arguments.data, arguments.seconds + 30)["dense birdsong"]()
        soundfile.write(path := broker.folder / "input.wav", samples, inputs.RATE_HZ)
        plain = arguments.plain or plain_install(broker.folder / "plain")
        for name, python in (("A node's", plain), ("With SciPy, which numba then loads", sys.executable)):
            command = [python, "-m", "edge"]
            subprocess.run([*command, "demo"], check=True, capture_output=True)  # Compiles the kernels.
            with live_node(broker, command=command) as (node, pulse, _), pulse.play(path) as player:
                node.wait_until("STATUS=listening")
                listening_s = time.monotonic() - node.began
                both_mb, main_mb = peak_mb(node, arguments.seconds)
                player.kill()
            print(f"| {name} | {both_mb:.0f} | {both_mb - main_mb:.0f} | {listening_s:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
