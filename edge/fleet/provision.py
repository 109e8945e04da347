"""From a table of nodes to the files of every machine in the fleet.

Everything is made and checked in memory first, so that bad input leaves the folder as it was.
"""

import csv
import hashlib
import io
import ipaddress
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from edge.config.document import MAX_BYTES, Origin, read_document
from edge.config.file import validated
from edge.config.layers import laid_over
from edge.datasets.node_table import PlannedNode
from edge.fleet import cloud_init, keys, logins, wireguard
from edge.fleet.record import FILE_NAME, KEYS, FleetRecord, RecordedNode
from edge.system.errors import InputError
from edge.system.settings import read_secret
from edge.system.storage import write_atomically

PERMISSIONS = ("clips", "settings", "updates")
COLUMNS = {
    "timezone": ("node", "timezone"),
    "microphone": ("audio", "device"),
    "daily_kb": ("link", "daily_kb"),
    **{f"allow_{name}": ("allow", name) for name in PERMISSIONS},
}
"""The table's optional columns, and the YAML key that each sets."""

_BROKER, _STATION, _NODES = Path("broker"), Path("station"), Path("nodes")
_HEADER = "# Written by `forest-edge provision`. Once you edit this file, it is no longer rewritten.\n"


class Provisioning:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = FleetRecord.load(folder)
        self.added: list[str] = []
        self.edited: list[Path] = []
        """Files that would have changed, had someone not edited them."""
        self._files: dict[Path, bytes] = {}
        self._hashes: dict[str, str] = {}
        self._earlier_hashes = logins.read_hashes(folder / _BROKER / "passwords")
        self._hosts: list[str] = []

    def take_nodes(self, planned: Sequence[PlannedNode]) -> None:
        """A node of an earlier run stays, unless both its row and its folder are gone."""
        record, listed = self.record, {node.id for node in planned}
        record.nodes = {
            name: node
            for name, node in record.nodes.items()
            if name in listed or (self.folder / _NODES / name).exists()
        }
        spellings = {name.casefold(): name for name in record.nodes}
        for node in planned:
            if node.id.casefold() in logins.RESERVED:
                raise InputError(f'{node.row.where}: "{node.id}" is a login of its own; use another id')
            if (known := spellings.get(node.id.casefold(), node.id)) != node.id:
                raise InputError(f'{node.row.where}: id "{node.id}" was provisioned as "{known}"')
            if node.id not in record.nodes:
                record.last_number += 1
                record.nodes[node.id] = RecordedNode(number=record.last_number, settings={})
                self.added.append(node.id)
            record.nodes[node.id].settings = _settings_of(node)

    def take_hosts(self, hosts: Sequence[str]) -> None:
        """New files name the first. Nodes in the forest still use the names of earlier runs."""
        earlier = (self._existing(KEYS / "hosts") or b"").decode().split()
        self._hosts = list(dict.fromkeys([*map(_checked_host, hosts), *earlier, "localhost", "127.0.0.1"]))

    def take_settings(self, path: Path) -> None:
        with path.open("rb") as file:
            values, origin = read_document(file.read(MAX_BYTES + 1), str(path))
        if not isinstance(values, dict):
            raise origin.error((), 'this needs "key: value" lines, as node.yaml has')
        own = {"node": ("id", "latitude", "longitude"), "mqtt": ("host", "username", "password", "prefix")}
        for section, names in own.items():
            for name in names:
                if (section, name) in origin.lines:
                    raise origin.error((section, name), f"provision sets {section}.{name} itself; remove it")
        if allow := values.pop("allow", None):
            raise origin.error(
                ("allow",), f"use options such as --allow-{next(iter(allow))} in place of allow"
            )
        validated(laid_over({"mqtt": {"host": "localhost"}}, values), origin)
        self.record.settings = values

    def take_ssh_keys(self, path: Path) -> None:
        lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
        if not lines or not all(re.match(r"(ssh|ecdsa|sk)-\S+ AAAA", line) for line in lines):
            raise InputError(f"{path} is no SSH public key; give a file such as ~/.ssh/id_ed25519.pub")
        self.record.ssh_keys = lines

    def write(self) -> None:
        try:
            self._make_keys()
            self._make_nodes()
        except ValueError as error:
            raise InputError(f"a key in {self.folder / KEYS} is damaged; restore it from a backup") from error
        self._make_station()
        self._make_login(logins.VIEWERS[0], Path(logins.VIEWERS[0]))
        self._put_yaml(KEYS / "updater.yaml", self._shared("mqtt", self._make_login(logins.UPDATER, KEYS)))
        self._files[_BROKER / "passwords"] = logins.password_file(self._hashes)
        for name in ("acl", "forest-edge.conf"):
            self._files[_BROKER / name] = (Path(__file__).parent / "mosquitto" / name).read_bytes()
        self._files[Path(FILE_NAME)] = self.record.model_dump_json(indent=1).encode()
        umask = os.umask(0o077)
        try:
            for path, content in self._files.items():
                if content != self._existing(path):
                    (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(self.folder / path, content)
        finally:
            os.umask(umask)

    def _make_keys(self) -> None:
        needed = [self.folder / KEYS / name for name in ("ca.key", "ca.crt", "update.key")]
        if self._earlier_hashes and (lost := [path for path in needed if not path.exists()]):
            raise InputError(f"{lost[0]} is missing, and a new one would cut the fleet off; put it back")
        ca_key, ca = self._existing(KEYS / "ca.key"), self._existing(KEYS / "ca.crt")
        if bool(ca_key) != bool(ca):
            raise InputError(f"{self.folder / KEYS} needs both ca.key and ca.crt, or neither")
        if not (ca_key and ca):
            ca_key, ca = keys.new_authority()
        hosts = "".join(f"{host}\n" for host in self._hosts).encode()
        key, certificate = self._existing(_BROKER / "broker.key"), self._existing(_BROKER / "broker.crt")
        if not (key and certificate and hosts == self._existing(_BROKER / "hosts")):
            key, certificate = keys.new_broker_certificate(self._hosts, ca_key, ca)
        self._files |= {KEYS / "ca.key": ca_key, KEYS / "ca.crt": ca, KEYS / "hosts": hosts}
        self._kept(KEYS / "update.key", keys.new_update_key)
        self._files |= {_BROKER / "broker.key": key, _BROKER / "broker.crt": certificate}
        self._files |= {_BROKER / "ca.crt": ca, _BROKER / "hosts": hosts}

    def _make_nodes(self) -> None:
        record = self.record
        shared = {section: values for section, values in record.settings.items() if section != "station"}
        allow: dict[str, object] = {name: record.allow.get(name, False) for name in PERMISSIONS}
        allow["update_key"] = keys.public_update_key(self._files[KEYS / "update.key"])
        for name, node in record.nodes.items():
            folder = _NODES / name / cloud_init.SETTINGS_FOLDER
            values = laid_over(self._make_login(name, folder), shared | {"allow": allow})
            self._put_yaml(folder / "node.yaml", laid_over(values, node.settings))
            self._put_editable(_NODES / name / "user-data", cloud_init.user_data(name, record.ssh_keys))
            self._files[_NODES / name / "meta-data"] = cloud_init.meta_data(name)
        if record.ssh_keys:
            self._make_wireguard()

    def _make_wireguard(self) -> None:
        hub = wireguard.Peer(wireguard.HUB_NUMBER, self._kept(KEYS / "hub.key", keys.new_wireguard_key))
        peers = {}
        for name, node in self.record.nodes.items():
            folder = _NODES / name / cloud_init.SETTINGS_FOLDER / "wireguard"
            peers[name] = wireguard.Peer(node.number, self._kept(folder / "key", keys.new_wireguard_key))
            self._files[folder / "forest.conf"] = wireguard.node_conf(peers[name], hub, self._hosts[0])
        self._files[_BROKER / "forest.conf"] = wireguard.hub_conf(hub, peers)
        self._files[_BROKER / "inventory.yaml"] = wireguard.inventory(peers)

    def _make_station(self) -> None:
        self._kept(_STATION / "page-password.txt", lambda: f"{logins.new_password()}\n".encode())
        own = {"nodes_file": "nodes.csv", "password_file": "page-password.txt"}
        if "password" in (self.record.settings.get("station") or {}):
            del own["password_file"]
        values = self._make_login(logins.STATION, _STATION) | {"station": own}
        self._put_yaml(_STATION / "station.yaml", self._shared("station", self._shared("mqtt", values)))
        table = io.StringIO()
        places = [(name, node.settings["node"]) for name, node in self.record.nodes.items()]
        rows = [(name, f"{place['latitude']:.8f}", f"{place['longitude']:.8f}") for name, place in places]
        csv.writer(table).writerows([("id", "latitude", "longitude"), *rows])
        self._files[_STATION / "nodes.csv"] = table.getvalue().encode()

    def _make_login(self, login: str, folder: Path) -> dict[str, Any]:
        path, user = folder / logins.PASSWORD_FILE, logins.user_of(login)
        kept = self._existing(path) and read_secret("the password", None, self.folder / path)
        password = kept or logins.new_password()
        self._files |= {path: f"{password}\n".encode(), folder / "ca.crt": self._files[KEYS / "ca.crt"]}
        self._hashes[user] = logins.hashed(password, self._earlier_hashes.get(user))
        return logins.settings_for(login, self._hosts[0])

    def _shared(self, section: str, values: dict[str, Any]) -> dict[str, Any]:
        return laid_over(values, {section: self.record.settings.get(section)})

    def _put_yaml(self, path: Path, values: Mapping[str, Any]) -> None:
        text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
        self._put_editable(path, f"{_HEADER}{text}".encode())

    def _put_editable(self, path: Path, content: bytes) -> None:
        existing, last = self._existing(path), self.record.written.get(path.as_posix())
        if existing in (None, content) or _checksum(existing or b"") == last:
            self._files[path] = content
            self.record.written[path.as_posix()] = _checksum(content)
        elif _checksum(content) != last:
            self.edited.append(self.folder / path)

    def _kept(self, path: Path, make: Callable[[], bytes]) -> bytes:
        self._files[path] = self._existing(path) or make()
        return self._files[path]

    def _existing(self, path: Path) -> bytes | None:
        return (self.folder / path).read_bytes() if (self.folder / path).exists() else None


def _settings_of(node: PlannedNode) -> dict[str, Any]:
    row = node.row
    values: dict[str, Any] = {"node": {"latitude": node.latitude, "longitude": node.longitude}}
    for column, (section, key) in COLUMNS.items():
        if row.text(column):
            values.setdefault(section, {})[key] = (
                row.number(column) if key == "daily_kb" else row.text(column)
            )
    any_key = {"allow": {"update_key": f"{'A' * 43}="}}
    allow = validated(laid_over(values, any_key), Origin(row.where)).allow
    return laid_over(values, {"allow": {name: getattr(allow, name) for name in values.get("allow", ())}})


def _checked_host(host: str) -> str:
    if re.fullmatch(r"(?![\d.]+$)[A-Za-z0-9][A-Za-z0-9-]{0,62}(\.[A-Za-z0-9-]{1,63})*", host):
        return host
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        raise InputError(
            f'--broker "{host}" is no host; give a bare name or address, such as broker.example.org'
        ) from None


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
