import io
import pickle
import sqlite3
from contextlib import closing

import mercantile
import numpy as np
import pytest
from odc.geo import CRS
from odc.geo.geobox import GeoBox
from PIL import Image

from geogen.errors import InputError, SourceError
from geogen.imagery.tiles.reader import is_tile_source, open_store, open_tiles

ZOOM = 15
GRID = GeoBox.from_bbox((500_000, 4_999_000, 501_200, 5_000_000), "EPSG:32633", resolution=4)
PACIFIC = GeoBox.from_bbox((819_000, 8_117_600, 820_200, 8_118_400), "EPSG:32760", resolution=5)


def colours(x, y):
    """A smooth picture of Web Mercator's plane, which repeats around the world."""
    angle = 2 * np.pi * 8000 / mercantile.CE
    return 128 + 100 * np.stack([np.sin(x * angle * 5), np.sin(y * angle * 5), 0 * x], -1)


def expected(grid):
    columns, rows = np.meshgrid(np.arange(grid.width) + 0.5, np.arange(grid.height) + 0.5)
    return colours(*grid.crs.transformer_to_crs(CRS(3857))(*(grid.affine @ (columns, rows))))


def tiles_of(grid, size=256):
    west, south, east, north = grid.pad(8).footprint("EPSG:4326", wrapdateline=False).boundingbox
    west, east = (179.98, -179.98) if east - west > 180 else (west, east)
    found = {}
    for tile in mercantile.tiles(west, south, east, north, ZOOM):
        box, steps = mercantile.xy_bounds(tile), (np.arange(size) + 0.5) / size
        side, buffer = box.right - box.left, io.BytesIO()
        picture = colours(*np.meshgrid(box.left + steps * side, box.top - steps * side))
        Image.fromarray(picture.round().astype(np.uint8)).save(buffer, "PNG", compress_level=1)
        found[tile] = buffer.getvalue()
    return found


def write_mbtiles(path, tiles):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE metadata (name, value)")
        database.execute("INSERT INTO metadata VALUES ('attribution', 'Someone')")
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        rows = [(tile.z, tile.x, 2**tile.z - 1 - tile.y, data) for tile, data in tiles.items()]
        database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
    return path


@pytest.mark.parametrize(("grid", "size"), [(GRID, 256), (GRID.rotate(30), 512), (PACIFIC, 256)])
def test_mbtiles_land_in_their_place(tmp_path, grid, size):
    path = write_mbtiles(tmp_path / "my #1 map.mbtiles", tiles_of(grid, size))
    tiles = pickle.loads(pickle.dumps(open_tiles(path, grid)))
    rgb, valid = tiles.read(grid)
    assert valid.all()
    assert np.abs(rgb - expected(grid)).max() < 2
    assert tiles.store.credit == "Someone"


@pytest.mark.parametrize("template", ["{z}/{x}/{y}", "{Z}/{x}/{-y}", "%7Bz%7D/%7Bx%7D/%7By%7D", "{q}"])
def test_a_missing_tile_is_invalid_and_darkens_no_neighbour(stac, template):
    tiles = tiles_of(GRID)
    del tiles[mercantile.tile(*GRID.extent.centroid.to_crs("EPSG:4326").coords[0], ZOOM)]
    for tile, data in tiles.items():
        row = 2**ZOOM - 1 - tile.y if "-y" in template else tile.y
        stac.files[f"/{mercantile.quadkey(tile)}" if "q" in template else f"/{ZOOM}/{tile.x}/{row}"] = data
    assert is_tile_source(f"{stac.url}/{template}")
    rgb, valid = open_tiles(f"{stac.url}/{template}", GRID).read(GRID)
    assert 0.2 < valid.mean() < 0.8
    assert not valid[GRID.height // 2, GRID.width // 2]
    assert np.abs(rgb - expected(GRID))[valid].max() < 4


@pytest.mark.parametrize(("fault", "message"), [(403, "403"), (503, "503"), ("cut", "broke off")])
def test_a_failing_server_is_an_error_without_the_key(stac, fault, message):
    stac.fault = lambda request: fault
    with pytest.raises(SourceError, match=message) as caught:
        open_tiles(stac.url + "/hush/{z}/{x}/{y}?key=hush", GRID).read(GRID)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    "host", ["tile.openstreetmap.org", "A.Tile.OpenStreetMap.org.:443", "b.tile.osm.org"]
)
def test_openstreetmaps_own_server_is_refused(host):
    with pytest.raises(InputError, match="bans bulk"):
        open_store(f"https://{host}/{{z}}/{{x}}/{{y}}.png")  # opening makes no request


def test_sources_that_cannot_be_read(tmp_path):
    (tmp_path / "text.mbtiles").write_text("not a database")
    for source, message in [
        (tmp_path / "text.mbtiles", "not a readable MBTiles"),
        (tmp_path / "absent.mbtiles", "no file"),
        (write_mbtiles(tmp_path / "empty.mbtiles", {}), "no tiles"),
        ("http://127.0.0.1/{s}/{z}/{x}/{y}", "not a tile template"),
    ]:
        with pytest.raises(InputError, match=message):
            open_store(source)
    vectors = open_tiles(
        write_mbtiles(tmp_path / "v.mbtiles", dict.fromkeys(tiles_of(GRID), b"\x1f\x8b")), GRID
    )
    with pytest.raises(SourceError, match="vector tiles"):
        vectors.read(GRID)
    with pytest.raises(InputError, match="the limit is 2,048"):
        vectors.read(GRID.pad(10_000))
