"""A node's parts, wired together, and what can be asked of them."""

import logging
from collections.abc import Callable
from dataclasses import replace

from edge.audio.microphone import Microphone
from edge.audio.source import Source
from edge.config.file import Config
from edge.detectors.kinds import THREATS
from edge.mqtt.budget import Budget
from edge.mqtt.link import Link
from edge.mqtt.messages.alert import Alert
from edge.mqtt.messages.status import Status
from edge.mqtt.outbox import Outbox
from edge.mqtt.store import Delivery
from edge.node.battery import PowerState
from edge.node.clips import Clips
from edge.node.identity import identify
from edge.node.last_good import LastGood
from edge.node.live_pipeline import LivePipeline
from edge.node.reporter import Reporter
from edge.node.setup import Setup
from edge.node.updates import Updater
from edge.pipeline.incidents import Detection
from edge.system.clock import Clock, boot_s
from edge.system.errors import cause_of

log = logging.getLogger(__name__)


class Node:
    def __init__(self, setup: Setup, updater: Updater, source: Source, show: Callable[[Alert], None]) -> None:
        config, folder = setup.config, setup.config.node.state_dir
        self.setup, self.updater, self.source = setup, updater, source
        self.started_s = boot_s()
        self.stopping = False
        self.identity = identify(config.node)
        self.clock = Clock(config.node.trust_clock, config.node.clock_error_ms)
        self.power = PowerState(config.battery)
        self.clips = Clips(folder / "clips", config.storage.clips_mb)
        self.outbox = Outbox(folder, config.storage.max_alerts, self.clips.make_room)
        self.budget = Budget(config.link.daily_kb, folder / "bytes-today")
        self.reporter = Reporter(self.identity.node, self.clock, self.outbox, self.clips, show)
        self.pipeline = LivePipeline(setup.plan, self.clock, self._report, source.live)
        self.link: Link | None = None

    def connect(self, status: Callable[[], Status]) -> None:
        config = self.setup.config
        if config.mqtt and not self.link:
            self.link = Link(config.mqtt, config.link, self.identity, self.outbox, self.budget, status)
            self.link.start()

    def disconnect(self) -> None:
        if self.link:
            self.link.stop()
        self.link = None
        self.budget.save()

    def adopt(self, setup: Setup) -> None:
        """Only the parts whose settings changed are disturbed."""
        old, new = self.setup.config, setup.config
        self.setup = setup
        self.pipeline.follow(setup.plan)
        self.clock.trusted, self.clock.stated_error_ms = new.node.trust_clock, new.node.clock_error_ms
        self.power.settings = new.battery
        self.clips.quota_mb = new.storage.clips_mb
        self.outbox.max_alerts = new.storage.max_alerts
        self.budget.daily_kb = new.link.daily_kb
        if isinstance(self.source, Microphone) and new.audio != old.audio:
            self.source.close()
            self.source.device = new.audio.device
        if (new.mqtt, new.link) != (old.mqtt, old.link):
            self.disconnect()

    def reload(self, read_config: Callable[[], Config], last_good: LastGood | None) -> None:
        try:
            config = read_config()
            setup = Setup.prepare(self.updater.over(config), self.setup)
        except Exception as error:
            # Any failure: a bundle with good checksums can still be one that LiteRT rejects.
            cause = cause_of(error)
            self.setup = replace(self.setup, problem=f"reload failed, so the old settings hold: {cause}")
        else:
            self.adopt(setup)
            if last_good:
                last_good.save(config)
            log.info("settings reloaded")

    def end_incidents(self) -> None:
        self.pipeline.flush()
        self.reporter.keep_clips(self.pipeline, everything=True)

    def close(self) -> None:
        self.stopping = True
        self.source.close()
        self.disconnect()
        self.outbox.close()

    def _report(self, detections: list[Detection]) -> None:
        if detections:
            has_broker = self.setup.config.mqtt or self.setup.awaits_settings
            delivery = Delivery.WAITING if has_broker else Delivery.LOCAL
            alerts = self.reporter.store(detections, self.pipeline, delivery)
            if self.link:
                self.link.wake(threat=any(alert.kind in THREATS and not alert.possible for alert in alerts))
        self.reporter.keep_clips(self.pipeline)
