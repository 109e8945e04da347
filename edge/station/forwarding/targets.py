"""The places that notices go."""

import logging

from edge.config.station import EarthRangerSettings, ForwardSettings, WebhookSettings
from edge.station.forwarding.earthranger import EarthRanger
from edge.station.forwarding.notices import Notice
from edge.station.forwarding.sending import DeliveryError, Target, http_client, request, require_taken
from edge.system.errors import InputError


def targets_of(settings: ForwardSettings) -> dict[str, Target]:
    # These libraries log the addresses that they call.
    for library in ("apprise", "httpx", "httpcore", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    targets: dict[str, Target] = {}
    for name, target in settings.targets().items():
        if isinstance(target, EarthRangerSettings):
            targets[name] = EarthRanger(target)
        elif isinstance(target, WebhookSettings):
            targets[name] = Webhook(target.url.get_secret_value())
        else:
            targets[name] = Phone(target.url.get_secret_value(), name)
    return targets


class Webhook:
    def __init__(self, url: str) -> None:
        self._url = url
        self._client = http_client()

    def send(self, notice: Notice, receipts: dict[str, str]) -> None:
        body = notice.model_dump(mode="json", exclude_none=True)
        require_taken(
            request(
                self._client, "POST", self._url, read=False, json=body, headers={"Idempotency-Key": notice.id}
            )
        )


class Phone:
    """One Apprise address. Each is a target of its own, so that a retry does not ring the others again."""

    def __init__(self, url: str, name: str) -> None:
        import apprise  # slow to load, and many stations do without

        self._apprise = apprise.Apprise()
        if not self._apprise.add(url) or len(self._apprise) != 1:
            raise InputError(
                f"station.forward.apprise: entry {name.split()[-1]} is not one address that Apprise knows,"
                " such as tgram://BOT_TOKEN/CHAT_ID; give each address a line of its own"
            )

    def send(self, notice: Notice, receipts: dict[str, str]) -> None:
        taken = self._apprise.notify(
            f"{notice.text} {notice.url or ''}".strip(),
            notice.title,
            {"threat": "failure", "silent": "warning", "recovered": "success"}.get(notice.type, "info"),
            body_format="text",
        )
        if not taken:
            raise DeliveryError("the service could not be reached, or refused; check its address")
