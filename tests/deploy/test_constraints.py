import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from edge.config.file import load_config, parse_config
from tests.deploy.scratch import REPO


def test_every_dependency_of_node_and_station_is_pinned_within_its_range():
    lines = (REPO / "deploy/constraints.txt").read_text().splitlines()
    pins = dict(re.fullmatch(r"([a-z0-9-]+)==([\w.]+)", line).groups() for line in lines if line[0] != "#")
    project = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["station"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier


def test_example_settings_load_as_they_are_and_with_every_key_uncommented():
    path = REPO / "deploy/node.yaml"
    assert load_config(path).mqtt is None
    config = parse_config(path.read_bytes().replace(b"\n  # ", b"\n  "), path)
    assert config.node.id == config.mqtt.username == "ridge-07"
    assert config.battery.unit == "volts"
