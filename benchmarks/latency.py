"""From a sound at a real PortAudio input to its alert at a subscriber, for the `near` test scenes."""

import argparse
import csv
import functools
import math
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import soundfile

from benchmarks.daemon import live_node, scratch_broker


def delay_s(data, scene):
    """A new node for each scene, so that each can start an incident. None if it is missed."""
    with scratch_broker() as broker, live_node(broker) as (node, pulse, inbox):
        path = broker.folder / "scene.wav"
        soundfile.write(path, *soundfile.read(data / "scenes" / scene["path"]))
        node.wait_until("STATUS=listening")
        # Taken before the player starts, so its start-up counts against the node.
        sounded = time.monotonic() + float(scene["onset_s"])
        pulse.play(path).wait()
        time.sleep(1)
        heard = [
            message.timestamp
            for message in inbox.messages
            if message.topic.endswith(f"alert/{scene['label']}")
        ]
    return heard[0] - sounded if heard else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scenes", type=int, default=99, help="of each kind")
    arguments = parser.parse_args()
    with (arguments.data / "scenes/manifest.csv").open() as file:
        near = [row for row in csv.DictReader(file) if row["range"] == "near"]
    print("| Threat | Found | Median | Nine in ten | Longest |\n" + "| --- " * 5 + "|")
    # The nodes mostly wait for audio, so a few can run side by side.
    with ThreadPoolExecutor(4) as pool:
        for kind in ("gunshot", "chainsaw"):
            scenes = [row for row in near if row["label"] == kind][: arguments.scenes]
            delays = pool.map(functools.partial(delay_s, arguments.data), scenes)
            found = sorted(delay for delay in delays if delay is not None)
            figures = statistics.median(found), found[math.ceil(0.9 * len(found)) - 1], found[-1]
            cells = " | ".join(f"{figure:.1f} s" for figure in figures)
            print(f"| {kind.capitalize()} | {len(found)} of {len(scenes)} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
