"""The whole node's CPU beside BirdNET's, on the same audio in the same run. Prints Markdown tables."""

import argparse
import statistics
import time
from pathlib import Path

import soundfile

from benchmarks import inputs
from benchmarks.birdnet import BirdNet
from benchmarks.daemon import MeasuredNode, live_node, scratch_broker

IN_BELIZE = {"node": {"latitude": 16.8, "longitude": -88.6}}
LIVE = (
    ("rainforest", "", False, {}),
    ("rainforest", "", True, {}),
    ("rainforest", ", at a place outside the species' region", False, IN_BELIZE),
    ("dense birdsong", "", False, {}),
    ("dense birdsong", "", True, {}),
)


def unpaced_cpu_s(broker, path):
    """From ready until the last alert is acknowledged."""
    node = MeasuredNode(broker.folder / "node", "--input", path, "--fast", mqtt=broker.mqtt)
    ready_s = node.cpu_s
    node.wait_until("STOPPING=1")
    times = node.main.cpu_times()
    assert node.process.wait() == 0
    return times.user + times.system - ready_s


def live_cpu_s(broker, path, samples, birdnet, prompt, sections):
    """The node's and BirdNET's, in real time: both start each block with cold caches."""
    with live_node(broker, prompt, **sections) as (node, pulse, inbox), pulse.play(path) as player:
        node.wait_until("STATUS=listening")
        began, before_s = time.monotonic(), node.cpu_s
        birdnet_s = birdnet.run(samples, paced=True)
        node_s = (node.cpu_s - before_s) * len(samples) / inputs.RATE_HZ / (time.monotonic() - began)
        player.kill()
        node.stop()
        assert inbox.wait("status", state="stopped")["species_shed_s"] == 0
    return node_s, birdnet_s


def row(name, node_s, birdnet_s, seconds):
    costs = f"{1000 * node_s / seconds:.2f} | {1000 * birdnet_s / seconds:.2f} | {node_s / birdnet_s:.2f}"
    print(f"| {name[0].upper()}{name[1:]} | {costs} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=3, help="of unpaced play")
    parser.add_argument("--live-seconds", type=int, default=120)
    arguments = parser.parse_args()
    birdnet, makers = BirdNet(), inputs.makers(arguments.data, arguments.seconds)
    with scratch_broker() as broker:
        path = broker.folder / "input.wav"
        print(
            "| Live | Delivery | Node, ms per audio second | BirdNET, also paced | Ratio |\n"
            + "| --- " * 5
            + "|"
        )
        for name, note, prompt, sections in LIVE if arguments.live_seconds else ():
            soundfile.write(path, samples := makers[name](), inputs.RATE_HZ)
            heard = samples[: arguments.live_seconds * inputs.RATE_HZ]
            costs_s = live_cpu_s(broker, path, heard, birdnet, prompt, sections)
            row(f"{name}{note} | {'Packets' if prompt else 'Periods'}", *costs_s, arguments.live_seconds)
        print("\n| Played unpaced | Node, ms per audio second | BirdNET | Ratio |\n" + "| --- " * 4 + "|")
        for name, make in makers.items() if arguments.rounds else ():
            soundfile.write(path, samples := make(), inputs.RATE_HZ)
            # BirdNET's cost does not depend on the audio, so one minute of it in each round is enough.
            minute = samples[: 60 * inputs.RATE_HZ]
            rounds = [(unpaced_cpu_s(broker, path), birdnet.run(minute)) for _ in range(arguments.rounds)]
            node_s, minute_s = map(statistics.median, zip(*rounds, strict=True))
            row(name, node_s, minute_s * len(samples) / len(minute), arguments.seconds)


if __name__ == "__main__":
    main()
