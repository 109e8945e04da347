"""Who may use the page: no other web site, and no other computer without the password."""

import base64
import hashlib
import hmac
import ipaddress
import re
import socket
import time
from collections import Counter
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge.config.station import StationSettings, host_and_port, is_loopback
from edge.system.errors import InputError
from edge.system.settings import read_secret

SHORTEST_PASSWORD = 8
GUESSES_A_MINUTE = 10

_SESSION_S = 90 * 86_400
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " media-src blob:; connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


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


class Door:
    """Checks the password, and remembers a browser by a signed cookie. A new password ends every session."""

    def __init__(self, password: str, station_id: str, secret: str) -> None:
        self._secret = secret.encode()
        self._key = self._digest(password)
        # Cookies ignore the port, and a computer may run two stations.
        self._cookie = f"station_{station_id}"
        self._minute = 0
        self._guesses: Counter[str] = Counter()

    def check_password(self, request: Request, password: str) -> None:
        minute, address = int(time.monotonic() // 60), request.client.host if request.client else ""
        if minute != self._minute:
            self._minute, self._guesses = minute, Counter()
        if self._guesses[address] >= GUESSES_A_MINUTE:
            raise HTTPException(429, "Too many wrong passwords. Wait a minute.")
        if not hmac.compare_digest(self._digest(password), self._key):
            self._guesses[address] += 1
            raise HTTPException(401, "That is not the password.")

    def remember(self, response: Response, secure: bool) -> None:
        until = str(int(time.time()) + _SESSION_S)
        response.set_cookie(
            self._cookie, self._signed(until), _SESSION_S, secure=secure, httponly=True, samesite="strict"
        )

    def forget(self, response: Response) -> None:
        response.delete_cookie(self._cookie)

    def admit(self, request: Request) -> None:
        """A browser shows its cookie; a program gives the password by HTTP Basic, with any user name."""
        cookie = request.cookies.get(self._cookie, "")
        until = cookie.partition(".")[0]
        if hmac.compare_digest(cookie.encode(), self._signed(until).encode()) and int(until) > time.time():
            return
        basic = re.fullmatch(r"(?i:basic) ((?:[A-Za-z\d+/]{4})*[A-Za-z\d+/]{2}[A-Za-z\d+/=]{2})",
                             request.headers.get("authorization", ""))  # fmt: skip
        if basic:
            login = base64.b64decode(basic[1] + "==").decode(errors="replace")
            return self.check_password(request, login.partition(":")[2])
        # The page has its own form, which the browser's dialogue would cover.
        challenge = (
            {} if "x-station-page" in request.headers else {"WWW-Authenticate": 'Basic realm="station"'}
        )
        raise HTTPException(401, "This station needs its password.", challenge)

    def _digest(self, password: str) -> bytes:
        return hmac.digest(self._secret, password.encode(), hashlib.sha256)

    def _signed(self, until: str) -> str:
        return f"{until}.{hmac.digest(self._key, until.encode(), hashlib.sha256).hex()}"


class Guard:
    """Middleware in front of everything. The page's own files hold no data; all of that is under /api."""

    def __init__(self, app: ASGIApp, settings: StationSettings, door: Door | None) -> None:
        self._app, self._door = app, door
        site, own = urlsplit(settings.url or ""), socket.gethostname().lower()
        self._site = site.netloc.lower()
        self._names = {site.hostname, host_and_port(settings.listen)[0].lower(), own, f"{own}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        is_api = not re.fullmatch(r"/(static/[\w.-]+)?", scope["path"])

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({**_HEADERS, "Cache-Control": "no-store" if is_api else "no-cache"})
            await send(message)

        try:
            self._check_host(request)
            if is_api:
                self._check_origin(request)
                if self._door and scope["path"] != "/api/login":
                    self._door.admit(request)
        except HTTPException as error:
            await refusal(request, error)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """A site that points its own name at this address (DNS rebinding) still sends that name."""
        host = re.sub(r":\d+$", "", request.headers.get("host", "")).strip("[]").lower()
        if self._door is None:
            if not is_loopback(host) or {"forwarded", "x-forwarded-for"} & set(request.headers):
                raise HTTPException(403, "Without station.password, only this computer may open the page.")
        elif not (is_loopback(host) or _is_address(host) or host in self._names):
            raise HTTPException(403, "The station does not know this name; set station.url to its address.")

    def _check_origin(self, request: Request) -> None:
        headers, origin = request.headers, request.headers.get("origin")
        ours = {headers["host"].lower(), self._site} - {""}
        if headers.get("sec-fetch-site", "none") not in ("same-origin", "none") or (
            origin is not None and origin.partition("://")[2].lower() not in ours
        ):
            raise HTTPException(403, "Other web sites may not use this station.")
        # No form can send this type, and no other site's script may without asking first.
        if request.method == "POST" and headers.get("content-type", "").split(";")[0] != "application/json":
            raise HTTPException(415, "Send JSON, as application/json.")


def refusal(_request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
