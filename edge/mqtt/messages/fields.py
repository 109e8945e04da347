"""Field types and limits that all messages share."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, PlainSerializer

MAX_MESSAGE_BYTES = 64 * 1024
MAX_CLIP_BYTES = 512 * 1024


class Message(BaseModel):
    """Unknown fields are ignored, so that a newer node can talk to an older station."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()


def iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _in_utc(moment: datetime) -> datetime:
    if not 0 <= moment.timestamp() < 2**32:
        raise ValueError("the time is outside 1970 to 2106")
    return moment.astimezone(UTC).replace(microsecond=moment.microsecond // 1000 * 1000)


Time = Annotated[AwareDatetime, AfterValidator(_in_utc), PlainSerializer(iso, when_used="json")]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Text = Annotated[str, Field(max_length=1000)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Confidence = Annotated[float, Field(ge=0, le=1)]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
