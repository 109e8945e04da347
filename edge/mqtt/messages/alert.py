"""The alert, as JSON."""

import secrets
from typing import Literal

from edge.detectors.kinds import Kind, Phase
from edge.mqtt.messages.fields import Confidence, Count, Message, Name, Time

ID_BYTES = 8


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
