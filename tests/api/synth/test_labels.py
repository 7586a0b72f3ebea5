import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio.features import rasterize

import geogen
from geogen.core.landcover import COVER_INDEX, COVERS
from geogen.errors import GeogenError
from geogen.jobs.synth import SynthJob
from geogen.networks.compact.synth import CompactSynthesizer
from geogen.networks.interface import Tiling
from tests.support.seen_ground import grid_over
from tests.support.village import CRS, EAST, NORTH, bounds, box

COLOURS = np.array([cover.colour for cover in COVERS], np.uint8)
TOWN = geopandas.GeoDataFrame(
    {
        "id": ["way/1", "way/2", "way/3", "way/4"],
        "landuse": ["residential", None, None, None],
        "highway": [None, "residential", None, None],
        "building": [None, None, "yes", None],
        "natural": [None, None, None, "water"],
    },
    geometry=[
        shapely.box(*bounds(-200, -200, 700, 600)),
        shapely.LineString([(EAST - 190, NORTH + 40), (EAST + 490, NORTH + 90)]),
        shapely.box(*bounds(10, 5, 14, 12)),
        shapely.box(*bounds(150, 0, 40, 20)),
    ],
    crs=CRS,
)


@pytest.fixture(autouse=True)
def unpainted(monkeypatch):
    """Labels do not depend on the network, which would take most of the time."""

    def grey(model, drawn, origin, scene):
        return np.full((3, *(side - 2 * model.tiling.context for side in drawn.shape)), 128, np.uint8)

    monkeypatch.setattr(CompactSynthesizer, "__call__", grey)
    monkeypatch.setattr(SynthJob, "tiling", property(lambda job: Tiling(128, job.model().tiling.context, 32)))


@pytest.mark.parametrize(
    "grid",
    [
        grid_over(0, 0, 250, 120),
        grid_over(0, 0, 250, 120, 0.4),
        grid_over(0, 0, 250, 120, 2),
        GeoBox((120, 200), Affine(0.8, 0.6, EAST, 0.6, -0.8, NORTH + 50), CRS),
        GeoBox((120, 200), Affine(1.3e-5, 0, 15.0, 0, -8e-6, 50.0134), "EPSG:4326"),
    ],
    ids=["lattice", "finer", "coarser", "rotated", "degrees"],
)
def test_labels_are_the_drawn_map_pixel_for_pixel(tmp_path, grid):
    image = geogen.synth(like=grid, osm=TOWN, seed=3, labels=tmp_path / "labels.tif")
    drawn = geogen.render(like=grid, osm=TOWN, seed=3).values.transpose(1, 2, 0)
    with rasterio.open(tmp_path / "labels.tif") as file:
        labels, colours, tags = file.read(1), file.colormap(1), file.tags() | file.tags(1)
        assert file.transform.almost_equals(image.rio.transform(), 1e-12) and labels.shape == grid.shape
    # The map blends the covers of a pixel on an edge.
    pure = (drawn[:, :, None] == COLOURS).all(-1).any(-1)
    assert pure.mean() > 0.7 and (COLOURS[labels] == drawn)[pure].all()
    building = COVER_INDEX["building"]
    assert (labels == building).mean() > 0.02 and colours[building][:3] == COVERS[building].colour
    assert tags[f"CLASS_{building}"] == "building" and tags["GENERATED"] == "yes"


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb", ".shp", ".parquet"])
def test_features_come_once_with_their_id_and_origin_and_match_the_tags(tmp_path, suffix):
    path = tmp_path / f"labels{suffix}"
    image = geogen.synth(**box(0, 0, 250, 120), osm=TOWN, labels=path)
    features = (geopandas.read_parquet if suffix == ".parquet" else geopandas.read_file)(path).to_crs(CRS)
    mapped = features[features.origin == "mapped"]
    assert sorted(zip(mapped.id, mapped.cover, strict=True)) == [
        ("way/1", "residential"),
        ("way/2", "minor_road"),
        ("way/3", "building"),
        ("way/4", "water"),
    ]
    np.testing.assert_allclose(features.total_bounds, bounds(0, 0, 250, 120), atol=0.01)
    invented = features[(features.origin == "invented") & (features.cover == "building")]
    assert image.attrs["BUILDINGS_MAPPED"] == "1" and not invented.geometry.duplicated().any()
    # Each counts at its first pixel, which for some on the edge lies outside.
    assert 5 < 0.75 * len(invented) < int(image.attrs["BUILDINGS_INVENTED"]) <= len(invented)


def test_features_cover_the_pixels_of_their_class(tmp_path):
    grid = grid_over(0, 0, 250, 120)
    road = geopandas.GeoSeries([shapely.LineString([(EAST + 15, NORTH), (EAST + 15, NORTH + 40)])], crs=CRS)
    for name in ("labels.tif", "labels.gpkg"):
        geogen.synth(like=grid, osm=TOWN, add={"major_road": road}, labels=tmp_path / name)
    features = geopandas.read_file(tmp_path / "labels.gpkg")
    shapes = (
        rasterize(features.geometry[features.cover == "building"], grid.shape.yx, transform=grid.affine) > 0
    )
    with rasterio.open(tmp_path / "labels.tif") as file:
        pixels = file.read(1) == COVER_INDEX["building"]
    assert (shapes & pixels).sum() / (shapes | pixels).sum() > 0.9 and not shapes[108, 15]


def test_no_infill_invents_no_building_and_a_polygon_masks_the_labels(tmp_path):
    west, south, east, north = bounds(0, 0, 250, 120)
    triangle = geopandas.GeoSeries([shapely.Polygon([(west, south), (east, south), (west, north)])], crs=CRS)
    image = geogen.synth(aoi=triangle, osm=TOWN, no_infill=True, labels=tmp_path / "labels.png")
    with rasterio.open(tmp_path / "labels.png") as file:
        labels = file.read(1)
    assert (labels == COVER_INDEX["building"]).sum() == 14 * 12 and image.attrs["BUILDINGS_INVENTED"] == "0"
    np.testing.assert_array_equal(labels != 255, image.valid)


@pytest.mark.parametrize(
    ("name", "message"), [("l.txt", ".gpkg"), ("l.jpg", "class"), ("sat.tif", "Two outputs")]
)
def test_a_bad_name_for_labels_is_refused(tmp_path, name, message):
    with pytest.raises(GeogenError, match=message):
        geogen.synth(**box(0, 0, 50, 50), osm=TOWN, out=tmp_path / "sat.tif", labels=tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet"])
def test_ground_with_no_features_gives_an_empty_layer(tmp_path, suffix):
    path = tmp_path / f"labels{suffix}"
    geogen.synth(**box(0, 0, 30, 30), no_map=True, allow_empty=True, labels=path)
    features = (geopandas.read_parquet if suffix == ".parquet" else geopandas.read_file)(path)
    assert features.empty and features.crs == CRS and "cover" in features
