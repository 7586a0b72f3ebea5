import io
import sqlite3
from contextlib import closing

import geopandas
import mercantile
import pytest
import rasterio
import shapely
from PIL import Image

import geogen
from geogen.core.landcover import COVER_INDEX, COVERS
from geogen.errors import GeogenError
from geogen.mosaic.write.tiles import read_zooms
from tests.support.village import CRS, MAP, bounds, box, village

CARTO_WATER = 0xAA, 0xD3, 0xDF
POND = geopandas.GeoDataFrame(
    {"landuse": ["forest", None], "natural": [None, "water"]},
    geometry=[shapely.box(*bounds(-500, -500, 2000, 1200)), shapely.box(*bounds(1000, 40, 60, 30))],
    crs=CRS,
)


def test_a_feature_lands_on_its_own_pixels_across_windows(tmp_path):
    array = geogen.render(**box(0, 0, 1100, 100), osm=POND, out=tmp_path / "map.tif")
    water = (array.values.transpose(1, 2, 0) == COVERS[COVER_INDEX["water"]].colour).all(-1)
    assert water[30:60, 1000:1060].all() and water.sum() == 30 * 60
    with rasterio.open(tmp_path / "map.tif") as file:
        assert "OpenStreetMap" in file.tags()["CREDITS"] and "GENERATED" not in file.tags()


def test_a_polygon_masks_the_map():
    west, south, east, north = bounds(100, 100, 200, 200)
    triangle = geopandas.GeoSeries([shapely.Polygon([(west, south), (east, south), (west, north)])], crs=CRS)
    assert geogen.render(aoi=triangle, osm=MAP).valid.mean() == pytest.approx(0.5, abs=0.01)


def test_web_tiles_show_a_place_where_web_maps_look_for_it(tmp_path):
    out = tmp_path / "map.mbtiles"
    array = geogen.render(**box(900, 0, 200, 100), osm=POND, out=out, style="carto", zoom="10,16-17")
    pond = POND.centroid.to_crs("EPSG:4326")[1]
    tile = mercantile.tile(pond.x, pond.y, 17)
    with closing(sqlite3.connect(out)) as database:
        metadata = dict(database.execute("SELECT * FROM metadata"))
        assert {zoom for (zoom,) in database.execute("SELECT zoom_level FROM tiles")} == {10, 16, 17}
        query = "SELECT tile_data FROM tiles WHERE (zoom_level, tile_column, tile_row) = (17, ?, ?)"
        [(png,)] = database.execute(query, (tile.x, 2**17 - 1 - tile.y))
    assert (metadata["format"], metadata["minzoom"], metadata["maxzoom"]) == ("png", "10", "17")
    assert "OpenStreetMap" in metadata["attribution"]
    edges, (x, y) = mercantile.xy_bounds(tile), mercantile.xy(pond.x, pond.y)
    pixel = (edges.right - edges.left) / 256
    place = int((x - edges.left) / pixel), int((edges.top - y) / pixel)
    assert Image.open(io.BytesIO(png)).getpixel(place)[:3] == CARTO_WATER
    assert tuple(array.sel(x=x, y=y, method="nearest").values) == CARTO_WATER
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("zoom", ["15-17", " 17 – 15 ", "15, 16,17", range(15, 18), "15..17"])
def test_zoom_levels_as_people_type_them(zoom):
    assert read_zooms(zoom) == [15, 16, 17]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("map.tif", {"zoom": 17}, "mbtiles"),
        ("map.tif", {"style": "oil"}, "geogen, carto"),
        ("map.webp", {}, "no .webp rasters"),
        ("map.mbtiles", {"res": 2}, "Leave out --res"),
        ("map.mbtiles", {"zoom": 23}, "0 to 22"),
        ("map.mbtiles", {"zoom": "17.5"}, "0 to 22"),
        ("map.mbtiles", {"zoom": 22, **box(0, 0, 50_000, 50_000)}, "lower --zoom"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, name, options, message):
    with pytest.raises(GeogenError, match=message):
        geogen.render(**village(0, 0, 100, 100) | options, out=tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_infill_follows_the_seed_and_is_counted_and_can_be_turned_off():
    street = shapely.LineString([bounds(-200, 50, 0, 0)[:2], bounds(400, 50, 0, 0)[:2]])
    tags = {"landuse": ["residential", None], "highway": [None, "residential"]}
    town = geopandas.GeoDataFrame(
        tags, geometry=[shapely.box(*bounds(-300, -300, 800, 700)), street], crs=CRS
    )
    first, other, plain = (
        geogen.render(**box(0, 0, 200, 100), osm=town, **options)
        for options in ({}, {"seed": 1}, {"no_infill": True})
    )
    built = [
        (each.values.transpose(1, 2, 0) == COVERS[COVER_INDEX["building"]].colour).all(-1)
        for each in (first, other, plain)
    ]
    assert built[0].mean() > 0.03 and (built[0] != built[1]).any() and not built[2].any()
    assert int(first.attrs["BUILDINGS_INVENTED"]) > 5 and plain.attrs["BUILDINGS_INVENTED"] == "0"
