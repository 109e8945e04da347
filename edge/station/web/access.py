"""The station's password, and the browsers that have signed in with it."""

import base64
import hashlib
import hmac
import secrets
import sqlite3
import time
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from edge.config.station import StationSettings, host_and_port, is_loopback
from edge.station.clock import DAY_MS, now_ms
from edge.station.database import Database
from edge.system.errors import InputError
from edge.system.settings import read_secret

SHORTEST_PASSWORD = 8
GUESSES_A_MINUTE = 10
SESSION_MS = 90 * DAY_MS


def page_password(settings: StationSettings) -> str | None:
    """Refuses settings that would open the page to a network without a password."""
    password = read_secret("station.password_file", settings.password, settings.password_file)
    if password is not None and len(password) < SHORTEST_PASSWORD:
        raise InputError(f"the station's password needs at least {SHORTEST_PASSWORD} characters")
    for address, host in [
        (settings.listen, host_and_port(settings.listen)[0]),
        (settings.url, urlsplit(settings.url or "//localhost").hostname or ""),
    ]:
        if password is None and not is_loopback(host):
            raise InputError(
                f"{address} is open to other computers, so the page needs a password;"
                " set station.password or station.password_file, or listen on 127.0.0.1"
            )
    return password


class Access:
    """A cookie holds a random token, which counts only while the station lists it.

    The list holds each token's HMAC under the password, so a new password ends every session.
    """

    def __init__(self, database: Database, password: str | None) -> None:
        self._database = database
        self._key = None if password is None else self._digest(password)
        # Cookies ignore the port, and a computer may run two stations.
        self.cookie = f"station_{database.id}"
        # The page sets this one to sign out while offline, since no script can delete the other.
        self.signed_out_cookie = f"{self.cookie}_out"
        self._minute = 0
        self._guesses: Counter[str] = Counter()
        with database.reading() as db:
            self._expiry_ms: dict[str, int] = dict(
                db.execute("SELECT id, expires_ms FROM sessions").fetchall()
            )

    @property
    def locked(self) -> bool:
        return self._key is not None

    def sign_in(self, request: Request, password: str) -> None:
        self._check_password(request, password)
        self.sign_out(request)
        request.session["token"] = secrets.token_urlsafe()
        session, expiry_ms = self._session(request), now_ms() + SESSION_MS
        self._expiry_ms[session] = expiry_ms
        # On a full disk a ranger must still get in, if only until the next restart.
        with suppress(sqlite3.DatabaseError), self._database.writing() as db:
            db.execute("DELETE FROM sessions WHERE expires_ms < ?", (now_ms(),))
            db.execute("INSERT INTO sessions VALUES (?, ?)", (session, expiry_ms))

    def sign_out(self, request: Request) -> None:
        session = self._session(request)
        request.session.clear()
        if self._expiry_ms.pop(session, None):
            with suppress(sqlite3.DatabaseError), self._database.writing() as db:
                db.execute("DELETE FROM sessions WHERE id = ?", (session,))

    def admit(self, request: Request) -> None:
        """A browser shows its cookie; a program gives the password by HTTP Basic, with any user name."""
        if self.signed_out_cookie in request.cookies:
            self.sign_out(request)
        if self._expiry_ms.get(self._session(request), 0) > now_ms():
            return
        scheme, _, login = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                return self._check_password(request, base64.b64decode(login).decode().partition(":")[2])
        # The page has its own form, which the browser's dialogue would cover.
        challenge = (
            {} if "x-station-page" in request.headers else {"WWW-Authenticate": 'Basic realm="station"'}
        )
        raise HTTPException(401, "This station needs its password.", challenge)

    def _check_password(self, request: Request, password: str) -> None:
        minute, address = int(time.monotonic() // 60), request.client.host if request.client else ""
        if minute != self._minute:
            self._minute, self._guesses = minute, Counter()
        if self._guesses[address] >= GUESSES_A_MINUTE:
            raise HTTPException(429, "Too many wrong passwords. Wait a minute.")
        if not hmac.compare_digest(self._digest(password), self._key or b""):
            self._guesses[address] += 1
            raise HTTPException(401, "That is not the password.")

    def _digest(self, password: str) -> bytes:
        return hmac.digest(self._database.secret.encode(), password.encode(), hashlib.sha256)

    def _session(self, request: Request) -> str:
        return hmac.digest(self._key or b"", request.session.get("token", "").encode(), hashlib.sha256).hex()
