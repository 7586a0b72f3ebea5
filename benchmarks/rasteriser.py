"""Time geogen's rasteriser against `rasterio.features.rasterize`, on one window of a map.

    python -m benchmarks.rasteriser town.osm.pbf LONGITUDE LATITUDE

Both draw the same mapped features, with lines at their width, into 2048 x 2048 samples of half a metre.
"""

import argparse
import time
import timeit
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from odc.geo.geom import point
from rasterio.features import rasterize

from geogen.core.landcover import SUPERSAMPLING
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.view import LONLAT, View, transformer
from geogen.osm.opening import open_map


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", type=Path)
    parser.add_argument("place", type=float, nargs=2)
    arguments = parser.parse_args()
    x, y = arguments.place
    window = GeoBox.from_geopolygon(point(x, y, LONLAT).to_crs("utm").buffer(511.5), resolution=1)
    source = open_map(window, osm=arguments.map)
    view, samples = View(window, source.plane), window.zoom_out(1 / SUPERSAMPLING)
    features = Placed.of(source.data.features(view.lonlat_boxes(20)), view).features

    def ours() -> NDArray[np.int32]:
        return view.fill(Placed.of(features, view).outlines(view.bounds(0)).shifted(1))

    def gdal() -> NDArray[np.int32]:
        to_plane, is_line = transformer(LONLAT, view.plane.crs).transform, features.widths > 0
        shapes = shapely.transform(features.geometries, to_plane, interleaved=False)
        shapes[is_line] = shapely.buffer(shapes[is_line], features.widths[is_line] / 2, quad_segs=3)
        numbered = zip(shapes, range(1, len(shapes) + 1), strict=True)
        return np.asarray(rasterize(numbered, samples.shape.yx, transform=samples.affine, dtype="int32"))

    print(f"{len(features):,} features; {(ours() == gdal()).mean():.2%} of samples agree")
    for name, draw in (("geogen", ours), ("rasterio", gdal)):
        print(
            f"{name:<10}{min(timeit.repeat(draw, timer=time.process_time, number=1)) * 1000:6.0f} ms of CPU"
        )


if __name__ == "__main__":
    main()
