"""Where the broker is, and a client that can reach it."""

import ssl
from typing import Annotated, Self

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from pydantic import AfterValidator, Field, SecretStr, model_validator

from edge.system.errors import InputError
from edge.system.settings import Section, SitePath, matching, read_secret

_X509_NOT_YET_VALID, _X509_EXPIRED = 9, 10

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


def new_client(settings: MqttSettings, client_id: str, manual_ack: bool = False) -> Client:
    """An unconnected MQTT 5 client. It does not reconnect by itself: paho's back-off has no jitter."""
    client = Client(
        CallbackAPIVersion.VERSION2,
        client_id,
        protocol=MQTTProtocolVersion.MQTTv5,
        reconnect_on_failure=False,
        manual_ack=manual_ack,
    )
    client.connect_timeout = settings.timeout_s
    if settings.username:
        password = read_secret("mqtt.password_file", settings.password, settings.password_file)
        client.username_pw_set(settings.username, password)
    if settings.tls:
        client.tls_set_context(_tls_context(settings))
    return client


def explain(error: OSError, settings: MqttSettings) -> str:
    """Why a connection failed, in words that say what to check."""
    cause = error.strerror or str(error) or type(error).__name__
    if isinstance(error, ssl.SSLCertVerificationError):
        dated = error.verify_code in (_X509_NOT_YET_VALID, _X509_EXPIRED)
        advice = "check this device's clock" if dated else "check mqtt.ca_file and mqtt.host"
        cause = f"TLS: {error.verify_message}; {advice}"
    elif settings.tls and isinstance(error, ssl.SSLError | ConnectionResetError):
        cause = f"TLS failed ({cause}); if this port has no TLS, set mqtt.tls: false"
    return "broker {}:{}: {}".format(*settings.address, cause)


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    key, path = "ca_file", settings.ca_file
    try:
        context = ssl.create_default_context(cafile=path)
        if settings.cert_file:
            key, path = "cert_file (with key_file)", settings.cert_file
            context.load_cert_chain(path, settings.key_file, password="")
    except OSError as error:
        raise InputError(f"mqtt.{key} {path}: {error.strerror}") from error
    return context
