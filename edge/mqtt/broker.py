"""Where the broker is. Every command that reads settings loads this, so it imports no client."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from edge.system.settings import Section, SitePath, matching

_Host = matching(
    r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*",
    "give a bare name or address, such as broker.example.org; the port has its own key",
)
_Prefix = matching(r"[\w.-]+(/[\w.-]+)*", "use letters, digits, dots and dashes, with / between levels")


class MqttSettings(Section):
    host: Annotated[str, _Host]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    tls: bool = True
    ca_file: SitePath | None = None
    cert_file: SitePath | None = None
    key_file: SitePath | None = None
    username: str | None = None
    password: SecretStr | None = None
    password_file: SitePath | None = None
    prefix: Annotated[str, Field(max_length=100), AfterValidator(lambda text: text.strip("/")), _Prefix] = (
        "forest"
    )
    keepalive_s: Annotated[int, Field(ge=5, le=65535)] = 120
    timeout_s: Annotated[float, Field(ge=1, le=600)] = 30
    """For connecting, and for each acknowledgement."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("certificates need tls: true")
        return self

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)
