"""The `station` section."""

import ipaddress
import re
from typing import Annotated, Self
from urllib.parse import urlsplit
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, SecretStr, model_validator

from edge.system.settings import OneOrMany, Section, SitePath, matching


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


class EarthRangerSettings(Section):
    url: _Site
    token: SecretStr | None = None
    token_file: SitePath | None = None
    event_source: UUID
    """EarthRanger recognises a repeat only within an event source."""
    event_type: str = "acoustic_detection"

    @model_validator(mode="after")
    def _token_is_safe(self) -> Self:
        if (self.token is None) == (self.token_file is None):
            raise ValueError("give either token or token_file")
        if self.url.startswith("http:") and not is_loopback(urlsplit(self.url).hostname or ""):
            raise ValueError("use https://, or the token would cross the network unencrypted")
        return self


class ForwardSettings(Section):
    webhook: Annotated[
        tuple[Annotated[SecretStr, AfterValidator(_a_secret_address)], ...], OneOrMany, Field(max_length=20)
    ] = ()
    earthranger: EarthRangerSettings | None = None
    apprise: Annotated[tuple[SecretStr, ...], OneOrMany, Field(max_length=100)] = ()
    silent_nodes: bool = True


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
