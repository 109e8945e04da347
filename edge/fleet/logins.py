"""Logins at the broker.

deploy/mosquitto/setup.sh runs this module with the system's Python, so it needs only the standard library.
"""

import base64
import hashlib
import json
import re
import secrets
import shutil
import sys
from pathlib import Path

from edge.system.errors import InputError
from edge.system.storage import write_atomically

STATION, UPDATER = "station", "updater"
VIEWERS = ("viewer", "viewer2", "viewer3")
PASSWORD_FILE = "password.txt"

# The ACL says why the station's user name is the topics' prefix.
_STATION_USER = "forest"
RESERVED = (STATION, _STATION_USER, UPDATER, *VIEWERS)

# Mosquitto's own default. The passwords are random, so a slower hash would add nothing.
_ITERATIONS = 101


def user_of(login: str) -> str:
    return _STATION_USER if login == STATION else login


def new_password() -> str:
    return secrets.token_hex(16)


def settings_for(login: str, host: str) -> dict[str, dict[str, str]]:
    """The YAML sections that reach the broker from a folder with the login's password and ca.crt."""
    mqtt = {"host": host, "ca_file": "ca.crt", "username": user_of(login), "password_file": PASSWORD_FILE}
    return {"mqtt": mqtt} if login in RESERVED else {"node": {"id": login}, "mqtt": mqtt}


def hashed(password: str, earlier: str | None = None) -> str:
    """As `mosquitto_passwd` would. With the `earlier` hash's salt, an unchanged password keeps its hash."""
    salt = earlier.split("$")[-2] if earlier else base64.b64encode(secrets.token_bytes(12)).decode()
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), base64.b64decode(salt), _ITERATIONS)
    return f"$7${_ITERATIONS}${salt}${base64.b64encode(digest).decode()}"


def read_hashes(path: Path) -> dict[str, str]:
    """Mosquitto's password file, by user."""
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return dict(line.split(":", 1) for line in lines if ":" in line)


def password_file(hashes: dict[str, str]) -> bytes:
    return "".join(f"{user}:{digest}\n" for user, digest in hashes.items()).encode()


class BrokerLogins:
    """The logins of an installed broker, whose files are in `home`."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._hashes = read_hashes(home / "passwords")

    def add(self, *logins: str) -> None:
        for login in logins:
            if not re.fullmatch(r"\w[\w.-]{0,63}", login):
                raise InputError(
                    f'"{login}" is no id; use up to 64 letters, digits, dots and dashes, such as ridge-07'
                )
            if login == _STATION_USER:
                raise InputError(f'"{login}" is the station\'s user name; give the node another id')
        for login in logins:
            if user_of(login) in self._hashes:
                print(f"{login} already has a login. For a new password, remove it first.")
            else:
                print(f"{login}: its login is in {self._write_folder(login)}")
        self._save()

    def remove(self, *logins: str) -> None:
        for login in logins:
            if user_of(login) not in self._hashes:
                raise InputError(f"{login} has no login; they are listed in {self._home / 'passwords'}")
        withdrawn = read_hashes(self._home / "withdrawn")
        for login in dict.fromkeys(logins):
            withdrawn[user_of(login)] = self._hashes.pop(user_of(login))
            shutil.rmtree(self._home / "logins" / login, ignore_errors=True)
            print(f"{login} can no longer log in.")
        write_atomically(self._home / "withdrawn", password_file(withdrawn))
        self._save()

    def merge(self, provisioned: str) -> None:
        """Take the logins that `provision` made, but never bring back a password that was removed."""
        withdrawn = read_hashes(self._home / "withdrawn")
        for user, digest in read_hashes(Path(provisioned)).items():
            if withdrawn.get(user) == digest:
                print(f"{user} stays removed. For a new password, delete its folder and provision again.")
                continue
            if self._hashes.get(user, digest) != digest:
                print(f"{user} has a new password; its old one no longer works.")
            self._hashes[user] = digest
        self._save()

    def _write_folder(self, login: str) -> Path:
        folder, password = self._home / "logins" / login, new_password()
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self._home / "ca.crt", folder / "ca.crt")
        (folder / PASSWORD_FILE).write_text(f"{password}\n")
        if login not in VIEWERS:
            host = (self._home / "hosts").read_text().split()[0]
            # Quoted, since other readers of YAML would take an id such as 007 for a number.
            text = "\n".join(
                f"{name}:\n" + "".join(f"  {key}: {json.dumps(value)}\n" for key, value in section.items())
                for name, section in settings_for(login, host).items()
            )
            (folder / f"{login if login in RESERVED else 'node'}.yaml").write_text(text)
        self._hashes[user_of(login)] = hashed(password)
        return folder

    def _save(self) -> None:
        write_atomically(self._home / "passwords", password_file(self._hashes))


if __name__ == "__main__":
    try:
        getattr(BrokerLogins(Path(sys.argv[1])), sys.argv[2])(*sys.argv[3:])
    except InputError as error:
        print(f"setup.sh: {error}", file=sys.stderr)
        sys.exit(2)
