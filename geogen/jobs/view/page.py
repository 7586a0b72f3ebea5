"""One HTML file that holds its pictures and its map library, and asks nothing of the network."""

import base64
import io
import json
import math
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray
from odc.geo.crs import CRS
from odc.geo.geobox import GeoBox
from PIL import Image

from geogen.aoi.projections import centre, ground_scale, local_crs
from geogen.core.progress import Progress
from geogen.errors import InputError
from geogen.imagery.sources import is_generated
from geogen.jobs.view.layers import NDVI, NDVI_COLOURS, Layer
from geogen.jobs.view.reading import LONGEST_SIDE
from geogen.mosaic.job import Window
from geogen.mosaic.remap import remapped
from geogen.mosaic.windows import split

PAGE_PIXELS = 20e6
"""Of all the pictures of a page together."""
MOST_PIXELS = 4096**2
"""Of one picture. Phones decode no larger one."""
_LOSSLESS_PIXELS = 300_000
_QUALITY = 88
_WIDEST_ZONE = 20
"""Degrees of longitude. A wider raster has no one scale, and stays in degrees."""
_CONTEXT = 0.5
"""How far a raster is shown beyond the other one, as a share of that one's longer side."""


def shown_parts(grids: Sequence[GeoBox], names: Sequence[str]) -> list[Window]:
    """The pixels of each raster that the page shows: of two, those near the ground that they share."""
    wholes = [Window(0, 0, grid.height, grid.width) for grid in grids]
    if len(grids) == 1:
        return wholes
    if [grid.crs is None for grid in grids].count(True) == 1:
        raise InputError(
            f"Only one of {' and '.join(names)} has a CRS, so they cannot be laid over each other."
        )
    parts = []
    for grid, other, whole in zip(grids, reversed(grids), wholes, strict=True):
        outline = other.footprint(grid.crs) if grid.crs and grid.crs != other.crs else other.extent
        left, top, right, bottom = np.nan_to_num(
            outline.transform(grid.wld2pix).geom.bounds, posinf=1e12, neginf=-1e12
        ).tolist()
        near = Window(math.floor(top), math.floor(left), math.ceil(bottom - top), math.ceil(right - left))
        if 0 in near.clipped(whole)[2:]:
            raise InputError(
                f"{' and '.join(names)} do not overlap. Give two rasters of one place, or only one."
            )
        parts.append(near.padded(math.ceil(_CONTEXT * max(near[2:]))).clipped(whole))
    return parts


def render_page(layers: Sequence[Layer], notes: Sequence[str], progress: Progress) -> str:
    crs, metres = _projection(layers[0].reduced.grid)
    origin = _north_up(layers[0].reduced.grid, crs).affine
    total, placed = sum(len(layer.paints) for layer in layers), list[dict[str, Any]]()
    for layer in layers:
        grid, pictures = _north_up(layer.reduced.grid, crs), dict[str, str]()
        for view in layer.paints:
            progress("Drawing", len(pictures) + sum(len(each["pictures"]) for each in placed), total)
            pictures[view] = _data_url(_warped(layer, view, grid), layer.classes)
        # Without a CRS, rows run down the page whichever way the transform counts them.
        down = -1 if origin.e > 0 else 1
        corners = [grid.pix2wld(0, 0), grid.pix2wld(grid.width, grid.height)]
        bounds = [[(y - origin.f) * down * (metres or 1), (x - origin.c) * (metres or 1)] for x, y in corners]
        pixel = abs(grid.affine.a) * (metres or 1)
        placed.append({"name": layer.name, "bounds": bounds, "pixel": pixel, "pictures": pictures})
    progress("Drawing", total, total)

    views = list(dict.fromkeys(view for layer in layers for view in layer.paints))
    credits = dict.fromkeys(filter(None, (credit for layer in layers for credit in layer.credits)))
    generated = [layer.name for layer in layers if is_generated(layer.tags)]
    assets = files(__package__)
    return Template(assets.joinpath("page.html").read_text("utf-8")).substitute(
        {
            name.replace(".", "_").replace("/", "_"): assets.joinpath(name).read_text("utf-8")
            for name in (
                "page.css",
                "page.js",
                "leaflet/leaflet.css",
                "leaflet/leaflet.js",
                "leaflet/LICENSE",
            )
        },
        title=escape(" | ".join(layer.name for layer in layers)),
        names="".join(map(_name, layers)),
        notice=f'<p id="notice"><b>Generated imagery</b>: {escape(", ".join(generated))}. '
        "Its detail is plausible, not observed.</p>"
        if generated
        else "",
        views="".join(f"<option>{view}</option>" for view in views),
        legends=_legends(layers, NDVI in views),
        notes="".join(f"<p>{escape(note)}</p>" for note in notes),
        credits=escape(" · ".join(credits)),
        data=json.dumps({"layers": placed, "metres": bool(metres)}).replace("<", "\\u003c"),
    )


def _projection(grid: GeoBox) -> tuple[CRS | None, float | None]:
    """The page's CRS and the metres of ground in its unit: the raster's own, unless that distorts shapes."""
    if grid.crs is None or not (grid.crs.projected or grid.crs.geographic):
        return grid.crs, None
    if grid.crs.geographic and grid.boundingbox.span_x > _WIDEST_ZONE:
        return grid.crs, None
    longitude, latitude = centre(grid.extent)
    crs = grid.crs
    if crs.geographic or not math.isclose(*ground_scale(crs, longitude, latitude), rel_tol=0.01):
        crs = local_crs(longitude, latitude)
    return crs, ground_scale(crs, longitude, latitude)[0]


def _north_up(grid: GeoBox, crs: CRS | None) -> GeoBox:
    if crs is None or (grid.crs == crs and grid.axis_aligned and grid.affine.a > 0 > grid.affine.e):
        return grid
    outline = grid.footprint(crs)
    box = outline.boundingbox
    least = max(math.sqrt(box.span_x * box.span_y / MOST_PIXELS), max(box.span_x, box.span_y) / LONGEST_SIDE)
    pixel = max(math.sqrt(outline.area / math.prod(grid.shape)), least)
    return GeoBox.from_bbox(box, resolution=pixel, tight=True)


def _warped(layer: Layer, view: str, grid: GeoBox) -> NDArray[np.uint8]:
    rgba, source = layer.picture(view), layer.reduced.grid
    if grid is source:
        return rgba
    warped = np.zeros((4, *grid.shape.yx), np.uint8)
    whole, full = Window(0, 0, *grid.shape.yx), Window(0, 0, *source.shape.yx)
    for part in split(whole, 1024).values():
        warped[:, *part.within(whole)] = remapped(
            source, part.on(grid), lambda window: rgba[:, *window.within(full)], nearest=layer.classes
        )
    return warped


def _data_url(rgba: NDArray[np.uint8], classes: bool) -> str:
    picture, file = Image.fromarray(rgba.transpose(1, 2, 0)), io.BytesIO()
    if classes or rgba[0].size <= _LOSSLESS_PIXELS:
        picture.save(file, "WEBP", lossless=True, quality=20, method=1)
    else:
        picture.save(file, "WEBP", quality=_QUALITY, method=2)
    return f"data:image/webp;base64,{base64.b64encode(file.getbuffer()).decode()}"


def _name(layer: Layer) -> str:
    mark = " <mark>generated</mark>" if is_generated(layer.tags) else ""
    return f"<p><span>{escape(layer.name)}</span>{mark}</p>"


def _legends(layers: Sequence[Layer], ndvi: bool) -> str:
    def legend(colours: dict[str, tuple[int, ...]], attributes: str) -> str:
        items = (
            f'<li><i style="background:rgb{colour}"></i>{escape(name)}</li>'
            for name, colour in colours.items()
        )
        return f'<ul class="legend" {attributes}>{"".join(items)}</ul>' if colours else ""

    ramp = {f"{value:g}": tuple(colour) for value, colour in NDVI_COLOURS.items() if ndvi}
    classes = {name: colour for layer in layers for name, colour in layer.legend.items()}
    return legend(ramp, 'id="ndvi" aria-label="NDVI"') + legend(classes, 'aria-label="Classes"')
