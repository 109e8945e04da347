"""The places that notices go. Their addresses hold secrets, so a target is only ever called by its name."""

import logging
from http import HTTPStatus
from typing import Any, Protocol

import httpx

from edge import __version__
from edge.config.station import EarthRangerSettings, ForwardSettings
from edge.station.forwarding.notices import Notice
from edge.system.errors import InputError
from edge.system.settings import read_secret

_TIMEOUT_S = 30
_RED, _AMBER, _GREEN = 300, 200, 100


class DeliveryError(Exception):
    """Its text is safe to log and to show."""


class Target(Protocol):
    def send(self, notice: Notice) -> None:
        """Raises DeliveryError unless the notice was taken."""


def targets_of(settings: ForwardSettings) -> dict[str, Target]:
    # These libraries log the addresses that they call.
    for library in ("apprise", "httpx", "httpcore", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    targets: dict[str, Target] = {}
    for number, url in enumerate(settings.webhook, 1):
        targets[f"webhook {number}"] = Webhook(url.get_secret_value())
    if settings.earthranger:
        targets["EarthRanger"] = EarthRanger(settings.earthranger)
    for number, url in enumerate(settings.apprise, 1):
        targets[f"Apprise {number}"] = Phone(url.get_secret_value(), number)
    return targets


class Webhook:
    def __init__(self, url: str) -> None:
        self._url = url
        self._client = _client()

    def send(self, notice: Notice) -> None:
        body = notice.model_dump(mode="json", exclude_none=True)
        _post(self._client, self._url, body, {"Idempotency-Key": notice.id})


class EarthRanger:
    def __init__(self, settings: EarthRangerSettings) -> None:
        self._settings = settings
        self._client = _client()
        token = read_secret("station.forward.earthranger.token_file", settings.token, settings.token_file)
        self._headers = {"Authorization": f"Bearer {(token or '').strip()}", "Accept": "application/json"}

    def send(self, notice: Notice) -> None:
        body = notice.model_dump(mode="json", exclude_none=True)
        event = {
            "event_type": self._settings.event_type,
            "eventsource": str(self._settings.event_source),
            "external_event_id": notice.id,
            "title": notice.title,
            "time": body["time"],
            "priority": {"threat": _RED, "silent": _AMBER}.get(notice.type, _GREEN),
            "event_details": {
                key: body[key] for key in ("kind", "nodes", "confidence", "url") if key in body
            },
            # Details outside the event type's schema are kept but not shown; a note is always shown.
            "notes": [{"text": f"{notice.text} {notice.url or ''}".strip()}],
        }
        if notice.latitude is not None:
            event["location"] = {"latitude": notice.latitude, "longitude": notice.longitude}
        _post(self._client, f"{self._settings.url}/api/v1.0/activity/events", event, self._headers)


class Phone:
    """One Apprise address. Each is a target of its own, so that a retry does not ring the others again."""

    def __init__(self, url: str, number: int) -> None:
        import apprise  # slow to load, and many stations do without

        self._apprise = apprise.Apprise()
        if not self._apprise.add(url) or len(self._apprise) != 1:
            raise InputError(
                f"station.forward.apprise: entry {number} is not one address that Apprise knows,"
                " such as tgram://BOT_TOKEN/CHAT_ID; give each address a line of its own"
            )

    def send(self, notice: Notice) -> None:
        taken = self._apprise.notify(
            f"{notice.text} {notice.url or ''}".strip(),
            notice.title,
            {"threat": "failure", "silent": "warning", "recovered": "success"}.get(notice.type, "info"),
            body_format="text",
        )
        if not taken:
            raise DeliveryError("the service could not be reached, or refused; check its address")


def _client() -> httpx.Client:
    """It follows no redirect, so a notice goes only where the YAML says."""
    return httpx.Client(headers={"User-Agent": f"forest-edge/{__version__}"}, timeout=_TIMEOUT_S)


def _post(client: httpx.Client, url: str, body: dict[str, Any], headers: dict[str, str]) -> None:
    try:
        with client.stream("POST", url, json=body, headers=headers) as response:
            status = response.status_code
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise DeliveryError(f"no answer ({type(error).__name__})") from None
    # A conflict says that an earlier try did arrive.
    if status // 100 != 2 and status != HTTPStatus.CONFLICT:
        raise DeliveryError(f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip())
