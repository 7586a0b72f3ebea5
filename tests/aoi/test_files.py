import json
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
from affine import Affine
from rasterio.control import GroundControlPoint

from geogen.aoi.area import resolve_area
from geogen.aoi.grid import output_grid
from geogen.errors import InputError

X, Y = 500_000, 5_500_000
RING = shapely.box(X, Y, X + 100, Y + 100) - shapely.box(X + 20, Y + 20, X + 40, Y + 40)
NORTH_UP = Affine(2, 0, X + 0.7, 0, -2, Y)

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided", "ignore:.*no geotransform")


def table(*shapes, crs=32632):
    return geopandas.GeoDataFrame(geometry=list(shapes), crs=crs)


def kept(area):
    return area.mask(output_grid(area, 1, 32632, 1)).sum()


def raster(path, **georeference):
    with rasterio.open(path, "w", "GTiff", 30, 20, 1, dtype="uint8", **georeference) as file:
        file.write(np.ones((1, 20, 30), np.uint8))
    return path


@pytest.mark.parametrize(
    ("name", "crs"),
    [("a.geojson", 4326), ("Žďár 1.gpkg", 3035), ("a.shp", 32632), ("a.fgb", 3857), ("a.kml", 4326)],
)
def test_any_format_and_crs_gives_the_same_mask(tmp_path, name, crs):
    table(shapely.force_3d(RING)).to_crs(crs).to_file(tmp_path / name)
    area = resolve_area(aoi=tmp_path / name)
    assert kept(area) == 9600
    assert area.km2 == pytest.approx(0.0096, rel=0.01)
    assert str(tmp_path) not in area.label


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.tif"])
def test_signs_in_a_path_are_only_signs(tmp_path, name):
    (tmp_path / "plain").mkdir()
    table(RING).to_file(tmp_path / "plain" / name.replace(".tif", ".fgb"))
    raster(tmp_path / "plain" / "a.tif", crs="EPSG:32632", transform=NORTH_UP)
    path = (tmp_path / "plain").rename(tmp_path / "new! #2; 50%") / name
    area = resolve_area(like=path) if name == "a.tif" else resolve_area(aoi=path)
    assert area.km2 == pytest.approx(0.0024 if name == "a.tif" else 0.0096, rel=0.01)


@pytest.mark.parametrize("folder", ["", "parcels"])
def test_a_zipped_shapefile_works(tmp_path, folder):
    (tmp_path / "in" / folder).mkdir(parents=True)
    table(RING).to_file(tmp_path / "in" / folder / "a.shp")
    assert kept(resolve_area(aoi=shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in"))) == 9600


def test_polygons_are_mended_and_joined_and_the_rest_ignored():
    bow_tie = shapely.Polygon([(X + 200, Y), (X + 300, Y + 50), (X + 300, Y), (X + 200, Y + 50)])
    mixed = shapely.GeometryCollection([shapely.MultiPolygon([RING]), shapely.Point(0, 0)])
    assert kept(resolve_area(aoi=table(RING, mixed, bow_tie, None))) == 9600 + 2500


def test_a_file_from_an_old_editor_works_and_lost_shapes_are_counted(tmp_path, caplog):
    shapes = ({"type": "Polygon", "coordinates": [[[9, 50], [9.1, 50], [9.1, 50.1]]]}, {"type": "Polygon"})
    features = [{"type": "Feature", "properties": {"Fläche": 1}, "geometry": shape} for shape in shapes]
    text = json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)
    (tmp_path / "a.json").write_bytes(text.encode("cp1252"))
    assert resolve_area(aoi=tmp_path / "a.json").degrees == (9, 50, 9.1, 50.1)
    assert "1 feature(s) of a.json" in caplog.text


def test_windows_of_the_mask_match_the_whole():
    area = resolve_area(aoi=table(shapely.Point(X, Y).buffer(80)).geometry)
    grid = output_grid(area, 1, None, 1).pad(40)
    whole = area.mask(grid)
    for rows, columns in (np.s_[:30, :30], np.s_[50:130, 10:99], np.s_[110:120, 110:120]):
        assert np.array_equal(area.mask(grid[rows, columns]), whole[rows, columns])


def test_the_size_limit_counts_the_ground_between_polygons():
    apart = table(RING, shapely.box(X + 30_000, Y + 30_000, X + 30_100, Y + 30_100))
    with pytest.raises(InputError, match="too large"):
        resolve_area(aoi=apart).check_size(500)


def test_the_one_layer_with_polygons_is_found_and_several_need_a_choice(tmp_path):
    path = tmp_path / "a.gpkg"
    table(shapely.Point(X, Y)).to_file(path, layer="wells")
    table(RING).to_file(path, layer="field")
    assert kept(resolve_area(aoi=path)) == 9600
    table(RING.envelope).to_file(path, layer="farm")
    with pytest.raises(InputError, match=r"farm.*layername="):
        resolve_area(aoi=path)
    assert kept(resolve_area(aoi=f"{path}|layername=farm")) == 10_000
    with pytest.raises(InputError, match="barn"):
        resolve_area(aoi=f"{path}|layername=barn")


def test_unusable_vectors_are_refused_with_their_cause(tmp_path):
    table(RING, crs=None).to_file(tmp_path / "bare.shp")
    table(RING.exterior, RING.centroid).to_file(tmp_path / "lines.gpkg")
    (tmp_path / "metres.geojson").write_text(shapely.to_geojson(RING))
    (tmp_path / "swapped.geojson").write_text(shapely.to_geojson(shapely.box(35.6, 139.7, 35.7, 139.8)))
    (tmp_path / "cut.geojson").write_text(shapely.to_geojson(RING)[:60])
    (tmp_path / "none.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": []}))
    table(RING, shapely.box(0, 0, 1, 1)).to_file(tmp_path / "cut.shp")
    (tmp_path / "cut.shp").write_bytes((tmp_path / "cut.shp").read_bytes()[:-40])
    causes = {
        "bare.shp": "coordinate system of bare.shp is missing",
        "lines.gpkg": "no readable polygon",
        "none.geojson": "no readable polygon",
        "metres.geojson": "should be degrees",
        "swapped.geojson": "swapped",
        "cut.geojson": "cannot be read",
        "cut.shp": "cannot be read",
        "absent.gpkg": "no file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            resolve_area(aoi=tmp_path / name)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (32632, NORTH_UP),
        (32632, Affine(2, 0, X, 0, 2, Y)),
        (32632, Affine(1.6, 1.2, X, 1.2, -1.6, Y)),
        (3857, NORTH_UP),
        (4326, Affine(1e-5, 0, 9, 0, -1e-5, 50)),
    ],
)
def test_like_gives_exactly_that_grid_from_a_file_or_an_array(tmp_path, crs, transform):
    path = raster(tmp_path / "a.tif", crs=f"EPSG:{crs}", transform=transform)
    with rioxarray.open_rasterio(path) as array:
        for like in (path, array):
            grid = output_grid(resolve_area(like=like), None, None, 1)
            assert (grid.shape.yx, grid.crs.epsg) == ((20, 30), crs)
            assert grid.transform == transform


def test_like_follows_the_coordinates_of_a_strided_array(tmp_path):
    with rioxarray.open_rasterio(raster(tmp_path / "a.tif", crs="EPSG:32632", transform=NORTH_UP)) as array:
        grid = resolve_area(like=array[:, 4::2, ::-1]).like
    assert grid.shape.yx == (8, 30)
    assert grid.pix2wld(0.5, 1.5) == pytest.approx((array.x.item(-1), array.y.item(6)))


def test_like_with_res_keeps_only_the_footprint(tmp_path):
    area = resolve_area(like=raster(tmp_path / "a.tif", crs="EPSG:32632", transform=NORTH_UP))
    assert output_grid(area, 0.1, None, 1).shape.yx == (400, 600)


def test_like_places_a_raster_by_its_control_points(tmp_path):
    points = [GroundControlPoint(row, col, X + 2 * col, Y - 2 * row) for row in (0, 20) for col in (0, 30)]
    grid = resolve_area(like=raster(tmp_path / "a.tif", crs="EPSG:32632", gcps=points)).like
    assert grid.boundingbox.bbox == pytest.approx((X, Y - 40, X + 60, Y), abs=0.01)


def test_unusable_rasters_are_refused_with_their_cause(tmp_path):
    (tmp_path / "text.tif").write_text("hello")
    cases = [
        (raster(tmp_path / "plain.tif"), "not georeferenced"),
        (raster(tmp_path / "no-transform.tif", crs="EPSG:32632"), "not georeferenced"),
        (tmp_path / "text.tif", "cannot be read"),
        (tmp_path / "absent.tif", "no file"),
        (np.zeros((3, 3)), "no coordinate system"),
    ]
    for like, cause in cases:
        with pytest.raises(InputError, match=cause):
            resolve_area(like=like)
