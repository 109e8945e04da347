"""Who may use the page: no other web site, and no other computer without the password."""

import ipaddress
import re
import socket
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge.config.station import StationSettings, host_and_port, is_loopback
from edge.station.web.access import SESSION_MS, Access

_HEADERS = {
    # Leaflet cancels a tile by giving it an empty data: image.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self' blob: data:; media-src blob:; connect-src 'self'; form-action 'none'; base-uri 'none';"
    " frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_ONLY_HERE = "Without station.password, only this computer may open the page."
_UNKNOWN_NAME = "The station does not know this name; set station.url to its address."


class Guard:
    """Middleware in front of everything: the host's name, then the session, then the origin and password."""

    def __init__(self, app: ASGIApp, settings: StationSettings, access: Access, secret: str) -> None:
        self._app, self._access = app, access
        site, own = urlsplit(settings.url or ""), socket.gethostname()
        self._site = site.netloc.lower()
        self._names = [site.hostname or own, host_and_port(settings.listen)[0], own, f"{own}.local"]
        # One station may be reached both through an HTTPS proxy and directly.
        self._sessions = {
            scheme: SessionMiddleware(
                self._admit, secret, access.cookie, SESSION_MS // 1000, "/", "strict", scheme == "https"
            )
            for scheme in ("http", "https")
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store" if _holds_data(scope) else "no-cache")
            await send(message)

        async def trusted(scope: Scope, receive: Receive, _send: Send) -> None:
            await self._sessions[scope["scheme"]](scope, receive, send_with_headers)

        async def untrusted(message: Message) -> None:
            """Starlette's own refusal does not name the way out."""
            if message["type"] == "http.response.start":
                error = HTTPException(403, _UNKNOWN_NAME if self._access.locked else _ONLY_HERE)
                await refusal(Request(scope), error)(scope, receive, send_with_headers)

        hosts = self._trusted_hosts(Request(scope))
        await TrustedHostMiddleware(trusted, hosts, www_redirect=False)(scope, receive, untrusted)

    def _trusted_hosts(self, request: Request) -> list[str]:
        """A site that points its own name at this address (DNS rebinding) still sends that name."""
        host = request.url.hostname or ""
        asked = [f"[{host}]" if ":" in host else host]
        if self._access.locked:
            return asked if is_loopback(host) or _is_address(host) else self._names
        proxied = {"forwarded", "x-forwarded-for"} & set(request.headers)
        return asked if is_loopback(host) and not proxied else []

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, respond = Request(scope), self._app
        try:
            if _holds_data(scope):
                self._check_origin(request)
                if self._access.locked and scope["path"] != "/api/login":
                    await run_in_threadpool(self._access.admit, request)
        except HTTPException as error:
            respond = refusal(request, error)
        await respond(scope, receive, send)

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


def _holds_data(scope: Scope) -> bool:
    """The page's own files hold none."""
    return not re.fullmatch(r"/(static/(vendor/)?[\w.-]+)?", scope["path"])


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
