"""The user's map, opened when the station starts so that a bad file is named at once."""

import html
import re
import sqlite3
import zlib

from starlette.exceptions import HTTPException
from starlette.responses import Response

from edge.config.station import StationSettings
from edge.station.context import Station
from edge.station.web import forms
from edge.station.web.basemap import open_tiles, read_boundary
from edge.station.web.handlers.answers import Json


class Basemap:
    def __init__(self, settings: StationSettings) -> None:
        self._tiles = open_tiles(settings.map_file) if settings.map_file else None
        self._boundary = read_boundary(settings.boundary_file) if settings.boundary_file else []

    def describe(self, _station: Station, _form: forms.Nothing) -> Json:
        tiles = self._tiles and {
            "vector": not self._tiles.media_type.startswith("image/"),
            "min_zoom": self._tiles.min_zoom,
            "max_zoom": self._tiles.max_zoom,
            # By custom it is HTML, and the page shows only text.
            "attribution": html.unescape(re.sub(r"<[^<>]*>", "", self._tiles.attribution[:2000])),
        }
        return {"tiles": tiles, "boundary": self._boundary}

    def tile(self, _station: Station, form: forms.OfTile) -> Response:
        try:
            content = self._tiles and self._tiles.tile(form.z, form.x, form.y)
        except (OSError, EOFError, sqlite3.DatabaseError, zlib.error) as error:
            raise HTTPException(503, f"station.map_file is damaged: {error}.") from error
        headers = {"Cache-Control": "private, max-age=86400"}
        if self._tiles and content:
            return Response(content, media_type=self._tiles.media_type, headers=headers)
        return Response(status_code=204, headers=headers)
