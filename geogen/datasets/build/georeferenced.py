"""A dataset from sheets of imagery: sites, their maps or scenes, cells, chips."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from geogen import __version__
from geogen.aoi.area import Area
from geogen.core import web
from geogen.core.progress import Progress
from geogen.datasets.build.cells import divide
from geogen.datasets.build.chips import build_chips
from geogen.datasets.build.cutting import Cutter
from geogen.datasets.build.ground import check_placed, check_real, check_size, choose_sites
from geogen.datasets.build.maps import open_maps
from geogen.datasets.build.request import DEFAULT_RES, Request
from geogen.datasets.build.scenes import fetched_scenes, paired, pixel_metres
from geogen.datasets.build.writer import STAGING, finish, new_dataset
from geogen.datasets.folder import Dataset
from geogen.imagery.opening import open_scene
from geogen.imagery.reference.opening import Imagery, local_path, open_imagery
from geogen.imagery.reference.reader import SheetReader
from geogen.imagery.scene import Scene
from geogen.imagery.stac.dates import parse_dates
from geogen.networks.interface import SCALE


def build(request: Request, area: Area | None, out: Path, overwrite: bool, progress: Progress) -> Dataset:
    scene = None if request.scene is None else open_scene(request.scene, request.bands)
    res = round(pixel_metres(scene) / SCALE, 2) if scene else request.res or DEFAULT_RES[request.task]
    parts = _open_parts(request, area, res)
    sheets = [sheet for part in parts for sheet in part.sheets]
    sites = choose_sites(request, parts, area, res)
    check_size(sites, request.limit_km2)
    maps = {}
    scenes: dict[int, Scene] = {}
    if scene:
        sites, scenes = paired(sites, [scene] * len(sites))
    if request.mapped:
        maps = open_maps(sites, res, request.osm, request.overpass_url, parts[0].description)

    settings = _settings(request, parts, area, scene) | {
        "val_share": request.val_share if sites[0].split is None else None,
        "map": next((source.description for source in maps.values()), None),
    }
    stamps = [sheet.stamp for sheet in sheets] + [source.fingerprint for source in maps.values()]
    stamps += [source.stamp for source in scene.sources] if scene else []
    unnamed = area and area.geometry.wkt, request.bands, request.catalog
    fingerprint = repr([__version__, request.task, res, settings, stamps, unnamed])
    with new_dataset(out, overwrite, fingerprint) as draft:
        with ExitStack() as opened:
            if request.date is not None:
                fetched = fetched_scenes(sites, request, draft / STAGING, progress)
                sites, scenes = paired(sites, fetched)
            for each in scenes.values():
                opened.callback(each.close)
            reader = opened.enter_context(closing(SheetReader(sheets)))
            cutter = Cutter(request.task, request.name, res, reader, maps, scenes)
            records, account = build_chips(
                cutter, divide(sites, request.val_share), request.val_share, draft, progress
            )
        own = [sheet.credit or f"Imagery from {part.description}" for part in parts for sheet in part.sheets]
        credits = [
            *(request.credits or own),
            *(source.credit for source in maps.values()),
            *(credit for each in scenes.values() for credit in each.credits),
        ]
        made = Dataset(out, request.name, request.task, res, records, list(dict.fromkeys(credits)))
        return finish(made, draft, settings | account)


def _open_parts(request: Request, area: Area | None, res: float) -> list[Imagery]:
    """The imagery, then any that was named for validation."""
    if area and not local_path(request.imagery):
        area.check_size(request.limit_km2)
    needs_no_place = not (request.true_pairs or request.mapped or area)
    unplaced = needs_no_place and request.res is not None
    parts = [open_imagery(request.imagery, area, res, unplaced, request.collection, request.date)]
    if request.val is not None:
        parts.append(open_imagery(request.val, None, res, unplaced))
    for part in parts:
        check_real(part)
        check_placed(part, needs_no_place, request.res)
    return parts


def _settings(
    request: Request, parts: list[Imagery], area: Area | None, scene: Scene | None
) -> dict[str, Any]:
    """For the manifest, so with no folder and no secret."""
    return {
        "imagery": parts[0].description,
        "val": parts[1].description if parts[1:] else None,
        "area": area and area.label,
        "scene": scene and scene.name,
        "date": None if request.date is None else str(parse_dates(request.date)),
        "catalog": request.catalog and web.host(request.catalog),
    }
