"""Answering a station."""

import logging

from edge.mqtt.link import Link
from edge.mqtt.messages.requests import AnyRequest, ClipRequest, Reply, Request, ResendRequest
from edge.node.node import Node
from edge.system.errors import InputError

log = logging.getLogger(__name__)


def answer_next(node: Node, link: Link) -> None:
    payload = link.requests.popleft()
    try:
        request = AnyRequest.model_validate_json(payload).root
    except ValueError:
        log.warning("ignored a request that is not in the documented form")
        return
    if isinstance(request, ClipRequest) and node.reporter.is_recording(request.alert):
        link.requests.append(payload)
        return
    try:
        reply = Reply(request=request.id, ok=True, resent=_carry_out(node, link, request))
    except InputError as error:
        reply = Reply(request=request.id, ok=False, error=str(error)[:1000])
    link.send(link.topics.reply, reply.encode())


def _carry_out(node: Node, link: Link, request: Request) -> int | None:
    if isinstance(request, ResendRequest):
        return node.outbox.requeue(request.stream, request.ranges)
    if isinstance(request, ClipRequest):
        link.send(link.topics.clip(request.alert), _clip(node, request))
    else:
        node.adopt(node.setup.with_request(request))
        link.announce()
    return None


def _clip(node: Node, request: ClipRequest) -> bytes:
    if not node.setup.config.allow.clips:
        raise InputError("this node's YAML does not let audio leave it (allow.clips)")
    opus = node.clips.as_opus(request.alert)
    if opus is None:
        raise InputError("the node no longer holds this clip")
    if not node.budget.allows(len(opus)):
        raise InputError("the node's byte budget for today is spent; ask again tomorrow")
    return opus
