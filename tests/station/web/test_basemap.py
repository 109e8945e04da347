import gzip
import json

import pytest

from edge.station.web.basemap import open_tiles, read_boundary
from edge.system.errors import InputError
from tests.station.web.tile_files import lake, mbtiles, pmtiles, png

RING = [[23.0, 52.0], [23.1, 52.0, 140], [23.1, 52.1], [23.0, 52.0]]


@pytest.mark.parametrize("writer", [mbtiles, pmtiles])
def test_a_tile_is_found_by_its_place_from_the_north_west(make_room, tmp_path, writer):
    north, south = png("red"), png("blue")
    room = make_room(map_file=writer(tmp_path / "my map?.tiles", {(1, 1, 0): north, (2, 1, 3): south}))

    def tile(z, x, y):
        return room.http.get("/api/tile", params={"z": z, "x": x, "y": y})

    described = {"vector": False, "min_zoom": 1, "max_zoom": 2, "attribution": "© Surveyors"}
    assert room.get("map") == {"tiles": described, "boundary": []}
    assert (tile(1, 1, 0).content, tile(2, 1, 3).content) == (north, south)
    assert tile(1, 1, 0).headers["content-type"] == "image/png"
    assert [tile(*place).status_code for place in [(1, 1, 1), (1, 2**40, 0), (99, 0, 0)]] == [204, 204, 400]


@pytest.mark.parametrize("writer", [mbtiles, pmtiles])
def test_a_vector_tile_is_unpacked(tmp_path, writer):
    tiles = open_tiles(writer(tmp_path / "map", {(0, 0, 0): lake()}, vector=True))
    assert tiles.tile(0, 0, 0) == gzip.decompress(lake())


@pytest.mark.parametrize("writer", [mbtiles, pmtiles])
@pytest.mark.parametrize("kept", [0, 0.01, 0.2, 0.5])
def test_a_map_that_was_cut_short_is_named_at_the_start(tmp_path, writer, kept):
    path = writer(tmp_path / "map", {(0, 0, 0): png("red")})
    path.write_bytes(path.read_bytes()[: round(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"station\.map_file"):
        open_tiles(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_boundary_gives_every_ring_and_line_and_no_point(tmp_path, encoding):
    geometries = [
        {"type": "MultiPolygon", "coordinates": [[RING, RING]]},
        {"type": "GeometryCollection", "geometries": [{"type": "LineString", "coordinates": RING[:2]}]},
        {"type": "MultiPoint", "coordinates": RING},
        None,
    ]
    features = [{"type": "Feature", "properties": {}, "geometry": geometry} for geometry in geometries]
    (tmp_path / "b").write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding)
    ring = [(52.0, 23.0), (52.0, 23.1), (52.1, 23.1), (52.0, 23.0)]
    assert read_boundary(tmp_path / "b") == [ring, ring, ring[:2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "LineString", "coordinates": [[640000, 5800000], [640100, 5800000]]}', "WGS 84"),
        ('{"type": "LineString", "coordinates": [[NaN, 1], [2, 1]]}', "WGS 84"),
        ('{"type": "LineString", "coordinates": [[1, 2], [3]]}', "not GeoJSON"),
        ('{"type": "Point", "coordinates": [23, 52]}', "no polygon or line"),
        ("<kml/>", "not GeoJSON"),
        (None, "No such file"),
    ],
)
def test_a_boundary_that_cannot_be_drawn_says_why(tmp_path, text, cause):
    if text:
        (tmp_path / "b").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_boundary(tmp_path / "b")
