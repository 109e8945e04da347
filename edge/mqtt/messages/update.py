"""Updates over the link: a signed offer for each node, the chunks of its files, and the node's report.

The broker retains offers and chunks. A node fetches each chunk when it has room for it, so the sender need
not stay connected, and one copy serves the fleet.
"""

import base64
import hashlib
import subprocess
import sys
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from edge.mqtt.messages.fields import Count, Message, Name, Text
from edge.system.settings import FileName

UpdateKind = Literal["sounds", "species", "settings"]
UpdateState = Literal["downloading", "trying", "probation", "active", "failed", "refused"]
UPDATE_KINDS: tuple[UpdateKind, ...] = get_args(UpdateKind)

CHUNK_BYTES = 8192
"""Small, since an alert's acknowledgement may have to wait behind one."""
MAX_UPDATE_BYTES = 50_000_000
SETTINGS_FILE = "settings.yaml"

_SIGNATURE_BYTES = 64
# Run as a child, since a node that had imported cryptography would never get those megabytes back.
_CHECK_SIGNATURE = """
import sys
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
key, signature = map(bytes.fromhex, sys.argv[1:])
Ed25519PublicKey.from_public_bytes(key).verify(signature, sys.stdin.buffer.read())
"""


class OfferedFile(Message):
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    size: Count

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(sha256=hashlib.sha256(content).hexdigest(), size=len(content))


class Offer(Message):
    """Signed whole, so it is worth nothing to another node, or once a higher `serial` has been seen."""

    v: Literal[1] = 1
    node: Name
    kind: UpdateKind
    serial: Count
    name: Name
    files: Annotated[dict[FileName, OfferedFile], Field(max_length=64)]
    """With none, the node goes back to what its own YAML file names."""

    @model_validator(mode="after")
    def _is_not_too_large(self) -> Self:
        if self.size > MAX_UPDATE_BYTES:
            raise ValueError(f"an update may hold at most {MAX_UPDATE_BYTES // 10**6} MB")
        return self

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())


class UpdateReport(Message):
    """What became of the last offer of one kind."""

    kind: Name
    state: Name
    """An `UpdateState`."""
    serial: Count | None = None
    name: Name | None = None
    percent: Count | None = None
    error: Text | None = None


def offer_topic(prefix: str, node: str, kind: str) -> str:
    return f"{prefix}/{node}/update/{kind}"


def chunk_topic(prefix: str, sha256: str, number: int) -> str:
    """Outside the prefix, so that whoever subscribes to all of that gets no megabytes of models."""
    return f"{prefix}-updates/{sha256}/{number}"


def signed(offer: Offer, signature: bytes) -> bytes:
    return signature + offer.encode()


def is_signed_copy(payload: bytes, offer: Offer) -> bool:
    return payload[_SIGNATURE_BYTES:] == offer.encode()


def verified(payload: bytes, public_key: str) -> Offer:
    """The offer in a message. Raises ValueError unless the key's owner signed it."""
    signature, text = payload[:_SIGNATURE_BYTES], payload[_SIGNATURE_BYTES:]
    command = [
        sys.executable,
        "-P",
        "-c",
        _CHECK_SIGNATURE,
        base64.b64decode(public_key).hex(),
        signature.hex(),
    ]
    check = subprocess.run(command, input=text, capture_output=True, timeout=60)
    if b"InvalidSignature" in check.stderr:
        raise ValueError("its signature is not by this node's allow.update_key")
    if check.returncode:
        raise ValueError(
            f"its signature could not be checked: {check.stderr.decode(errors='replace')[-200:]}"
        )
    try:
        return Offer.model_validate_json(text)
    except ValueError:
        raise ValueError("it is in a form that this release does not know") from None
