"""The `station` section."""

import difflib
import ipaddress
import re
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self
from urllib.parse import urlsplit
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from edge.detectors.kinds import THREATS
from edge.system.settings import OneOrMany, Section, SitePath, matching

FAULTS = "faults"
"""In a target's `kinds`: the notices of silent nodes, and of the station itself."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_and_port(listen: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([\da-fA-F:.]+)\]:|([\w-]{1,63}(?:\.[\w-]{1,63})*):)?(\d{1,5})", listen)
    if not found or int(found[3]) > 65535:
        raise ValueError("give an address and a port, such as 127.0.0.1:8080")
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def _a_listen_address(text: str) -> str:
    host_and_port(text)
    return text


def _a_web_address(text: str) -> str:
    if not re.fullmatch(r"https?://([^/\s]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?([/?]\S*)?", text):
        raise ValueError("give a whole address that starts with https:// or http://")
    return text


def _a_secret_address(secret: SecretStr) -> SecretStr:
    _a_web_address(secret.get_secret_value())
    return secret


_Site = Annotated[str, AfterValidator(lambda text: _a_web_address(text).rstrip("/"))]


def _no_misspelt_kind(text: str) -> str:
    """Any class or species may be named, so only a near miss can be caught."""
    kinds = (*THREATS, "species", "sound", FAULTS)
    if text.casefold() not in kinds and (near := difflib.get_close_matches(text.casefold(), kinds, 1, 0.8)):
        raise ValueError(f'unknown kind "{text}"; did you mean "{near[0]}"?')
    return text.casefold()


class Routing(Section):
    """Which notices a target gets."""

    nodes: Annotated[tuple[str, ...], OneOrMany, Field(min_length=1)] = ("*",)
    kinds: Annotated[tuple[Annotated[str, AfterValidator(_no_misspelt_kind)], ...], OneOrMany] = ()
    """Kinds, sound classes, species and `faults`. By default threats, faults, and what the page adds."""

    def takes_node(self, node: str) -> bool:
        return any(fnmatchcase(node, pattern) for pattern in self.nodes)


class AppriseSettings(Routing):
    url: SecretStr


class WebhookSettings(Routing):
    url: Annotated[SecretStr, AfterValidator(_a_secret_address)]


def _as_addresses(value: Any) -> Any:
    """An address that takes everything may be written alone."""
    entries = value if isinstance(value, list | tuple) else [value]
    return [{"url": entry} if isinstance(entry, str) else entry for entry in entries]


class EarthRangerSettings(Routing):
    url: _Site
    username: str | None = None
    password: SecretStr | None = None
    password_file: SitePath | None = None
    client_id: str = "das_web_client"
    token: SecretStr | None = None
    token_file: SitePath | None = None
    event_source: UUID
    """EarthRanger recognises a repeat only within an event source."""
    event_type: str = "acoustic_detection"

    @model_validator(mode="after")
    def _login_is_safe(self) -> Self:
        secrets = self.password, self.password_file, self.token, self.token_file
        has_password = (self.password or self.password_file) is not None
        if sum(each is not None for each in secrets) != 1 or has_password != bool(self.username):
            raise ValueError("give a username with password or password_file, or else token or token_file")
        if self.url.startswith("http:") and not is_loopback(urlsplit(self.url).hostname or ""):
            raise ValueError("use https://, or the login would cross the network unencrypted")
        return self


class ForwardSettings(Section):
    webhook: Annotated[tuple[WebhookSettings, ...], BeforeValidator(_as_addresses), Field(max_length=20)] = ()
    earthranger: EarthRangerSettings | None = None
    apprise: Annotated[
        tuple[AppriseSettings, ...], BeforeValidator(_as_addresses), Field(max_length=100)
    ] = ()
    silent_nodes: bool = True

    def targets(self) -> dict[str, WebhookSettings | EarthRangerSettings | AppriseSettings]:
        """Addresses hold secrets, so a target is only ever called by these names."""
        return {
            **{f"webhook {number}": each for number, each in enumerate(self.webhook, 1)},
            **({"EarthRanger": self.earthranger} if self.earthranger else {}),
            **{f"Apprise {number}": each for number, each in enumerate(self.apprise, 1)},
        }


class StationSettings(Section):
    state_dir: SitePath | None = None
    listen: Annotated[str, AfterValidator(_a_listen_address)] = "127.0.0.1:8080"
    password: SecretStr | None = None
    password_file: SitePath | None = None
    cert_file: SitePath | None = None
    key_file: SitePath | None = None
    url: _Site | None = None
    """Where rangers open the page. Notices link to it, and the station answers to its name."""
    timezone: ZoneInfo | None = None
    """Of the times in notices. The page uses the browser's."""
    map_file: SitePath | None = None
    """PMTiles or MBTiles."""
    boundary_file: SitePath | None = None
    """GeoJSON."""
    nodes_file: SitePath | None = None
    """The table of planned nodes, as `provision` reads it."""
    neighbours_km: Annotated[float, Field(ge=0, le=20)] = 3
    forward: ForwardSettings = Field(default_factory=ForwardSettings)
    home_assistant: bool = False
    share_group: Annotated[str, matching(r"[\w-]{1,64}", "use letters, digits and dashes")] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self
