"""SIGKILLs, broker restarts, lost acknowledgements and an ACL denial. No printed alert may be lost."""

import argparse
import collections
import contextlib
import json
import multiprocessing
import os
import random
import sys
import time

import soundfile

from benchmarks.daemon import scratch_broker
from edge.audio.samples import RATE_HZ
from edge.cli.main import main as forest_edge
from edge.node import demo
from tests.broker import Inbox, wait_for
from tests.mqtt.lossy import LossyRelay
from tests.process import json_lines, write_config
from tests.samples import noise

# Patterns, as in deploy/: after a restart Mosquitto applies no `topic` line to an absent subscriber.
OPEN = "pattern readwrite #\n"
DENYING = OPEN + "pattern deny forest/ridge/alert/gunshot\n"


def node(printed, *arguments):
    os.dup2(os.open(printed, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    forest_edge(["run", "--format", "jsonl", "--fast", *map(str, arguments)])


def run(broker, faults, rng):
    folder, acl = broker.folder, broker.folder / "acl"
    acl.write_text(OPEN)
    broker.stop()
    keeping = f"persistence true\npersistence_location {folder}/\nmax_queued_messages 0"
    broker.start(f"allow_anonymous true\nacl_file {acl}\n{keeping}")
    # A subscriber whose session the broker keeps while it is away.
    Inbox(broker.port, "forest/+/alert/+", client_id="ranger").close()
    losing = True
    relay = LossyRelay(broker.port, lambda: losing and rng.random() < 0.1)
    rules = {label: {"quiet_s": 5} for label in ("chainsaw", "gunshot", "species")}
    config = write_config(folder, mqtt=broker.mqtt | {"port": relay.port, "timeout_s": 1}, detect=rules)
    soundfile.write(scene := folder / "scene.wav", demo.scene(), RATE_HZ)
    soundfile.write(quiet := folder / "quiet.wav", noise(1), RATE_HZ)
    (out := folder / "printed").touch()

    def start(*inputs):
        # Forked from a server that has the kernels loaded, so that the time goes into faults.
        process = multiprocessing.Process(
            target=node, args=(out, "-c", config, "--input", *inputs), daemon=True
        )
        process.start()
        return process

    for fault in range(faults):
        size = out.stat().st_size
        process = start(*[scene] * 100)
        if rng.random() < 0.9:  # The others are killed while they start.
            wait_for(lambda size=size: out.stat().st_size > size, what="an alert")
        time.sleep(rng.uniform(0, 0.2))
        if fault % 2:
            broker.stop()
            acl.write_text(DENYING if fault % 10 == 1 else OPEN)
            broker.start()
            time.sleep(rng.uniform(0, 0.1))
        process.kill()
        process.join()

    losing = False
    broker.stop()
    acl.write_text(OPEN)
    broker.start()
    start(quiet).join(600)
    printed = {alert["id"]: alert for alert in json_lines(out.read_text())}
    with contextlib.closing(Inbox(broker.port, "forest/+/alert/+", client_id="ranger")) as inbox:
        inbox.client.publish("forest/end/alert/end", json.dumps({"id": "end"}), qos=1)
        inbox.wait("forest/end")
        received = inbox.json("forest/ridge")
    copies = collections.Counter(alert["id"] for alert in received)
    lost = printed.keys() - copies.keys()
    altered = sum(printed.get(alert["id"], alert) != alert for alert in received)
    renamed = len(copies) - len({alert["seq"] for alert in received})
    print(f"- {faults} kills, {faults // 2} broker restarts, {relay.lost} lost acknowledgements")
    print(f"- {len(printed)} alerts printed, {len(lost)} lost, {len(received) - len(copies)} resends")
    print(f"- {altered} differed from what was printed, and {renamed} changed their id")
    return bool(printed) and not (lost or altered or renamed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload(["benchmarks.warmed", "benchmarks.daemon"])
    with scratch_broker() as scratch:
        sys.exit(not run(scratch, arguments.faults, random.Random(arguments.seed)))
