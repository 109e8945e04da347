"""A copy of the last settings that a service started with, for when the real ones are damaged."""

import contextlib
import hashlib
import logging
import zlib
from pathlib import Path

from edge.config.file import Config, parse_config
from edge.config.node import default_state_dir
from edge.mqtt.broker import MqttSettings
from edge.mqtt.client import new_client
from edge.system.errors import InputError
from edge.system.storage import write_atomically

log = logging.getLogger(__name__)

_FORMAT = b"forest-edge copy 1\n"
_YAML = "settings"
_LOGIN_FILES = ("password_file", "ca_file", "cert_file", "key_file")


class LastGood:
    """It lives in the default state folder, since `node.state_dir` is one of the settings at stake."""

    def __init__(self, yaml_path: Path) -> None:
        self._yaml_path = yaml_path
        mark = hashlib.sha256(bytes(yaml_path.absolute())).hexdigest()[:8]
        self._folder = default_state_dir() / f"last-good-{mark}"

    @property
    def exists(self) -> bool:
        return self._folder.is_dir()

    def save(self, config: Config) -> None:
        """The login's files are kept only if they all work."""
        copies = {_YAML: _with_checksum(config.origin.text)}
        try:
            if config.mqtt and login_fault(config.mqtt) is None:
                copies |= {key: file.read_bytes() for key, file in _login_files(config.mqtt).items()}
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            for name, content in copies.items():
                copy = self._folder / name
                if not (copy.exists() and copy.read_bytes() == content):
                    write_atomically(copy, content)
        except OSError as error:
            log.warning("no copy of these settings could be kept in %s: %s", self._folder, error.strerror)

    def settings(self) -> Config:
        try:
            stored = (self._folder / _YAML).read_bytes()
        except OSError as error:
            raise InputError(f"the copy of the last good settings: {error.strerror}") from error
        text = stored[len(_with_checksum(b"")) :]
        if stored != _with_checksum(text):
            raise InputError("the copy of the last good settings is damaged")
        return parse_config(text, self._yaml_path)

    def is_cut_short(self, config: Config) -> bool:
        """Whether the file is the last good one, ending in the middle of a line. It may still be valid."""
        text = config.origin.text
        with contextlib.suppress(InputError):
            whole = self.settings().origin.text
            return (
                whole.startswith(text) and not text.endswith(b"\n") and whole[len(text) :][:1] not in b"\r\n"
            )
        return False

    def login(self, mqtt: MqttSettings) -> MqttSettings | None:
        """The same settings with the copies of their files, if those work."""
        kept = mqtt.model_copy(update={key: self._folder / key for key in _login_files(mqtt)})
        return None if login_fault(kept) else kept


def login_fault(mqtt: MqttSettings) -> InputError | None:
    """What is wrong with the password file or the certificates."""
    try:
        new_client(mqtt, "")
    except InputError as error:
        return error
    return None


def _login_files(mqtt: MqttSettings) -> dict[str, Path]:
    return {key: file for key in _LOGIN_FILES if (file := getattr(mqtt, key))}


def _with_checksum(text: bytes) -> bytes:
    return b"%s%08x\n%s" % (_FORMAT, zlib.crc32(text), text)
