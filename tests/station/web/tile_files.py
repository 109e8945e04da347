"""Small maps, as their formats' own writers lay them out."""

import gzip
import io
import sqlite3
from contextlib import closing

from PIL import Image
from pmtiles.tile import Compression, TileType, zxy_to_tileid
from pmtiles.writer import write

ATTRIBUTION = '<a href="https://example.org">&copy; Surveyors</a>'


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (256, 256), colour).save(file, "PNG")
    return file.getvalue()


def lake():
    """A gzipped vector tile whose `water` layer is one polygon over all of it."""

    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    square = bytes([9, 0, 0, 26, 128, 64, 0, 0, 128, 64, 255, 63, 0, 15])  # 4096 a side, in zigzag varints
    feature = bytes([3 << 3, 3]) + field(4, square)
    version_and_extent = bytes([15 << 3, 2, 5 << 3, 128, 32])
    return gzip.compress(field(3, field(1, b"water") + field(2, feature) + version_and_extent))


def mbtiles(path, tiles, vector=False):
    """`tiles` maps (zoom, x, y from the north) to content."""
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE metadata (name, value)")
        db.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        metadata = {"format": "pbf" if vector else "png", "attribution": ATTRIBUTION}
        db.executemany("INSERT INTO metadata VALUES (?, ?)", metadata.items())
        rows = [(zoom, x, 2**zoom - 1 - y, content) for (zoom, x, y), content in tiles.items()]
        db.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
    return path


def pmtiles(path, tiles, vector=False):
    with write(path) as writer:
        for tile_id, content in sorted((zxy_to_tileid(*tile), content) for tile, content in tiles.items()):
            writer.write_tile(tile_id, content)
        header = {
            "tile_type": TileType.MVT if vector else TileType.PNG,
            "tile_compression": Compression.GZIP if vector else Compression.NONE,
        }
        writer.finalize(header, {"attribution": ATTRIBUTION})
    return path
