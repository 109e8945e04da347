"""What a station may ask of a node, and the node's replies."""

from typing import Annotated, Any, Literal

from pydantic import Field, RootModel

from edge.mqtt.messages.fields import Count, Message, Name, Text
from edge.system.settings import matching

Ranges = Annotated[tuple[tuple[Count, Count], ...], Field(max_length=200)]
"""Runs of sequence numbers, first and last included."""


class _Request(Message):
    v: Literal[1] = 1
    id: Name


class ClipRequest(_Request):
    """Answered with Ogg Opus on the topic `clip/<alert>`, and a reply."""

    type: Literal["clip"] = "clip"
    alert: Annotated[str, matching(r"[\w-]{1,64}", "an id is up to 64 letters, digits and dashes")]


class ResendRequest(_Request):
    type: Literal["resend"] = "resend"
    stream: Name
    ranges: Ranges


class SettingsRequest(_Request):
    type: Literal["settings"] = "settings"
    detect: dict[Name, dict[Name, Any] | None]
    """Shaped like the YAML's `detect`. Null for a label takes it back to the node's YAML."""


Request = ClipRequest | ResendRequest | SettingsRequest


class AnyRequest(RootModel[Annotated[Request, Field(discriminator="type")]]):
    model_config = {"defer_build": True}


class Reply(Message):
    """To a resend: every alert of those ranges that the node still holds is queued again."""

    v: Literal[1] = 1
    request: Name
    ok: bool
    error: Text | None = None
    resent: Count | None = None
