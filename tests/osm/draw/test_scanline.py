import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize

from geogen.core.landcover import paint
from geogen.osm.draw.scanline import Edges, fill, join
from geogen.osm.draw.strokes import dash, stroke


def edges_of(coords, owner):
    points = np.array([complex(*point) for point in coords])
    return Edges(points[:-1], points[1:], np.full(len(points) - 1, owner))


def outlines(polygons):
    rings = [shapely.get_rings(shapely.orient_polygons(polygon)) for polygon in polygons]
    return join(edges_of(ring.coords, owner) for owner, group in enumerate(rings, 1) for ring in group)


@given(st.integers(0, 2**32))
def test_overlapping_polygons_with_holes_match_gdal(seed):
    random = np.random.default_rng(seed)
    hulls = [shapely.MultiPoint(random.uniform(-30, 110, (6, 2))).convex_hull for _ in range(6)]
    polygons = [hull - shapely.affinity.scale(hull, 0.4, 0.4, origin="centroid") for hull in hulls]
    expected = rasterize(zip(polygons, range(1, 7), strict=True), (64, 80))
    assert (fill(outlines(polygons), (64, 80)) != expected).mean() < 0.002  # centres right on an edge


@given(
    st.lists(st.tuples(st.integers(-40, 160), st.integers(-40, 160)), min_size=3, max_size=9),
    st.integers(1, 50),
)
def test_a_window_is_a_crop_even_when_edges_pass_through_centres(halves, offset):
    ring = np.array([*halves, halves[0]]) / 2
    whole = fill(edges_of(ring, 1), (64, 64))
    assert np.array_equal(fill(edges_of(ring - offset, 1), (10, 10)), whole[offset:, offset:][:10, :10])


@pytest.mark.parametrize("round_ends", [False, True])
def test_a_stroke_is_the_buffered_line(round_ends):
    line = shapely.LineString([(20, 20), (100, 35), (40, 70), (41, 70), (110, 110)])
    drawn = fill(stroke(edges_of(line.coords, 1), np.array([0, 12.0]), np.full(2, round_ends)), (128, 128))
    expected = rasterize([line.buffer(6, cap_style="round" if round_ends else "flat")], (128, 128))
    assert (drawn != expected).sum() < 0.01 * expected.sum()


def test_dashes_keep_their_rhythm_round_corners():
    dashes = dash(edges_of([(0, 0), (12, 0), (12, 12)], 0), np.array([[4.0, 6.0]]), (-1, -1, 99, 99))
    assert dashes.start == pytest.approx([0, 10, 12, 12 + 8j])
    assert dashes.end == pytest.approx([4, 12, 12 + 2j, 12 + 12j])


def test_paint_averages_each_pixels_samples():
    random = np.random.default_rng(0)
    regions, colours = random.integers(0, 2, (20, 30), np.int32), random.integers(0, 256, (2, 5), np.uint8)
    expected = np.floor(colours[regions].reshape(10, 2, 15, 2, 5).mean(axis=(1, 3)) + 0.5)
    assert np.array_equal(paint(regions, colours), expected)
