"""From a sound at a real PortAudio input to its alert at a subscriber, for the `near` test scenes."""

import argparse
import csv
import statistics
import time
from pathlib import Path

import soundfile

from benchmarks.daemon import live_node, scratch_broker


def delay_s(broker, data, scene):
    """A new node for each scene, so that each can start an incident. None if it is missed."""
    path = broker.folder / "scene.wav"
    soundfile.write(path, *soundfile.read(data / "scenes" / scene["path"]))
    with live_node(broker) as (node, pulse, inbox):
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
    with scratch_broker() as broker:
        for kind in ("gunshot", "chainsaw"):
            scenes = [row for row in near if row["label"] == kind][: arguments.scenes]
            delays = [delay_s(broker, arguments.data, scene) for scene in scenes]
            found = sorted(delay for delay in delays if delay is not None)
            print(f"{kind}: {len(found)} of {len(scenes)} found, median {statistics.median(found):.2f} s")
            print("  " + " ".join(f"{delay:.1f}" for delay in found))


if __name__ == "__main__":
    main()
