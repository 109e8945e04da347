"""The routes."""

import json
import mimetypes
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from edge.mqtt.messages.fields import MAX_MESSAGE_BYTES
from edge.station.context import Desk
from edge.station.web import forms
from edge.station.web.api import Api, Json
from edge.station.web.guard import Door, Guard, refusal

_STATIC = Path(__file__).with_name("static")

Form = TypeVar("Form", bound=BaseModel)


def make_app(desk: Desk, password: str | None) -> Starlette:
    # A browser refuses modules of another type, and Windows' registry often names another.
    mimetypes.add_type("text/javascript", ".js")
    api = Api(desk, locked=password is not None)
    door = None if password is None else Door(password, desk.database.id, desk.database.secret)
    routes = [
        Route("/", lambda _request: FileResponse(_STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        _route("GET", "alerts", forms.Alerts, api.alerts),
        _route("GET", "overview", forms.Shelves, api.overview),
        _route("GET", "records", forms.Nothing, api.records),
        _route("GET", "event", forms.OfIncident, api.event),
        _route("GET", "clip.wav", forms.OfIncident, api.sound),
        _route("GET", "clip.png", forms.OfIncident, api.spectrogram),
        _route("GET", "node", forms.OfNode, api.node),
        _route("GET", "species", forms.Activity, api.species),
        _route("GET", "sightings", forms.OfLabel, api.sightings),
        _route("GET", "incidents.csv", forms.Spreadsheet, api.spreadsheet),
        _route("GET", "verdicts.zip", forms.Nothing, api.verdicts),
        _route("POST", "verdict", forms.Judgement, api.judge),
        _route("POST", "clip", forms.OfIncident, api.fetch_clip),
        _route("POST", "settings", forms.NewSettings, api.send_settings),
        _route("POST", "ask-again", forms.OfNode, api.ask_again),
        _route("POST", "retire", forms.OfNode, api.retire),
        *(_session_routes(door) if door else []),
    ]
    middleware = [Middleware(Guard, desk.settings, door), Middleware(GZipMiddleware, compresslevel=1)]
    return Starlette(routes=routes, middleware=middleware, exception_handlers={HTTPException: refusal})


def _route(method: str, name: str, model: type[Form], handler: Callable[[Form], Json | Response]) -> Route:
    def respond(form: Form) -> Response:
        try:
            answer = handler(form)
        except sqlite3.OperationalError as error:
            raise HTTPException(503, f"The station's database failed: {error}.") from error
        if isinstance(answer, Response):
            return answer
        return Response(
            json.dumps(answer, default=vars, separators=(",", ":")), media_type="application/json"
        )

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(respond, await _form(request, model))

    return Route(f"/api/{name}", endpoint, methods=[method])


def _session_routes(door: Door) -> list[Route]:
    async def login(request: Request) -> Response:
        door.check_password(request, (await _form(request, forms.Login)).password)
        response = JSONResponse({})
        door.remember(response, secure=request.url.scheme == "https")
        return response

    async def logout(_request: Request) -> Response:
        response = JSONResponse({})
        door.forget(response)
        return response

    return [Route("/api/login", login, methods=["POST"]), Route("/api/logout", logout, methods=["POST"])]


async def _form(request: Request, model: type[Form]) -> Form:
    try:
        if request.method != "POST":
            return model.model_validate(dict(request.query_params))
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES // 2:
                raise HTTPException(413, f"A request may have {MAX_MESSAGE_BYTES // 2048} kB at most.")
        return model.model_validate_json(body)
    except ValidationError as error:
        finding = error.errors()[0]
        place = ".".join(map(str, finding["loc"])) or "request"
        raise HTTPException(400, f"{place}: {finding['msg'].removeprefix('Value error, ')}") from None
