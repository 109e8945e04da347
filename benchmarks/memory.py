"""A live node's memory. Prints a Markdown table."""

import argparse
import subprocess
import time
from pathlib import Path

import soundfile

from benchmarks import inputs
from benchmarks.daemon import live_node, scratch_broker
from tests.process import COMMAND


def pss_mb(processes):
    """Summed, and as if no other program shared their libraries: others here would only lower it."""
    own, mapped = 0, {}
    for process in processes:
        for each in process.memory_maps():
            own += each.anonymous
            mapped[each.path] = max(mapped.get(each.path, 0), each.rss - each.anonymous)
    return (own + sum(mapped.values())) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=int, default=120)
    arguments = parser.parse_args()
    print("| Both processes, MB | Of which capture | From launch to listening |\n" + "| --- " * 3 + "|")
    with scratch_broker() as broker:
        samples = inputs.makers(arguments.data, arguments.seconds + 30)["dense birdsong"]()
        soundfile.write(path := broker.folder / "input.wav", samples, inputs.RATE_HZ)
        subprocess.run([*COMMAND, "demo"], check=True, capture_output=True)  # Compiles the kernels.
        with live_node(broker) as (node, pulse, _), pulse.play(path) as player:
            node.wait_until("STATUS=listening")
            listening_s = time.monotonic() - node.began
            time.sleep(arguments.seconds)
            both_mb, main_mb = pss_mb(node.family), pss_mb([node.main])
            player.kill()
    print(f"| {both_mb:.0f} | {both_mb - main_mb:.0f} | {listening_s:.1f} s |")


if __name__ == "__main__":
    main()
