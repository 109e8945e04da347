"""A client that can reach the broker, and why it could not."""

import ssl

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from edge.mqtt.broker import MqttSettings
from edge.system.errors import InputError
from edge.system.settings import read_secret

_X509_NOT_YET_VALID, _X509_EXPIRED = 9, 10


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
