"""EarthRanger: an event for each notice, with its text as a note. A shot's position moves its event."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx

from edge.config.station import EarthRangerSettings
from edge.station.forwarding.notices import Notice
from edge.station.forwarding.sending import DeliveryError, http_client, request, require_taken
from edge.system.errors import InputError
from edge.system.settings import read_secret

_RED, _AMBER, _GREEN = 300, 200, 100
_KEY = "station.forward.earthranger"

# A site can edit an event type, so its fields are known by the words in their keys and titles.
_FIELD_WORDS = {
    "confidence": {"confidence", "probability", "score", "certainty"},
    "url": {"url", "link"},
    "nodes": {"sensor", "device", "node", "nodes", "recorder", "detector"},
    "text": {"details", "description", "comment", "comments"},
    "time": {"time"},
    "label": {"sound", "kind", "type", "class", "classification", "label", "species"},
}


class EarthRanger:
    def __init__(self, settings: EarthRangerSettings) -> None:
        self._settings = settings
        self._client = http_client()
        self._token: str | None = None
        self._fields: dict[str, Any] | None = None
        self._secret()

    def send(self, notice: Notice, receipts: dict[str, str]) -> None:
        event = receipts.get(notice.follows or "")
        if event and notice.source_latitude is not None:
            moved = self._call("PATCH", f"event/{event}", {"location": _location(notice)})
            if moved.status_code == httpx.codes.NOT_FOUND:
                event = None
            else:
                require_taken(moved)
        event = event or receipts.get(notice.id) or self._create(notice)
        # After a lost answer the event's id is unknown. Its message has the text too.
        if event:
            receipts[notice.id] = event
            note = self._call("POST", f"event/{event}/notes", {"text": _text(notice)})
            # A user may be allowed to create events and no more, and an event may have been deleted.
            if note.status_code not in (httpx.codes.FORBIDDEN, httpx.codes.NOT_FOUND):
                require_taken(note)

    def _create(self, notice: Notice) -> str | None:
        event = {
            "event_type": self._settings.event_type,
            "eventsource": str(self._settings.event_source),
            "external_event_id": notice.id,
            "title": notice.title,
            "message": _text(notice),
            "time": notice.model_dump(mode="json")["time"],
            "priority": {"threat": _RED, "located": _RED, "silent": _AMBER}.get(notice.type, _GREEN),
            "event_details": self._details(notice),
        }
        if location := _location(notice):
            event["location"] = location
        response = self._call("POST", "events", event)
        if response.status_code == httpx.codes.FORBIDDEN:
            raise DeliveryError("its user may not create events of this type (403)")
        if response.status_code == httpx.codes.BAD_REQUEST:
            self._fields = None
            raise DeliveryError(
                "it refused the event (400); check its event_source, and that the site has the event type"
                f' "{self._settings.event_type}"'
            )
        require_taken(response)
        created = _data(response).get("id") if response.is_success else None
        return quote(str(created), safe="") if created else None

    def _details(self, notice: Notice) -> dict[str, Any]:
        """The event type's own fields. If it shows none, the notice's are kept under their own names."""
        if self._fields is None:
            response = self._call(
                "GET", f"events/schema/eventtype/{quote(self._settings.event_type, safe='')}"
            )
            if response.is_success:
                self._fields = _data(response).get("schema", {}).get("properties", {})
        facts = notice.model_dump(mode="json", exclude_none=True)
        facts = facts | {"nodes": ", ".join(notice.nodes) or None}
        if not self._fields:
            return {key: facts[key] for key in ("kind", "nodes", "confidence", "url") if facts.get(key)}
        values = {key: _value(key, field, facts) for key, field in self._fields.items()}
        return {key: value for key, value in values.items() if value is not None}

    def _call(self, method: str, path: str, body: dict[str, Any] | None = None) -> httpx.Response:
        """A token that has expired is replaced once."""
        url = f"{self._settings.url}/api/v1.0/activity/{path}"
        for _ in range(2):
            self._token = self._token or self._sign_in()
            headers = {"Authorization": f"Bearer {self._token}", "Accept": "application/json"}
            response = request(self._client, method, url, json=body, headers=headers)
            if response.status_code != httpx.codes.UNAUTHORIZED:
                return response
            self._token = None
        advice = "" if self._settings.username else "; tokens expire, so give a username and password instead"
        raise DeliveryError(f"it refused the token (401){advice}")

    def _sign_in(self) -> str:
        """The secret's file is read each time, so a new one needs no restart."""
        settings = self._settings
        try:
            secret = self._secret()
        except InputError as error:
            raise DeliveryError(str(error)) from None
        if not settings.username:
            return secret.strip()
        form = {"grant_type": "password", "client_id": settings.client_id, "username": settings.username}
        response = request(
            self._client, "POST", f"{settings.url}/oauth2/token", data=form | {"password": secret}
        )
        if response.status_code in (httpx.codes.BAD_REQUEST, httpx.codes.UNAUTHORIZED):
            raise DeliveryError("it refused the login; check its username, password and client_id")
        require_taken(response)
        return str(response.json()["access_token"])

    def _secret(self) -> str:
        settings = self._settings
        if settings.username:
            return read_secret(f"{_KEY}.password_file", settings.password, settings.password_file) or ""
        return read_secret(f"{_KEY}.token_file", settings.token, settings.token_file) or ""


def _data(response: httpx.Response) -> dict[str, Any]:
    """The server wraps every answer."""
    with suppress(ValueError, AttributeError):
        answer = response.json()
        return dict(answer.get("data", answer))
    return {}


def _text(notice: Notice) -> str:
    return f"{notice.text} {notice.url or ''}".strip()


def _location(notice: Notice) -> dict[str, float | None] | None:
    if notice.source_latitude is not None:
        return {"latitude": notice.source_latitude, "longitude": notice.source_longitude}
    return None if notice.latitude is None else {"latitude": notice.latitude, "longitude": notice.longitude}


def _value(key: str, field: dict[str, Any], facts: dict[str, Any]) -> Any:
    """What a field should hold, if anything is known that its type and choices allow."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{key} {field.get('title', '')}")
    words = set(re.findall(r"[a-z]+", spaced.lower()))
    fact = next((fact for fact, known in _FIELD_WORDS.items() if words & known), "")
    value = facts.get(fact)
    if value is None:
        return None
    if "enum" in field:
        return next((each for each in field["enum"] if str(each).casefold() == str(value).casefold()), None)
    if field.get("type") in ("number", "integer"):
        if fact != "confidence":
            return None
        percent = field.get("type") == "integer" or field.get("maximum") == 100 or "%" in spaced
        return round(100 * value) if percent else value
    return str(value) if field.get("type") == "string" else None
