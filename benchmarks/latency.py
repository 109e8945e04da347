"""From a sound at a real PortAudio input to its alert at a subscriber, for the `near` test scenes."""

import argparse
import csv
import functools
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
        heard = [message.timestamp for message in inbox.messages if message.topic.endswith(scene["label"])]
    return heard[0] - sounded if heard else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scenes", type=int, default=99, help="of each kind")
    arguments = parser.parse_args()
    with (arguments.data / "scenes/manifest.csv").open() as file:
        near = [row for row in csv.DictReader(file) if row["range"] == "near"]
    # The nodes mostly wait for audio, so a few can run side by side.
    with ThreadPoolExecutor(4) as pool:
        for kind in ("gunshot", "chainsaw"):
            scenes = [row for row in near if row["label"] == kind][: arguments.scenes]
            delays = pool.map(functools.partial(delay_s, arguments.data), scenes)
            found = sorted(delay for delay in delays if delay is not None)
            print(f"{kind}: {len(found)} of {len(scenes)} found, median {statistics.median(found):.2f} s")
            print("  " + " ".join(f"{delay:.1f}" for delay in found))


if __name__ == "__main__":
    main()
