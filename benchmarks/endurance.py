"""A day of audio through `run --fast`, and a backlog of 100,000 alerts."""

import argparse
import contextlib
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import inputs
from benchmarks.daemon import MeasuredNode, scratch_broker
from edge.audio.files import load
from edge.audio.samples import RATE_HZ
from edge.mqtt.outbox import Outbox
from edge.node import demo
from tests.broker import Inbox, wait_for
from tests.samples import entries


def watch(node):
    """Resident MB, threads, descriptors, MB written and CPU seconds, sampled until the node ends."""
    seen = []
    while node.process.poll() is None:
        main = node.main
        with contextlib.suppress(Exception):  # It may end between two of these.
            written_mb = main.io_counters().write_bytes / 1e6
            resident_mb, cpu_s = main.memory_info().rss / 1e6, sum(main.cpu_times()[:2])
            seen.append((resident_mb, main.num_threads(), main.num_fds(), written_mb, cpu_s))
        time.sleep(0.2)
    return [sample for sample in seen if sample[0]]


def day(broker, data, hours):
    """Each hour is the same: 50 minutes of spruce forest, 9 of birdsong and one of threats."""
    parts = [
        inputs.joined(inputs.recordings(data, "ambience", "spruce_forest"), 3000),
        inputs.joined(inputs.recordings(data, "birds"), 540),
        inputs.joined(inputs.recordings(data, "scenes", "gunshot"), 30),
        inputs.joined(inputs.recordings(data, "scenes", "chainsaw"), 30),
    ]
    soundfile.write(hour := broker.folder / "hour.wav", np.concatenate(parts), inputs.RATE_HZ)
    arguments = ("--input", *[hour] * hours, "--fast", "--possible")
    node = MeasuredNode(broker.folder / "day", *arguments, mqtt=broker.mqtt)
    seen = watch(node)
    clips = sum("clip" in alert for alert in node.printed)
    clips_mb = sum(path.stat().st_size for path in broker.folder.rglob("*.flac")) / 1e6
    print(
        f"| {hours} hours, {len(node.printed):,} alerts, {clips} clips of {clips_mb:.0f} MB in all", end=" "
    )
    print("| Resident MB | Threads | Descriptors | MB written | CPU s |\n" + "| --- " * 6 + "|")
    for share in (0.05, 0.5, 0.99):
        print(f"| At {share:.0%} |", *(f"{figure:.0f} |" for figure in seen[int(share * len(seen))]))


def backlog(broker, count):
    folder = broker.folder / "backlog"
    (folder / "state").mkdir(parents=True)
    with contextlib.closing(Outbox(folder / "state", 2 * count)) as outbox:
        outbox.add(entries(*["species"] * count))
    soundfile.write(scene := folder / "scene.wav", demo.scene(), RATE_HZ)
    soundfile.write(scene, load(scene, 14, 21), RATE_HZ)
    with contextlib.closing(Inbox(broker.port, "forest/+/alert/+")) as inbox:
        node = MeasuredNode(folder, "--input", scene, mqtt=broker.mqtt)
        seen = watch(node)
        wait_for(lambda: len(inbox.messages) >= count + len(node.printed), 600)
        place = [message.topic for message in inbox.messages].index("forest/ridge/alert/gunshot")
    grown_mb = max(sample[0] for sample in seen) - seen[0][0]
    print(f"\nA backlog of {count:,} alerts took {seen[-1][-1]:.0f} s of CPU to drain,", end=" ")
    print(f"and memory grew by {grown_mb:.0f} MB.")
    print(f"A shot heard 4 s in overtook {count - place:,} of them.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--backlog", type=int, default=100_000)
    arguments = parser.parse_args()
    with scratch_broker() as broker:
        if arguments.hours:
            day(broker, arguments.data, arguments.hours)
        if arguments.backlog:
            backlog(broker, arguments.backlog)


if __name__ == "__main__":
    main()
