"""What the API accepts, from a query string or a JSON body."""

from datetime import UTC, tzinfo
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from edge.config.detect import Detect
from edge.mqtt.messages.fields import Name
from edge.station.events import Verdict
from edge.station.species import MAX_DAYS

MAX_ALERTS = 10_000
MAX_EVENTS = 500

_Events = Annotated[int, Field(ge=0, le=MAX_EVENTS)]


class Nothing(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Alerts(Nothing):
    limit: Annotated[int, Field(ge=0), AfterValidator(lambda limit: min(limit, MAX_ALERTS))] = 100


class Shelves(Nothing):
    unchecked: _Events = 20
    checked: _Events = 5
    other: _Events = 10


class OfIncident(Nothing):
    id: Annotated[int, Field(ge=0, lt=2**63)]


class Judgement(OfIncident):
    verdict: Verdict | None


class OfNode(Nothing):
    id: Name


class OfLabel(Nothing):
    label: Name


class NewSettings(Nothing):
    node: Name | None = None
    all_nodes: bool = False
    detect: Annotated[dict[Name, Detect | None], Field(min_length=1, max_length=200)]

    @model_validator(mode="after")
    def _addressed(self) -> Self:
        if self.all_nodes == (self.node is not None):
            raise ValueError("give either node or all_nodes")
        return self


class _Local(Nothing):
    tz: ZoneInfo | None = None

    @property
    def zone(self) -> tzinfo:
        return self.tz or UTC


class Activity(_Local):
    days: Annotated[int, Field(ge=1, le=MAX_DAYS)] = 14


class Spreadsheet(_Local):
    days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    threats_only: bool = False


class Login(Nothing):
    password: str
