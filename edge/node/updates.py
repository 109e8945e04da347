"""Updates over the link: downloading, trying, probation, and then active or failed."""

import contextlib
import logging
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from edge.config.file import Config
from edge.models.bundle import load_bundle
from edge.mqtt.budget import Budget
from edge.mqtt.link import Link
from edge.mqtt.messages.status import Status
from edge.mqtt.messages.update import (
    CHUNK_BYTES,
    SETTINGS_FILE,
    UPDATE_KINDS,
    Offer,
    UpdateKind,
    UpdateReport,
    is_signed_copy,
    offer_topic,
    verified,
)
from edge.node.setup import Setup
from edge.node.update_download import Download
from edge.node.update_store import UpdateSlot, UpdateStore
from edge.node.update_trial import try_bundle, with_settings
from edge.system import memory
from edge.system.errors import InputError, cause_of

if TYPE_CHECKING:
    from edge.node.node import Node

log = logging.getLogger(__name__)

PROBATION_S = 600
BROKER_WITHIN_S = 3600
_MOST_ATTEMPTS = 3
_MOST_AUDIO_LOST = 0.1
_BUDGET_SHARE = 0.9
_DAY_S = 86_400


class Updater:
    """Runs in the node's main loop, a short step at a time. Only `tend` writes to the card."""

    def __init__(self, config: Config) -> None:
        self.reports: tuple[UpdateReport, ...] = ()
        self._store = UpdateStore(config.node.state_dir)
        self._own = config
        self._applied: list[Offer] = []
        self._now = 0.0
        self._downloads: dict[UpdateKind, Download] = {}
        self._refusals: dict[UpdateKind, str] = {}
        self._unusable: dict[UpdateKind, str] = {}
        self._switching: tuple[UpdateKind, Iterator[None]] | None = None

    def over(self, config: Config) -> Config:
        """The YAML file's settings under the updates in force. One that has been damaged is left out."""
        self._own, self._unusable = config, {}
        self._applied = self._in_force()
        for offer in self._applied:
            try:
                config = self._laid_over(config, offer)
            except (InputError, OSError) as error:
                self._unusable[offer.kind] = f"{offer.name} is not in use: {_cause(error)}"
        self._report()
        return config

    def set_aside(self, error: InputError) -> Config:
        """The node cannot start with its updates, as after an upgrade. Returns the file's own settings."""
        slots = self._store.slots
        for offer in self._applied:
            failed = (
                {"state": "failed", "error": _cause(error)} if slots[offer.kind].state == "active" else {}
            )
            slots[offer.kind] = slots[offer.kind].model_copy(update={"good": None} | failed)
        return self.over(self._own)

    def tend(self, node: "Node", now: float, status: Callable[[], Status]) -> None:
        self._now, config, link = now, node.setup.config, node.link
        if not config.allow.updates:
            if link:
                link.retained.wanted = frozenset()
            return
        if link and config.mqtt:
            self._fetch(node, link, config.mqtt.prefix)
        slots = self._store.slots
        if not self._switching and (ready := [kind for kind in slots if slots[kind].state == "trying"]):
            self._switching = ready[0], self._switch(node, ready[0], status)
        if self._switching:
            kind, steps = self._switching
            with self._failing_alone(kind):
                if next(steps, "done"):
                    self._switching = None
        if self._in_force() != self._applied:
            # Should even going back fail, the node restarts, and so starts with what is good.
            self._adopt(node)
        self._report()

    def _fetch(self, node: "Node", link: Link, prefix: str) -> None:
        offers = {offer_topic(prefix, node.identity.node, kind): kind for kind in UPDATE_KINDS}
        messages = link.retained.messages
        # An empty message says only that the sender has removed one.
        arrived = {topic: body for topic, body in (messages.popleft() for _ in range(len(messages))) if body}
        wanted = set(offers)
        for topic, kind in offers.items():
            with self._failing_alone(kind):
                if topic in arrived:
                    self._consider(node, kind, arrived[topic])
                if chunk_topic := self._download(node, kind, prefix, arrived):
                    wanted.add(chunk_topic)
        again = (wanted - offers.keys()) & arrived.keys()
        if again or wanted != link.retained.wanted:
            link.retained.again.extend(again)
            link.retained.wanted = frozenset(wanted)
            link.wake()

    def _consider(self, node: "Node", kind: UpdateKind, payload: bytes) -> None:
        slot = self._store.slots.get(kind)
        self._refusals.pop(kind, None)
        if slot and is_signed_copy(payload, slot.offer):
            return  # The broker gives it again at every connection.
        try:
            offer = verified(payload, self._own.allow.update_key or "")
            if (offer.node, offer.kind) != (node.identity.node, kind):
                raise ValueError(f"it was signed for {offer.node}, as {offer.kind}")
            if slot and offer.serial <= slot.offer.serial:
                raise ValueError(f"{offer.name} is older than {slot.offer.name}, which this node has seen")
        except (ValueError, OSError, subprocess.TimeoutExpired) as error:
            log.warning("refused an update: %s", error)
            self._refusals[kind] = str(error)[:800]
            return
        self._stop(kind)
        self._store.put(UpdateSlot(offer=offer, good=slot.good if slot else None))

    def _download(self, node: "Node", kind: UpdateKind, prefix: str, arrived: dict[str, bytes]) -> str | None:
        """Take what has arrived. Returns the topic of the next chunk, if it may be fetched now."""
        slot, store = self._store.slots.get(kind), self._store
        if not slot or slot.state != "downloading":
            return None
        if kind not in self._downloads:
            models = node.setup.plan.models
            running = [bundle.path for bundle in (models.sounds_bundle, models.species_bundle) if bundle]
            self._downloads[kind] = Download(slot.offer, store.parts, [*running, *store.folders(kind)])
            store.prune()
        download = self._downloads[kind]
        if not download.finished and (chunk := arrived.get(download.next_topic(prefix))):
            download.take(chunk)
        if download.finished:
            self._downloads.pop(kind).assemble(store.folder(slot.offer))
            self._change(kind, state="trying")
            store.prune()
            return None
        # Settings fit in one chunk, and may be what mends a budget that is too small.
        allowed = kind == "settings" or (node.power.tier == "normal" and _has_spare_bytes(node.budget))
        return download.next_topic(prefix) if allowed else None

    def _switch(self, node: "Node", kind: UpdateKind, status: Callable[[], Status]) -> Iterator[None]:
        slot = self._store.slots[kind]
        if slot.attempts >= _MOST_ATTEMPTS:
            raise InputError(f"the node restarted {slot.attempts} times while it tried this")
        self._change(kind, attempts=slot.attempts + 1)
        self._laid_over(self._own, slot.offer)
        if kind != "settings" and slot.offer.files:
            yield from try_bundle(load_bundle(self._store.folder(slot.offer), kind))
        before = status()
        self._change(kind, state="probation")
        self._adopt(node)
        yield from self._probation(node, before, status)
        self._change(kind, state="active", good=slot.offer)
        self._store.prune()
        log.info("the update %s is active", slot.offer.name)

    def _probation(self, node: "Node", before: Status, status: Callable[[], Status]) -> Iterator[None]:
        began = self._now
        while self._now < began + PROBATION_S:
            yield
        after = status()
        if after.state == "deaf" and before.state != "deaf":
            raise InputError("the node went deaf")
        if (after.lost_s or 0) - (before.lost_s or 0) > _MOST_AUDIO_LOST * PROBATION_S:
            raise InputError("the node could not keep up with the audio")
        link, acknowledged = node.link, node.link.acknowledged if node.link else 0
        if link:
            link.announce()
        while not node.link or node.link.acknowledged <= (acknowledged if node.link is link else 0):
            if self._now > began + BROKER_WITHIN_S:
                raise InputError("the node lost the broker")
            yield

    @contextlib.contextmanager
    def _failing_alone(self, kind: UpdateKind) -> Iterator[None]:
        """Any failure: a bundle with good checksums can still be one that LiteRT rejects."""
        try:
            yield
        except Exception as error:
            log.warning("an update of %s failed: %s", kind, _cause(error))
            self._stop(kind)
            with contextlib.suppress(OSError, KeyError):
                self._change(kind, state="failed", error=_cause(error))

    def _stop(self, kind: UpdateKind) -> None:
        self._downloads.pop(kind, None)
        if self._switching and self._switching[0] == kind:
            self._switching = None

    def _change(self, kind: UpdateKind, **changes: object) -> None:
        self._store.put(self._store.slots[kind].model_copy(update=changes))

    def _in_force(self) -> list[Offer]:
        slots = self._store.slots.values() if self._own.allow.updates else ()
        return [slot.in_force for slot in slots if slot.in_force]

    def _adopt(self, node: "Node") -> None:
        node.adopt(Setup.prepare(self.over(self._own), node.setup))
        memory.give_back_memory()

    def _laid_over(self, config: Config, offer: Offer) -> Config:
        folder = self._store.folder(offer)
        if not offer.files:
            return config
        if offer.kind == "settings":
            return with_settings(config, (folder / SETTINGS_FILE).read_bytes(), offer.name)
        section = getattr(config, offer.kind).model_copy(
            update={"bundle": load_bundle(folder, offer.kind).check().path}
        )
        return config.model_copy(update={offer.kind: section})

    def _report(self) -> None:
        reports = [
            UpdateReport(kind=kind, state="refused", error=why) for kind, why in self._refusals.items()
        ]
        for kind, slot in self._store.slots.items():
            error = slot.error or self._unusable.get(kind)
            state = "failed" if error and slot.state == "active" else slot.state
            percent = self._downloads[kind].percent if kind in self._downloads else None
            name, serial = slot.offer.name, slot.offer.serial
            reports.append(
                UpdateReport(kind=kind, state=state, name=name, serial=serial, percent=percent, error=error)
            )
        self.reports = tuple(reports) if self._own.allow.updates else ()


def _has_spare_bytes(budget: Budget) -> bool:
    """An update takes only what the day so far has left over, so it never uses the bytes of later alerts."""
    if budget.daily_kb is None:
        return True
    share = _BUDGET_SHARE * (time.time() % _DAY_S) / _DAY_S
    return budget.spent + CHUNK_BYTES <= share * budget.daily_kb * 1000


def _cause(error: Exception) -> str:
    return cause_of(error)[:800]
