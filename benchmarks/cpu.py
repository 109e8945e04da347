"""The whole node's CPU beside BirdNET's, on the same audio in the same run."""

import argparse
import statistics
import time
from pathlib import Path

import soundfile

from benchmarks import inputs
from benchmarks.birdnet import BirdNet
from benchmarks.daemon import MeasuredNode, live_node, scratch_broker


def unpaced_cpu_s(broker, path, **sections):
    """From ready until the last alert is acknowledged."""
    node = MeasuredNode(broker.folder / "node", "--input", path, "--fast", mqtt=broker.mqtt, **sections)
    ready_s = node.cpu_s
    node.wait_until("STOPPING=1")
    times = node.main.cpu_times()
    assert node.process.wait() == 0
    return times.user + times.system - ready_s


def row(name, node_s, birdnet_s, seconds):
    print(
        f"{name:<28}{1000 * node_s / seconds:8.2f}{1000 * birdnet_s / seconds:9.2f}{node_s / birdnet_s:7.3f}"
    )


def live(broker, name, path, samples, birdnet, seconds, prompt):
    """In real time, where both start each block with cold caches, and with the capture process."""
    with live_node(broker, prompt) as (node, pulse, inbox), pulse.play(path) as player:
        node.wait_until("STATUS=listening")
        listening_s = time.monotonic() - node.began
        began, before_s = time.monotonic(), node.cpu_s
        birdnet_s = birdnet.run(samples[: seconds * inputs.RATE_HZ], paced=True)
        node_s = (node.cpu_s - before_s) * seconds / (time.monotonic() - began)
        memory = [process.memory_full_info() for process in node.family]
        player.kill()
        node.stop()
        status = inbox.wait("status", state="stopped")
    assert status["species_shed_s"] == 0
    row(f"live {name}{', 50 ms' * prompt}", node_s, birdnet_s, seconds)
    pss_mb, rss_mb = sum(each.pss for each in memory) / 1e6, max(each.rss for each in memory) / 1e6
    print(f"  PSS {pss_mb:.0f} MB, largest RSS {rss_mb:.0f} MB, listening after {listening_s:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--live-seconds", type=int, default=120)
    parser.add_argument("--only", nargs="*", help="names of inputs")
    arguments = parser.parse_args()
    birdnet = BirdNet()
    print(f"{'ms per audio second':<28}{'node':>8}{'BirdNET':>9}{'ratio':>7}")
    with scratch_broker() as broker:
        path = broker.folder / "input.wav"
        for name, make in inputs.makers(arguments.data, arguments.seconds).items():
            if arguments.only and name not in arguments.only:
                continue
            soundfile.write(path, samples := make(), inputs.RATE_HZ)
            # BirdNET's cost does not depend on the audio, so one minute of it in each round is enough.
            minute = samples[: 60 * inputs.RATE_HZ]
            rounds = [(unpaced_cpu_s(broker, path), birdnet.run(minute)) for _ in range(arguments.rounds)]
            node_s, minute_s = map(statistics.median, zip(*rounds, strict=True))
            row(name, node_s, minute_s * len(samples) / len(minute), arguments.seconds)
            if arguments.live_seconds and name in ("rainforest", "dense birdsong"):
                for prompt in (False, True):
                    live(broker, name, path, samples, birdnet, arguments.live_seconds, prompt)


if __name__ == "__main__":
    main()
