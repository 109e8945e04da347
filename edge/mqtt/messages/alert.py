"""The alert, as JSON."""

import secrets
from typing import Annotated, Literal

from pydantic import Field

from edge.detectors.kinds import Kind, Phase
from edge.mqtt.messages.fields import Confidence, Count, Message, Name, Time

ID_BYTES = 8
MAX_ONSETS = 32
LONGEST_OFFSET_MS = 86_400_000

_Offset = Annotated[float, Field(ge=-LONGEST_OFFSET_MS, le=LONGEST_OFFSET_MS)]


def new_id() -> str:
    """Random, not counted: a cloned or restored card must not reuse an id."""
    return secrets.token_hex(ID_BYTES)


class Alert(Message):
    v: Literal[1] = 1
    id: Name
    node: Name
    kind: Kind
    label: Name
    incident: Name
    phase: Phase
    time: Time
    """When the sound was heard; for an end, when it was last heard."""
    clock: Name
    """`synced`, or `unsynced` if `time` may be wrong."""
    confidence: Confidence

    stream: Name | None = None
    seq: Count | None = None
    """Alerts of one `stream` (one outbox file) are numbered 1, 2, 3, so that a receiver sees gaps."""
    count: Count | None = None
    duration_s: float | None = None
    common_name: Name | None = None
    hmm_score: float | None = None
    clip: bool | None = None
    """The node kept audio under this alert's id, and will send it on request."""
    test: bool | None = None
    possible: bool | None = None
    """The threat has passed only the lower threshold so far."""
    resumed: bool | None = None
    """This update is of a saw that started again after a pause."""
    peak: Confidence | None = None
    """The incident's best confidence so far."""
    rounds: Count | None = None
    """The rounds that were timed in the incident so far."""
    onsets_ms: Annotated[tuple[_Offset, ...], Field(max_length=MAX_ONSETS)] | None = None
    """When each round that no earlier alert gave arrived, as an offset from `time`."""
    clock_error_ms: Annotated[float, Field(ge=0, le=LONGEST_OFFSET_MS)] | None = None
    """One standard deviation of the onsets' common error. Absent, it is unknown."""
