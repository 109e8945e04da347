"""The parts of a station that its threads share."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal

from edge.config.station import ForwardSettings, StationSettings
from edge.station import fallback
from edge.station.clock import DAY_MS, now_ms
from edge.station.database import Database
from edge.station.events import Event
from edge.station.forwarding.announcer import Announcer
from edge.station.forwarding.notifier import Notifier
from edge.station.forwarding.targets import targets_of
from edge.station.intake import Incoming, Intake

log = logging.getLogger(__name__)

_REPAIR_SHOWN_MS = 7 * DAY_MS


class Station:
    def __init__(
        self, database: Database, settings: StationSettings, prefix: str, simulated: bool = False
    ) -> None:
        if simulated:
            settings = settings.model_copy(update={"forward": ForwardSettings()})
        self.database, self.settings, self.prefix, self.simulated = database, settings, prefix, simulated
        self.targets = targets_of(settings.forward)
        self.announcer = Announcer(settings)
        self.intake = Intake(database, settings, prefix, self.announcer)
        self.current = self.intake
        """The intake that messages go to now: one in memory, while the disk cannot be written."""
        self.problem: str | None = None
        """Why nothing is being received."""
        self.warnings: dict[str, str] = {}
        """What else is wrong, by subject."""
        self.new_events: deque[Event] = deque(maxlen=1000)
        """For Home Assistant."""
        self.listened_s = 0.0
        """The time that this process has spent connected, with no backlog."""
        self._switching = threading.Lock()

    @property
    def is_storing(self) -> bool:
        return self.current is self.intake

    def notifiers(self) -> list[Notifier]:
        return [Notifier(lambda: self.current.database, *named) for named in self.targets.items()]

    def faults(self) -> list[str]:
        with self.database.reading() as db:
            query = "SELECT text FROM repairs WHERE abs(time_ms - ?) < ? ORDER BY time_ms DESC LIMIT 1"
            repairs = [text for (text,) in db.execute(query, (now_ms(), _REPAIR_SHOWN_MS))]
            nodes = [node for (node,) in db.execute("SELECT id FROM nodes")]
        unmatched = [
            f'{name} is for the node "{pattern}", which the fleet does not have. Check its spelling.'
            for name, target in self.settings.forward.targets().items()
            for pattern in target.nodes
            if nodes and not any(fnmatchcase(node, pattern) for node in nodes)
        ]
        return [*filter(None, [self.problem]), *self.warnings.copy().values(), *repairs, *unmatched]

    def warn(self, subject: str, text: str | None) -> None:
        """None takes the warning back."""
        if text is None:
            self.warnings.pop(subject, None)
        elif self.warnings.get(subject) != text:
            self.warnings[subject] = text
            log.warning("%s", text)

    def take(self, intake: Intake, messages: Iterable[Incoming], queued: bool = False) -> None:
        self.new_events.extend(intake.take(messages, now_ms(), queued))

    def tell(self, subject: str, type_: Literal["silent", "recovered"], title: str, text: str) -> None:
        """A notice about the station itself."""
        with self.current.database.writing() as db:
            self.announcer.station(db, subject, type_, title, text, now_ms())

    def storage_failed(self, error: sqlite3.OperationalError) -> None:
        """Unless it was a passing fault, go on in memory."""
        with self._switching:
            if self.is_storing and not fallback.has_room(self.database):
                memory = fallback.working_copy(self.database)
                self.current = Intake(memory, self.settings, self.prefix, self.announcer)
                text = (
                    f"The station cannot write {self.database.path} ({error}). Threats are still forwarded."
                    " Alerts wait at the broker, and are not on the page until there is room."
                )
                self.warn("disk", text)
                self.tell("disk", "silent", "The station's disk is full or failing", text)

    def try_storage(self) -> None:
        with self._switching:
            if not self.is_storing and fallback.has_room(self.database):
                self.current = self.intake
                self.warn("disk", None)
                self.tell(
                    "disk",
                    "recovered",
                    "The station's disk works again",
                    "Waiting alerts will now be stored.",
                )
