"""The page in headless Chromium, with no network."""

import base64
import io
import json
import re

import numpy as np
import pytest
import rasterio
from affine import Affine
from odc.geo.geobox import GeoBox
from PIL import Image

import geogen
from geogen.api import view as view_api
from geogen.core.display import display_colour
from geogen.errors import GeogenError
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Band, Raster
from tests.support.toy_jobs import NORTH_UP, ArrayJob, utm_grid

TYPED = "</script><img id=typed src=x> $title & <!--"
RED, BLUE, WHITE = (200, 0, 0), (0, 0, 200), (255, 255, 255)
GRID = utm_grid(400, 400)


def write(path, grid, colour, **tags):
    """One colour, with a white square of 40 m in the middle of `GRID`."""
    rows, columns = np.indices(grid.shape.yx) + 0.5
    x, y = ~NORTH_UP @ grid.crs.transformer_to_crs(GRID.crs)(*grid.pix2wld(columns, rows))
    square = (abs(x - 200) < 20) & (abs(y - 200) < 20)
    pixels = np.where(square, 255, np.uint8(colour)[:, None, None]).astype("uint8")
    return run_job(ArrayJob(Raster(grid, "uint8", RGB, tags=tags), pixels), [path], as_array=False).outputs[0]


def write_bands(path, bands, values, **options):
    pixels = np.broadcast_to(values, (len(bands), 40, 40))
    grid = utm_grid(40, 40, NORTH_UP @ Affine.scale(10))
    return run_job(ArrayJob(Raster(grid, pixels.dtype.name, bands, **options), pixels), [path]).outputs[0]


def pictures(page):
    """For each raster, its pictures by name."""
    data = json.loads(re.search(r'application/json">(.*?)</script>', page.path.read_text("utf-8"))[1])
    return [
        {
            name: np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGBA"))
            for name, url in layer["pictures"].items()
        }
        for layer in data["layers"]
    ]


class Visit:
    def __init__(self, browser, page, width, height):
        self.browser = browser
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        browser("/goog/cdp/execute", {"cmd": "Emulation.setDeviceMetricsOverride", "params": size})
        browser("/url", {"url": page.path.as_uri()})

    def __call__(self, script):
        return self.browser("/execute/sync", {"script": f"return {script}", "args": []})

    def box(self, selector):
        return self(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")

    def drag(self, x, y, across, down, pointer="mouse"):
        start = {"type": "pointerMove", "x": round(x), "y": round(y)}
        end = start | {"x": round(x + across), "y": round(y + down)}
        rest = {"type": "pause", "duration": 200}  # so that the map does not glide on
        steps = [start, {"type": "pointerDown", "button": 0}, end, rest, {"type": "pointerUp", "button": 0}]
        self.act({"type": "pointer", "id": pointer, "parameters": {"pointerType": pointer}, "actions": steps})

    def act(self, source):
        self.browser("/actions", {"actions": [source]})

    def where(self, colour):
        """Left, top and width of that colour in the middle rows of the map, once nothing moves."""
        script = """const done = arguments[0], wait = () =>
            document.querySelector('.leaflet-zoom-anim, .leaflet-pan-anim') ? setTimeout(wait, 50) : done();
            Promise.all([...document.images].map((i) => i.decode())).then(() => setTimeout(wait, 150));"""
        self.browser("/execute/async", {"script": script, "args": []})
        shot = np.asarray(Image.open(io.BytesIO(base64.b64decode(self.browser("/screenshot")))), int)
        found = (abs(shot[..., :3] - colour) < 12).all(2)
        found[: len(found) // 5] = found[len(found) * 6 // 10 :] = False
        rows, columns = np.nonzero(found.sum(1) > 20)[0], np.nonzero(found.sum(0) > 20)[0]
        columns = max(np.split(columns, np.nonzero(np.diff(columns) > 5)[0] + 1), key=len)
        return columns[0], rows[0], columns[-1] + 1 - columns[0]

    def metre(self):
        """In pixels, by the scale bar."""
        text = self("document.querySelector('.leaflet-control-scale-line').textContent")
        return self.box(".leaflet-control-scale-line")["width"] / float(text.removesuffix(" m"))


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    mercator = GRID.to_crs("EPSG:3857")
    before = write(folder / "<i>before & $names.tif", mercator, RED, CREDITS=TYPED)
    turned = utm_grid(500, 500, NORTH_UP @ Affine.translation(50, -120) @ Affine.rotation(20))
    after = write(folder / "after.png", turned, BLUE, GENERATED="yes", CREDITS="© Somebody")
    return geogen.view(before, after, out=folder / "page.html")


@pytest.fixture
def visit(browser):
    yield lambda *arguments: Visit(browser, *arguments)
    browser("/goog/cdp/execute", {"cmd": "Emulation.clearDeviceMetricsOverride", "params": {}})


def test_the_page_asks_for_nothing_and_keeps_text_as_text(browser, visit, pair):
    page = visit(pair, 900, 700)
    assert page("document.getElementById('credits').textContent") == f"{TYPED} · © Somebody"
    assert page("document.title") == "<i>before & $names.tif | after.png"
    assert page("document.getElementById('notice').textContent").startswith("Generated imagery: after.png.")
    assert page("document.querySelectorAll('#typed, header i').length") == 0
    assert page("performance.getEntriesByType('resource').length") == 0
    assert browser("/se/log", {"type": "browser"}) == []


@pytest.mark.parametrize(("width", "height", "pointer"), [(900, 700, "mouse"), (360, 640, "touch")])
def test_dragging_zooming_and_swiping(visit, pair, width, height, pointer):
    page = visit(pair, width, height)
    assert page("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [
        width,
        height,
    ]
    left, top, side = page.where(WHITE)
    assert side == pytest.approx(40 * page.metre(), abs=3)

    page.drag(width / 2, height / 2, -60, -20, pointer)
    assert page.where(WHITE) == pytest.approx((left - 60, top - 20, side), abs=2)
    assert page.where(BLUE)[0] == pytest.approx(width / 2, abs=5)

    page.drag(width / 2, page.box("#swipe")["top"] + 22, -0.4 * width, 0, pointer)
    assert page("swipe.valueAsNumber") == pytest.approx(10, abs=1)
    assert page.where(WHITE) == pytest.approx((left - 60, top - 20, side), abs=2)  # now the other raster's

    scroll = {"type": "scroll", "x": int(left - 60 + side / 2), "y": int(top), "deltaX": 0, "deltaY": -120}
    page.act({"type": "wheel", "id": "wheel", "actions": [scroll]})
    larger = page.where(WHITE)[2]
    assert larger > 1.3 * side and larger == pytest.approx(40 * page.metre(), rel=0.06)


def test_reflectance_shows_as_true_colour_false_colour_or_ndvi(browser, visit, tmp_path):
    bands = tuple(Band(name, 1e-4, -0.1) for name in ("B02", "B03", "B04", "B08"))
    scene = write_bands(
        tmp_path / "s.tif", bands, np.uint16([1300, 1600, 1800, 4200])[:, None, None], nodata=0
    )
    page = visit(geogen.view(scene, out=tmp_path / "page.html"), 900, 700)
    colours = [display_colour([0.08, 0.06, 0.03]), display_colour([0.32, 0.08, 0.06]), (110, 180, 80)]
    for index, colour in enumerate(colours):
        browser(f"/element/{next(iter(page(f'view.options[{index}]').values()))}/click", {})
        assert page.where(colour)[2] == pytest.approx(400 * page.metre(), rel=0.02)
    assert page("[view.value, ndvi.hidden, swipe.hidden]") == ["NDVI", False, True]


@pytest.mark.parametrize("suffix", [".tif", ".jpg", ".mbtiles", ".pmtiles", ".nc", ".zarr", ".plain.tif"])
def test_each_format_shows_and_a_large_raster_is_reduced(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(view_api, "PAGE_PIXELS", 60_000)
    path = write(tmp_path / f"a{suffix}", GRID, RED, GENERATED="yes", CREDITS="Ann & Bo")
    if suffix == ".plain.tif":  # with no overviews
        rasterio.shutil.copy(path, path := tmp_path / "b.tif", driver="GTiff")
    page = geogen.view(path, out=tmp_path / "page.html")
    (picture,), text = pictures(page)[0].values(), page.path.read_text("utf-8")
    assert picture[..., 0].size <= 60_000 and "is reduced from" in page.notes[0] and page.notes[0] in text
    assert picture[20, 20] == pytest.approx((*RED, 255), abs=4)
    assert (picture[..., 1] > 127).mean() == pytest.approx(0.01, abs=0.002)
    assert "Ann &amp; Bo" in text and "Generated imagery</b>" in text


def test_classes_have_a_legend_and_other_values_a_stretch(tmp_path):
    band = Band(categorical=True, palette={1: RED, 2: BLUE}, classes={1: "<wood>", 2: "water"})
    labels = write_bands(tmp_path / "labels.tif", (band,), np.uint8(1))
    heights = write_bands(tmp_path / "dem.tif", (Band(),), np.linspace(200, 700, 40, dtype="float32"))
    page = geogen.view(labels, heights, out=tmp_path / "page.html")
    (classes,), (grey,) = (each.values() for each in pictures(page))
    assert (classes == (*RED, 255)).all() and (grey[0, 0, 0], grey[0, -1, 0]) == (0, 255)
    text = page.path.read_text("utf-8")
    assert "&lt;wood&gt;</li>" in text and "water</li>" not in text and "200 (black) to 700" in text


def test_a_far_larger_raster_is_cropped_to_the_other(tmp_path):
    small = write(tmp_path / "small.tif", GRID[180:220, 180:220], BLUE)
    page = geogen.view(write(tmp_path / "large.tif", GRID, RED), small, out=tmp_path / "page.html")
    assert pictures(page)[0]["True colour"].shape == (80, 80, 4) and "cropped" in page.notes[0]


def test_bad_input_is_named_and_leaves_no_page(tmp_path):
    here = write(tmp_path / "here.tif", GRID[:9, :9], RED)
    away = write(tmp_path / "away.tif", GeoBox((9, 9), NORTH_UP, "EPSG:32610"), RED)
    (tmp_path / "cut.pmtiles").write_text("PMT")
    for rasters, name, message in [
        ([here], "page.png", r"ending \.html"),
        ([here, away], "page.html", "do not overlap"),
        ([tmp_path / "none.tif"], "page.html", "no file"),
        ([tmp_path / "cut.pmtiles"], "page.html", "not a PMTiles file"),
    ]:
        with pytest.raises(GeogenError, match=message):
            geogen.view(*rasters, out=tmp_path / name)
    assert not list(tmp_path.glob("*page*"))
