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
from edge.station.context import Station
from edge.station.web import forms
from edge.station.web.access import Access
from edge.station.web.guard import Guard, refusal
from edge.station.web.handlers import checking, lists, nodes, records
from edge.station.web.handlers.answers import Json
from edge.station.web.handlers.maps import Basemap

_STATIC = Path(__file__).with_name("static")

Form = TypeVar("Form", bound=BaseModel)


def make_app(station: Station, password: str | None) -> Starlette:
    # A browser refuses modules of another type, and Windows' registry often names another.
    mimetypes.add_type("text/javascript", ".js")
    access, basemap = Access(station.database, password), Basemap(station.settings)
    routes = [
        Route("/", lambda _request: FileResponse(_STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        _route("GET", "overview", forms.Overview, lists.overview),
        _route("GET", "events", forms.EventFilter, lists.page),
        _route("GET", "selection", forms.EventFilter, lists.selection),
        _route("GET", "species", forms.Activity, lists.activity),
        _route("GET", "sightings", forms.OfLabel, lists.sightings),
        _route("GET", "event", forms.EventInList, checking.event),
        _route("GET", "clip.wav", forms.OfClip, checking.sound),
        _route("GET", "clip.png", forms.OfClip, checking.spectrogram),
        _route("POST", "clip", forms.OfClip, checking.fetch_clip),
        _route("POST", "prefetch", forms.Prefetch, checking.prefetch),
        _route("POST", "verdict", forms.Judgement, checking.judge),
        _route("POST", "verdicts", forms.Judgements, checking.judge_as_seen),
        _route("POST", "action", forms.NewAction, checking.act),
        _route("GET", "node", forms.OfNode, nodes.node),
        _route("GET", "history", forms.OfNode, nodes.history),
        _route("GET", "notice-rates", forms.NoticeRates, nodes.notice_rates),
        _route("POST", "settings", forms.NewSettings, nodes.send_settings),
        _route("POST", "withdraw", forms.OfNode, nodes.withdraw_settings),
        _route("POST", "rule", forms.NewRule, nodes.start_rule),
        _route("POST", "end-rule", forms.OfRule, nodes.end_rule),
        _route("POST", "ask-again", forms.OfNode, nodes.ask_again),
        _route("POST", "dismiss-lost", forms.OfNode, nodes.dismiss_lost),
        _route("POST", "retire", forms.OfNode, nodes.retire),
        _route("GET", "alerts", forms.Alerts, records.alerts),
        _route("GET", "records", forms.Nothing, records.totals),
        _route("GET", "incidents.csv", forms.Spreadsheet, records.spreadsheet),
        _route("GET", "verdicts.zip", forms.Nothing, records.verdicts),
        _route("GET", "places.gpx", forms.Places, records.places),
        _route("GET", "map", forms.Nothing, basemap.describe),
        _route("GET", "tile", forms.OfTile, basemap.tile),
        *_session_routes(access),
    ]
    guard = Middleware(Guard, station.settings, access, station.database.secret)
    middleware = [guard, Middleware(GZipMiddleware, compresslevel=1)]
    app = Starlette(routes=routes, middleware=middleware, exception_handlers={HTTPException: refusal})
    app.state.station = station
    return app


def _route(
    method: str, name: str, model: type[Form], handler: Callable[[Station, Form], Json | Response]
) -> Route:
    def respond(station: Station, form: Form) -> Response:
        try:
            answer = handler(station, form)
        except sqlite3.DatabaseError as error:
            raise HTTPException(503, f"The station's database failed: {error}.") from error
        if isinstance(answer, Response):
            return answer
        return Response(
            json.dumps(answer, default=vars, separators=(",", ":")), media_type="application/json"
        )

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(respond, request.app.state.station, await _form(request, model))

    return Route(f"/api/{name}", endpoint, methods=[method])


def _session_routes(access: Access) -> list[Route]:
    async def describe(_request: Request) -> Response:
        return JSONResponse({"signed_out_cookie": access.signed_out_cookie if access.locked else None})

    async def login(request: Request) -> Response:
        await run_in_threadpool(access.sign_in, request, (await _form(request, forms.Login)).password)
        response = JSONResponse({})
        response.delete_cookie(access.signed_out_cookie)
        return response

    async def logout(request: Request) -> Response:
        await run_in_threadpool(access.sign_out, request)
        return JSONResponse({})

    return [
        Route("/api/session", describe),
        Route("/api/login", login, methods=["POST"]),
        Route("/api/logout", logout, methods=["POST"]),
    ]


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
