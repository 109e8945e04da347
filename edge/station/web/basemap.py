"""The user's own map: tiles from a PMTiles or MBTiles file, and a GeoJSON boundary."""

import gzip
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pmtiles.reader import MmapSource, Reader
from pmtiles.tile import Compression

from edge.system.errors import InputError

MAX_BOUNDARY_MB = 5

_MEDIA_TYPES = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "webp": "image/webp",
    "avif": "image/avif",
    "pbf": "application/vnd.mapbox-vector-tile",
    "mvt": "application/vnd.mapbox-vector-tile",
}

Line = list[tuple[float, float]]
"""Latitudes and longitudes."""


@dataclass(frozen=True)
class Tiles:
    media_type: str
    min_zoom: int
    max_zoom: int
    attribution: str
    stored: Callable[[int, int, int], bytes | None]

    def tile(self, zoom: int, x: int, y: int) -> bytes | None:
        """`y` counts from the north."""
        content = self.stored(zoom, x, y) if max(x, y) < 2**zoom else None
        return gzip.decompress(content) if content and content.startswith(b"\x1f\x8b") else content


def open_tiles(path: Path) -> Tiles:
    try:
        with path.open("rb") as file:
            magic = file.read(8)
        if magic == b"PMTiles\x03":
            return _pmtiles(path)
        if magic == b"SQLite f":
            return _mbtiles(path)
        cause = "it is neither PMTiles (version 3) nor MBTiles"
    except OSError as error:
        cause = error.strerror or f"it is damaged ({error})"
    except (sqlite3.DatabaseError, ValueError, IndexError, EOFError, zlib.error) as error:
        cause = f"it cannot be read ({error})"
    raise InputError(f"station.map_file {path}: {cause}")


def _pmtiles(path: Path) -> Tiles:
    with path.open("rb") as file:
        reader = Reader(MmapSource(file))
    header = reader.header()
    if header["tile_data_offset"] + header["tile_data_length"] > path.stat().st_size:
        raise ValueError("its end is missing")
    if header["tile_compression"] not in (Compression.NONE, Compression.GZIP, Compression.UNKNOWN):
        raise ValueError("its tiles must be compressed with gzip, or not at all")
    media_type, attribution = _media_type(header["tile_type"].name), reader.metadata().get("attribution")
    return Tiles(media_type, header["min_zoom"], header["max_zoom"], str(attribution or ""), reader.get)


def _mbtiles(path: Path) -> Tiles:
    def query(sql: str, *values: int) -> list[Any]:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as db:
            return db.execute(sql, values).fetchall()

    def stored(zoom: int, x: int, y: int) -> bytes | None:
        # MBTiles counts rows from the south.
        where = "zoom_level = ? AND tile_column = ? AND tile_row = ?"
        rows = query(f"SELECT tile_data FROM tiles WHERE {where}", zoom, x, 2**zoom - 1 - y)
        return rows[0][0] if rows else None

    metadata = dict(query("SELECT name, value FROM metadata"))
    least, most = (query(f"SELECT {end}(zoom_level) FROM tiles")[0][0] for end in ("min", "max"))
    if least is None:
        raise ValueError("it holds no tiles")
    media_type = _media_type(str(metadata.get("format", "png")))
    return Tiles(media_type, least, most, str(metadata.get("attribution") or ""), stored)


def _media_type(name: str) -> str:
    if name.lower() not in _MEDIA_TYPES:
        raise ValueError(f"its tiles are {name}, not PNG, JPEG, WebP, AVIF or Mapbox vector tiles")
    return _MEDIA_TYPES[name.lower()]


def read_boundary(path: Path) -> list[Line]:
    """Every line, and every ring of a polygon."""
    try:
        if path.stat().st_size > MAX_BOUNDARY_MB * 1e6:
            raise ValueError(f"it is over {MAX_BOUNDARY_MB} MB; simplify it")
        if lines := list(_lines(json.loads(path.read_bytes()))):
            return lines
        cause = "it holds no polygon or line"
    except OSError as error:
        cause = str(error.strerror)
    except (json.JSONDecodeError, UnicodeError, TypeError, IndexError, RecursionError) as error:
        cause = f"it is not GeoJSON ({error})"
    except ValueError as error:
        cause = str(error)
    raise InputError(f"station.boundary_file {path}: {cause}")


def _lines(part: Any) -> Iterator[Line]:
    if isinstance(part, dict):
        if part.get("type") not in ("Point", "MultiPoint"):
            for key in ("features", "geometry", "geometries", "coordinates"):
                yield from _lines(part.get(key))
    elif isinstance(part, list) and part:
        if isinstance(part[0], list) and part[0] and isinstance(part[0][0], int | float):
            if not all(abs(point[0]) <= 360 and abs(point[1]) <= 90 for point in part):
                raise ValueError(
                    "its coordinates are not longitude and latitude; save it as WGS 84 (EPSG:4326)"
                )
            yield [(round(point[1], 6), round(point[0], 6)) for point in part]
        else:
            for each in part:
                yield from _lines(each)
