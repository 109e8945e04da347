"""What the API accepts, from a query string or a JSON body."""

from datetime import UTC, date, timedelta, tzinfo
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from edge.config.detect import Detect
from edge.detectors.kinds import Kind
from edge.mqtt.messages.fields import Confidence, Name
from edge.station.actions import Outcome
from edge.station.event_search import ListName, Search
from edge.station.events import Verdict
from edge.station.local_days import midnight_ms
from edge.station.species import MAX_DAYS
from edge.station.verdicts import Seen

MAX_ALERTS = 10_000
MAX_EVENTS = 500

_Id = Annotated[int, Field(ge=0, lt=2**63)]
_Events = Annotated[int, Field(ge=0, le=MAX_EVENTS)]
_Day = Annotated[date, Field(le=date(9998, 12, 31))]
_Ranger = Annotated[str, StringConstraints(strip_whitespace=True, max_length=40)]


class Nothing(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class _Local(Nothing):
    tz: ZoneInfo | None = None

    @property
    def zone(self) -> tzinfo:
        return self.tz or UTC


class Alerts(Nothing):
    limit: Annotated[int, Field(ge=0), AfterValidator(lambda limit: min(limit, MAX_ALERTS))] = 100


class Overview(Nothing):
    unchecked: _Events = 20
    possible: _Events = 3
    checked: _Events = 5
    other: _Events = 10
    after: _Id | None = None
    """The last arrival that this browser knows of."""


class EventFilter(_Local):
    list: ListName = "unchecked"
    node: Name | None = None
    kind: Kind | None = None
    first_day: _Day | None = Field(None, alias="from")
    last_day: _Day | None = Field(None, alias="to")
    before: Annotated[str, Field(pattern=r"^-?[0-9]{1,18}_[0-9]{1,18}$")] | None = None
    through: _Id | None = None
    limit: Annotated[int, Field(ge=1, le=MAX_EVENTS)] = 50

    @property
    def search(self) -> Search:
        last_ms, _, event = (self.before or "").partition("_")
        return Search(
            self.list,
            node=self.node,
            kind=self.kind,
            since_ms=midnight_ms(self.first_day, self.zone) if self.first_day else None,
            until_ms=midnight_ms(self.last_day + timedelta(1), self.zone) if self.last_day else None,
            before=(int(last_ms), int(event)) if self.before else None,
            through=self.through,
        )


class OfIncident(Nothing):
    id: _Id


class EventInList(EventFilter, OfIncident):
    pass


class OfClip(OfIncident):
    alert: Name | None = None
    """By default, the incident's first."""


class Prefetch(Nothing):
    ids: Annotated[tuple[_Id, ...], Field(max_length=10)]


class Judgement(OfIncident):
    verdict: Verdict | None
    ranger: _Ranger = ""


class SeenJudgement(OfIncident):
    verdict: Verdict | None
    seen: _Id
    was: Verdict | None

    @property
    def as_seen(self) -> Seen:
        return Seen(self.seen, self.was)


class Judgements(Nothing):
    verdicts: Annotated[tuple[SeenJudgement, ...], Field(max_length=MAX_EVENTS)]
    ranger: _Ranger = ""


class NewAction(OfIncident):
    type: Literal["on_my_way", "note", "outcome"]
    value: Annotated[str, Field(min_length=1, max_length=1000)] | None
    ranger: Annotated[_Ranger, Field(min_length=1)]

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "outcome" and self.value not in get_args(Outcome):
            raise ValueError(f"an outcome is one of {', '.join(get_args(Outcome))}")
        if self.type == "note" and self.value is None:
            raise ValueError("a note needs its text")
        return self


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


class NoticeRates(Nothing):
    node: Name | None = None
    threshold: Confidence | None = None
    present: Confidence | None = None
    """Both are reported beside the usual steps."""


class NewRule(Nothing):
    type: Literal["trial", "mute", "notify"]
    node: Name | None = None
    label: Name | None = None
    hours: Annotated[float, Field(gt=0, le=1e6)]
    reason: Annotated[str, Field(max_length=200)] = ""
    ranger: _Ranger = ""


class OfRule(Nothing):
    id: _Id


class Activity(_Local):
    days: Annotated[int, Field(ge=1, le=MAX_DAYS)] = 14


class Spreadsheet(_Local):
    days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    threats_only: bool = False


class OfTile(Nothing):
    z: Annotated[int, Field(ge=0, le=30)]
    x: _Id
    y: _Id


class Places(Nothing):
    event: _Id | None = None
    node: Name | None = None


class Login(Nothing):
    password: str
