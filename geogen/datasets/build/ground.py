"""Which ground a dataset takes from its imagery, and whether that imagery will do."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from odc.geo import Geometry

from geogen.aoi.area import Area
from geogen.aoi.boxes import typed
from geogen.aoi.projections import WGS84, ground_km2
from geogen.datasets.build.cells import Site, find_sites
from geogen.datasets.folder import Split
from geogen.datasets.build.request import Request
from geogen.errors import InputError
from geogen.imagery.reference.opening import Imagery
from geogen.imagery.reference.sheets import Sheet

VALIDATION_FOLDERS = ("val", "valid", "validation")
COARSEST = {"synth": 2.1, "superres": 1.3}
"""How much imagery may be enlarged. A model trained on more would learn blur."""


def choose_sites(request: Request, parts: Sequence[Imagery], area: Area | None, res: float) -> list[Site]:
    """The area crops the first imagery. Any other is for validation, and stays whole."""

    def sites(sheets: Sequence[Sheet], crop: Area | None, split: Split | None) -> list[Site]:
        keep_small = request.task == "superres" and not request.true_pairs
        return list(find_sites(sheets, res, crop, split, keep_small))

    imagery, *others = parts
    rest = [sheet for sheet in imagery.sheets if not _is_held_out(sheet)] or imagery.sheets
    held = [sheet for sheet in imagery.sheets if _is_held_out(sheet) and rest is not imagery.sheets]
    validation = sites(held, area, "val") + [
        site for part in others for site in sites(part.sheets, None, "val")
    ]
    training = sites(rest, area, "train" if validation or not request.val_share else None)
    if not training:
        assert area
        bounds = shapely.total_bounds([sheet.footprint for sheet in rest])
        raise InputError(
            f"{imagery.description} does not cover {area.label}: it covers {typed(np.round(bounds, 4))}. "
            "Choose an area inside that (longitude comes first), or other imagery."
        )
    for site in training + validation:
        _check_sharpness(site, res, COARSEST[request.task])
    return training + validation


def check_placed(imagery: Imagery, pictures_would_do: bool, res: float | None) -> None:
    """Plain pictures are taken to be at `res`. One with coordinates but no CRS may not be, and is refused."""
    for sheet in imagery.sheets:
        plain = pictures_would_do and sheet.grid.transform.is_identity
        if sheet.grid.crs is None and not (plain and res):
            or_else = " For plain pictures, state their metres a pixel with --res." if plain else ""
            raise InputError(
                f"{sheet.name} has no CRS or no georeferencing, so its ground is unknown. Keep its .aux.xml "
                f"or .prj beside it, or assign them in QGIS or with `gdal_edit -a_srs`.{or_else}"
            )


def check_size(sites: Sequence[Site], limit_km2: float) -> None:
    """Sheets may lie far apart, so it is each site's own box that counts."""
    if not limit_km2 > 0:
        raise InputError(f"--max-area must be a positive number of km², not {limit_km2}.")
    km2 = math.fsum(ground_km2(Geometry(site.outline.envelope, WGS84)) for site in sites if site.outline)
    if km2 > limit_km2:
        raise InputError(
            f"The imagery is too large: it spans {km2:,.1f} km², and the limit is {limit_km2:,.10g} km². "
            "Crop it with --bbox or --aoi, or raise the limit with --max-area."
        )


def _is_held_out(sheet: Sheet) -> bool:
    return any(folder in VALIDATION_FOLDERS for folder in sheet.name.lower().split("/")[:-1])


def _check_sharpness(site: Site, res: float, coarsest: float) -> None:
    for sheet in (sheet for layer in site.layers for sheet in layer if site.outline):
        if (metres := min(sheet.pixel_metres)) > coarsest * res:
            raise InputError(
                f"{sheet.name} has pixels of {metres:.3g} m, too coarse to teach detail at {res:g} m. "
                f"Give finer aerial imagery, or --res {metres:.2g}."
            )
