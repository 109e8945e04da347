"""Signing updates, leaving them at the broker, and reading what the nodes made of them."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from paho.mqtt.subscribeoptions import SubscribeOptions
from pydantic import BaseModel

from edge.config.document import suggestion
from edge.config.file import load_config
from edge.fleet import keys
from edge.fleet.record import FILE_NAME, KEYS, FleetRecord
from edge.models.bundle import MANIFEST, Bundle
from edge.mqtt.client import explain
from edge.mqtt.connection import NO_RETAIN, Connection, Publication
from edge.mqtt.messages import update
from edge.mqtt.messages.status import Status
from edge.mqtt.messages.topics import Topics
from edge.mqtt.messages.update import CHUNK_BYTES, Offer, OfferedFile, UpdateKind, UpdateReport
from edge.system.errors import InputError
from edge.system.storage import write_atomically

_WINDOW = 16
_QUIET_S = 1.0


class _Sent(BaseModel):
    format: Literal[1] = 1
    serial: int = 0
    offers: dict[str, dict[UpdateKind, Offer]] = {}
    """The newest of each kind, by node."""
    files: list[OfferedFile] = []
    """Those whose chunks may be at the broker."""


def files_of(bundle: Bundle) -> dict[str, bytes]:
    """What a node needs of it."""
    files = {name: bundle.read(name) for name in bundle.listening_files}
    return files | {MANIFEST: (bundle.path / MANIFEST).read_bytes()}


class UpdateSender:
    def __init__(self, folder: Path) -> None:
        if not (folder / FILE_NAME).exists():
            raise InputError(f"{folder} is no fleet's folder; give --fleet the one that `provision` wrote")
        self._planned = list(FleetRecord.load(folder).nodes)
        self._sent_file = folder / KEYS / "sent.json"
        try:
            self._signer = keys.update_signer((folder / KEYS / "update.key").read_bytes())
            sent = self._sent_file
            self._sent = _Sent.model_validate_json(sent.read_bytes()) if sent.exists() else _Sent()
        except ValueError:
            raise InputError(f"a file in {folder / KEYS} is damaged; restore it from a backup") from None
        mqtt = load_config(folder / KEYS / "updater.yaml").mqtt
        if mqtt is None:
            raise InputError(
                f"{folder / KEYS / 'updater.yaml'} names no broker; delete it and provision again"
            )
        self._mqtt = mqtt

    def statuses(self) -> dict[str, Status | None]:
        """Each node's last status, which the broker retains. None if it has never connected."""
        found: dict[str, Status | None] = dict.fromkeys(self._planned)
        with self._connected() as connection:
            connection.subscribe([Topics(self._mqtt.prefix, "+").status], SubscribeOptions(qos=0))
            connection.refused_filters()
            # MQTT does not say when the last retained message has come.
            quiet_since = time.monotonic()
            while time.monotonic() < quiet_since + _QUIET_S:
                connection.poll(0.1)
                while connection.messages:
                    message = connection.messages.popleft()
                    quiet_since = time.monotonic() if message.retain else quiet_since
                    with contextlib.suppress(ValueError):
                        found[message.topic.split("/")[-2]] = Status.model_validate_json(message.payload)
        return dict(sorted(found.items()))

    def choose(self, named: Sequence[str], first: int | None) -> list[str]:
        """The named nodes, or the `first` few that are listening now, or else all that may take updates."""
        statuses = self.statuses()
        # A will, or no status at all, says nothing of what a node allows.
        refusing = {
            node for node, last in statuses.items() if last and last.versions and "updates" not in last.allows
        }
        for node in named:
            if node not in statuses:
                raise InputError(f'there is no node "{node}"; {suggestion(node, statuses)}')
            if node in refusing:
                raise InputError(f"{node} takes no updates; its node.yaml needs allow.updates: true")
        chosen = list(dict.fromkeys(named)) or [node for node in statuses if node not in refusing]
        if first:
            chosen = [node for node in chosen if (last := statuses[node]) and last.state == "listening"][
                :first
            ]
        if not chosen:
            raise InputError(f"no node that takes updates is {'listening' if first else 'known'}")
        return chosen

    def send(self, kind: UpdateKind, name: str, files: Mapping[str, bytes], nodes: Sequence[str]) -> None:
        """Chunks go before the offers that name them. What no offer names any more is then removed."""
        offered = {file_name: OfferedFile.of(content) for file_name, content in files.items()}
        if sum(map(len, files.values())) > update.MAX_UPDATE_BYTES:
            raise InputError(f"{name} is larger than {update.MAX_UPDATE_BYTES // 10**6} MB")
        sent = self._sent
        # The time keeps serials rising even after this folder has been restored from a backup.
        sent.serial = max(sent.serial + 1, int(time.time()))
        sent.files = list({*sent.files, *offered.values()})
        offers = [Offer(node=node, kind=kind, serial=sent.serial, name=name, files=offered) for node in nodes]
        with self._connected() as connection:
            self._save()
            for file_name, content in files.items():
                self._retain(connection, self._chunks(offered[file_name], content))
            self._retain(connection, map(self._signed, offers))
            for offer in offers:
                sent.offers.setdefault(offer.node, {})[kind] = offer
            newest = [offer for by_kind in sent.offers.values() for offer in by_kind.values()]
            needed = {file for offer in newest for file in offer.files.values()}
            self._save()
            for file in set(sent.files) - needed:
                self._retain(connection, self._chunks(file, b""))
            sent.files = list(needed)
            self._save()

    def reports(self, node: str, status: Status | None) -> list[UpdateReport]:
        """The node's own, but `waiting` for an offer that it has not yet mentioned. A will mentions none."""
        state = "unknown while the node is away" if status and status.state == "lost" else "waiting"
        reports = list(status.updates or ()) if status else []
        for kind, offer in self._sent.offers.get(node, {}).items():
            if not any(
                each.kind == kind and (each.serial or offer.serial) >= offer.serial for each in reports
            ):
                reports = [each for each in reports if each.kind != kind]
                reports.append(UpdateReport(kind=kind, state=state, name=offer.name, serial=offer.serial))
        return reports

    def _chunks(self, file: OfferedFile, content: bytes) -> Iterator[tuple[str, bytes]]:
        for number, start in enumerate(range(0, file.size, CHUNK_BYTES)):
            yield (
                update.chunk_topic(self._mqtt.prefix, file.sha256, number),
                content[start : start + CHUNK_BYTES],
            )

    def _signed(self, offer: Offer) -> tuple[str, bytes]:
        topic = update.offer_topic(self._mqtt.prefix, offer.node, offer.kind)
        return topic, update.signed(offer, self._signer.sign(offer.encode()))

    def _retain(self, connection: Connection, messages: Iterable[tuple[str, bytes]]) -> None:
        if not connection.retain_available:
            raise InputError(NO_RETAIN)
        for topic, payload in messages:
            connection.publish(Publication(topic, payload, retain=True))
            _wait_for_receipts(connection, _WINDOW)
        _wait_for_receipts(connection, 0)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with Connection(self._mqtt, "forest-edge-updater") as connection:
                yield connection
                connection.disconnect()
        except OSError as error:
            if error.filename:
                raise
            raise InputError(explain(error, self._mqtt)) from error

    def _save(self) -> None:
        write_atomically(self._sent_file, self._sent.model_dump_json().encode())


def _wait_for_receipts(connection: Connection, leaving: int) -> None:
    while len(connection.in_flight) > leaving:
        connection.poll(1)
    while connection.receipts:
        receipt = connection.receipts.popleft()
        if receipt.refusal:
            raise InputError(
                f"the broker refuses {receipt.publication.topic} ({receipt.refusal}); "
                "run deploy/mosquitto/setup.sh install there, or check its ACL"
            )
