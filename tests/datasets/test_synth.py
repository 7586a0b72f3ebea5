"""Chips with their maps."""

import numpy as np
import pytest
import shapely
from affine import Affine
from PIL import Image

import geogen
from geogen.core.landcover import COVER_INDEX
from geogen.datasets.build.maps import chip_covers
from geogen.datasets.folder import MAP_MARGIN
from geogen.datasets.pack import pack
from geogen.errors import InputError
from tests.support.orthophotos import landscape, placed, reassemble, write_sheet
from tests.support.osm_maps import EAST, NORTH, UTM, write_geojson

SIDE = 896
HOUSE = shapely.box(100, -140, 130, -120), {"building": "yes"}
FOREST = shapely.box(-50, -SIDE - 50, 500, 50), {"landuse": "forest"}


@pytest.fixture
def build(tmp_path):
    pixels = landscape(SIDE).copy()
    pixels[:, 120:140, 100:130] = np.array([250, 5, 5])[:, None, None]
    imagery = write_sheet(tmp_path / "ortho.tif", pixels, placed(1))

    def build(features=(HOUSE, FOREST), reach=(-100, -1000, 1000, 100), task="synth", **options):
        osm = write_geojson(tmp_path / "map.geojson", features, reach)
        return geogen.dataset(task, imagery=imagery, osm=osm, out=tmp_path / "Woodland", **options)

    return build


def test_the_map_lies_exactly_on_the_imagery(build):
    dataset = build(val_share=0, credit="Our own flight")
    record = dataset.chips[0]
    chip = dataset.read(record)
    assert chip.layout.shape == chip.map.shape[:2] == (448 + 2 * MAP_MARGIN,) * 2
    assert np.array_equal(chip_covers(chip.layout) == COVER_INDEX["building"], chip.image[..., 0] == 250)
    assert tuple(chip.map[MAP_MARGIN + 130, MAP_MARGIN + 115]) == (0xD9, 0xD0, 0xC9)
    assert (dataset.name, record.source, record.label) == ("Woodland", "Woodland", "forest")
    assert dataset.credits[0] == "Our own flight"
    assert "OpenStreetMap" in dataset.credits[1]


def test_unmapped_ground_is_reported_and_not_trained_on(build, caplog):
    caplog.set_level("INFO", "geogen")
    dataset = build()
    for record in dataset.records("train"):
        chip = dataset.read(record)
        assert not (chip_covers(chip.layout) == COVER_INDEX["unmapped"])[chip.valid].any()
    assert all(dataset.read(record).valid.all() and record.label for record in dataset.records("val"))
    assert not reassemble(dataset, SIDE, "train")[1][:, 680:].any()
    assert dataset.build["dropped_km2"]["with a nearly empty map"] == pytest.approx(0.224 * 0.896, abs=1e-4)
    assert "0.201 km² with a nearly empty map" in caplog.text


def test_ground_beyond_the_map_is_dropped(build):
    dataset = build(
        reach=(-100, -600, 1000, 100),
        features=[HOUSE, (shapely.box(0, -600, 900, 0), FOREST[1])],
        val_share=0,
    )
    valid = reassemble(dataset, SIDE)[1]
    assert valid[:590].mean() > 0.98
    assert not valid[630:].any()


@pytest.mark.parametrize("features", [[HOUSE], [(shapely.box(950, 50, 960, 60), HOUSE[1])]])
def test_a_nearly_empty_map_is_an_error(build, tmp_path, features):
    with pytest.raises(InputError, match="nearly empty map"):
        build(features)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map.geojson", "ortho.tif"]


def test_a_map_of_another_place_is_an_error(build):
    with pytest.raises(InputError, match=r"map\.geojson does not cover ortho\.tif"):
        build([(shapely.box(9000, 0, 9100, 100), FOREST[1])], reach=None)


def test_a_map_gives_superres_chips_a_class(build):
    dataset = build(task="superres")
    assert {record.label for record in dataset.chips if Affine(*record.transform).c < EAST + 300} == {
        "forest"
    }
    assert dataset.read(dataset.chips[0]).layout is None


def test_a_polygon_crops_and_masks(build, tmp_path):
    import geopandas

    triangle = shapely.Polygon([(EAST, NORTH), (EAST + 400, NORTH), (EAST, NORTH - 400)])
    dataset = build(aoi=geopandas.GeoSeries([triangle], crs=UTM), val_share=0)
    rows, columns = np.nonzero(reassemble(dataset, SIDE)[1])
    assert (rows + columns).max() <= 400
    assert len(rows) == pytest.approx(triangle.area, rel=0.02)


def test_a_packed_copy_is_smaller_and_exact_where_it_is_scored(build, tmp_path):
    whole = build()
    packed = pack(whole.path, out=tmp_path / "packed")
    assert packed.chips == whole.chips
    for record in whole.chips:
        before, after = whole.read(record), packed.read(record)
        error = np.abs(before.image.astype(int) - after.image).mean()
        assert error == 0 if record.split == "val" else 0 < error < 2
        assert np.array_equal(before.valid, after.valid)
        assert np.array_equal(before.layout.regions, after.layout.regions)
        assert after.map is None
    sizes = [sum(file.stat().st_size for file in made.path.glob("train/*")) for made in (whole, packed)]
    assert sizes[1] < sizes[0] / 2
    with_maps = pack(whole, out=tmp_path / "packed", keep_maps=True, overwrite=True)
    assert np.array_equal(with_maps.read(record).map, before.map)


def test_streets_get_no_invented_houses(build):
    streets = [
        (shapely.LineString([(0, -y), (SIDE, -y)]), {"highway": "residential"}) for y in range(60, SIDE, 90)
    ]
    dataset = build([(FOREST[0], {"landuse": "residential"}), *streets], val_share=0)
    assert not any(
        (chip_covers(dataset.read(r).layout) == COVER_INDEX["building"]).any() for r in dataset.chips
    )


def test_imagery_with_no_map(tmp_path):
    sheet = write_sheet(tmp_path / "ortho.tif", landscape(448), placed(1))
    for number in range(4):
        (tmp_path / "plain").mkdir(exist_ok=True)
        Image.fromarray(np.moveaxis(landscape(153, seed=number), 0, -1)).save(
            tmp_path / f"plain/{number}.jpg"
        )
    with pytest.raises(InputError, match="--res"):
        geogen.dataset("synth", imagery=tmp_path / "plain", no_map=True, out=tmp_path / "set")
    for imagery, res, crs in ((sheet, None, True), (tmp_path / "plain", 1, False)):
        made = geogen.dataset(
            "synth", imagery=imagery, no_map=True, res=res, out=tmp_path / "set", overwrite=True
        )
        assert made.records("train") and made.records("val") and "OpenStreetMap" not in str(made.credits)
        assert all(made.read(record).layout is None and bool(record.crs) == crs for record in made.chips)
