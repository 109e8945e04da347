"""What all targets share."""

from typing import Any, Protocol

import httpx

from edge import __version__
from edge.station.forwarding.notices import Notice

_TIMEOUT_S = 30


class DeliveryError(Exception):
    """Its text is safe to log and to show."""


class Target(Protocol):
    def send(self, notice: Notice, receipts: dict[str, str]) -> None:
        """Raises DeliveryError unless the notice was taken.

        `receipts` is what the target calls this notice and the one that it follows, by their ids. Whatever is
        added to it is kept, even after an error.
        """


def http_client() -> httpx.Client:
    """It follows no redirect, so a notice goes only where the YAML says."""
    return httpx.Client(headers={"User-Agent": f"forest-edge/{__version__}"}, timeout=_TIMEOUT_S)


def request(client: httpx.Client, method: str, url: str, read: bool = True, **options: Any) -> httpx.Response:
    try:
        with client.stream(method, url, **options) as response:
            if read:
                response.read()
            return response
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise DeliveryError(f"no answer ({type(error).__name__})") from None


def require_taken(response: httpx.Response) -> None:
    """A conflict says that an earlier try did arrive."""
    if not response.is_success and response.status_code != httpx.codes.CONFLICT:
        status = response.status_code
        raise DeliveryError(f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip())
