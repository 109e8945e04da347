"""The parts of a station that its threads share."""

from dataclasses import dataclass, field
from typing import Self

from edge.config.station import StationSettings
from edge.station.database import Database
from edge.station.forwarding.notices import Announcer
from edge.station.forwarding.targets import Target, targets_of
from edge.station.intake import Intake


@dataclass
class Station:
    settings: StationSettings
    database: Database
    prefix: str
    targets: dict[str, Target]
    announcer: Announcer
    intake: Intake
    simulated: bool
    problem: str | None = field(default=None, init=False)
    """Why nothing is being received."""

    @classmethod
    def of(cls, database: Database, settings: StationSettings, prefix: str, simulated: bool = False) -> Self:
        targets = {} if simulated else targets_of(settings.forward)
        announcer = Announcer(settings, tuple(targets), database.created_ms)
        intake = Intake(database, settings, prefix, announcer)
        return cls(settings, database, prefix, targets, announcer, intake, simulated)

    def faults(self) -> list[str]:
        return [self.problem] if self.problem else []


Desk = Station
