"""A provisioned fleet, its broker, and real nodes that the test drives without a microphone."""

import functools
import random
import select

import yaml
from click.testing import CliRunner

from edge.analysis.plan import make_plan
from edge.audio.player import Player
from edge.cli.main import main
from edge.config.file import load_config
from edge.fleet.updates import UpdateSender
from edge.node.node import Node
from edge.node.setup import Setup
from edge.node.status import status_of
from edge.node.updates import Updater
from tests.deploy.installed_broker import InstalledBroker
from tests.relay import Relay


def forest_edge(*arguments, status=0):
    """In this process. Returns what it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def node_yaml(fleet, node):
    return fleet / "nodes" / node / "forest-edge-settings/node.yaml"


class ProvisionedFleet(InstalledBroker):
    def __init__(self, folder, names):
        super().__init__(folder)
        self.folder = folder / "fleet"
        rows = "".join(f"{name},49.{number:02},13.3\n" for number, name in enumerate(names))
        (folder / "nodes.csv").write_text(f"id,latitude,longitude\n{rows}")
        (folder / "shared.yaml").write_text(yaml.safe_dump({"mqtt": {"port": self.broker.port}}))
        self.provision = functools.partial(
            forest_edge, "provision", folder / "nodes.csv", "--broker", "127.0.0.1", "-o", self.folder
        )
        self.provision("--allow-updates", "--settings", folder / "shared.yaml")
        self.setup("install", self.folder / "broker")
        self.start()
        self.sender = UpdateSender(self.folder)

    def config(self, name, **mqtt):
        config = load_config(node_yaml(self.folder, name))
        node = config.node.model_copy(update={"state_dir": self.folder.parent / "state" / name})
        node.state_dir.mkdir(parents=True, exist_ok=True)
        return config.model_copy(update={"node": node, "mqtt": config.mqtt.model_copy(update=mqtt)})


class DrivenNode:
    """Starts as the daemon starts a node. Time passes only when the test says so."""

    def __init__(self, config, models):
        self.updater, self.now = Updater(config), 0.0
        setup = Setup.prepare(self.updater.over(config), Setup(config, make_plan(config, models)))
        self.node = Node(setup, self.updater, Player([], paced=False), lambda alert: None)
        self.status = functools.partial(status_of, self.node)

    def step(self, seconds=0.0):
        self.now += seconds
        self.node.connect(self.status)
        self.updater.tend(self.node, self.now, self.status)

    def report(self, state):
        return next((report for report in self.updater.reports if report.state == state), None)

    @property
    def sounds(self):
        return self.node.setup.versions["sounds"]


class DroppingRelay(Relay):
    """Cuts each connection after a random number of bytes."""

    def __init__(self, broker_port, most_bytes):
        self.drops = 0
        self._most_bytes, self._random = most_bytes, random.Random(0)
        super().__init__(broker_port)

    def _relay(self, node, broker):
        left = self._random.randrange(self._most_bytes)
        while left > 0:
            source = select.select([node, broker], [], [])[0][0]
            if not (data := source.recv(left)):
                return
            (broker if source is node else node).sendall(data)
            left -= len(data)
        self.drops += 1
