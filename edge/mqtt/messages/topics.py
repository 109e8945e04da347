"""Topics, and reading whatever arrives on them."""

from dataclasses import dataclass

from edge.mqtt.messages import compact, digest
from edge.mqtt.messages.alert import Alert
from edge.mqtt.messages.fields import MAX_CLIP_BYTES, MAX_MESSAGE_BYTES
from edge.mqtt.messages.requests import Reply
from edge.mqtt.messages.status import Status


@dataclass(frozen=True)
class Topics:
    """One node's topics. With `+` for the node, every node's filters."""

    prefix: str
    node: str

    def alert(self, kind: str) -> str:
        return self._under(f"alert/{kind}")

    def possible(self, kind: str) -> str:
        return self._under(f"possible/{kind}")

    def of(self, alert: Alert) -> str:
        return self.possible(alert.kind) if alert.possible else self.alert(alert.kind)

    def clip(self, alert_id: str) -> str:
        return self._under(f"clip/{alert_id}")

    @property
    def digest(self) -> str:
        return self._under("digest")

    @property
    def status(self) -> str:
        return self._under("status")

    @property
    def request(self) -> str:
        return self._under("request")

    @property
    def reply(self) -> str:
        return self._under("reply")

    def _under(self, leaf: str) -> str:
        return f"{self.prefix}/{self.node}/{leaf}"


@dataclass(frozen=True)
class ClipAudio:
    alert: str
    opus: bytes


Content = list[Alert] | Status | Reply | ClipAudio


class OversizedError(ValueError):
    pass


class WrongNodeError(ValueError):
    """A message speaks for another node than its topic's."""


def decode(prefix: str, topic: str, payload: bytes) -> tuple[str, Content]:
    """The sending node and what it said. Raises ValueError for anything else."""
    node, *leaf = topic.removeprefix(f"{prefix}/").split("/")
    if len(payload) > (MAX_CLIP_BYTES if leaf[:1] == ["clip"] else MAX_MESSAGE_BYTES):
        raise OversizedError(f"{len(payload)} bytes")
    content: list[Alert] | Status
    match leaf:
        case ["alert", _]:
            content = [_alert(payload, node).model_copy(update={"possible": None})]
        case ["possible", _]:
            content = [_alert(payload, node).model_copy(update={"possible": True})]
        case ["digest"]:
            content = digest.unpack(payload)
        case ["status"]:
            content = Status.model_validate_json(payload)
        case ["reply"]:
            return node, Reply.model_validate_json(payload)
        case ["clip", alert]:
            return node, ClipAudio(alert, payload)
        case _:
            raise ValueError("not a node's topic")
    if ({alert.node for alert in content} if isinstance(content, list) else {content.node}) - {node}:
        raise WrongNodeError(node)
    return node, content


def _alert(payload: bytes, node: str) -> Alert:
    return (
        compact.unpack(payload, node) if compact.is_compact(payload) else Alert.model_validate_json(payload)
    )
