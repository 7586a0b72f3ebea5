"""The Sentinel-2 scene of each site of a dataset of true pairs: the user's own, or fetched."""

from collections.abc import Sequence
from pathlib import Path

from geogen.core.progress import Progress
from geogen.datasets.build.cells import Site
from geogen.datasets.build.request import Request
from geogen.datasets.build.true_pairs import on_scene_grid
from geogen.errors import InputError
from geogen.imagery.opening import open_scene
from geogen.imagery.scene import Scene

CREDIT = "Contains modified Copernicus Sentinel data"


def pixel_metres(scene: Scene) -> float:
    """The pixel size of a scene that can be paired."""
    if scene.metadata.pixel_size is None:
        raise InputError(f"{scene.name} has no CRS, so it cannot be laid on the imagery. Assign it one.")
    if None in scene.slots[:3]:
        raise InputError(
            f"{scene.name} lacks red, green or blue. Give B04, B03 and B02, or name them with --bands."
        )
    return scene.metadata.pixel_size


def fetched_scenes(sites: Sequence[Site], request: Request, folder: Path, progress: Progress) -> list[Scene]:
    """The clearest scene of each site. Those that an earlier run put in `folder` are kept."""
    files = [folder / f"scene-{number}.tif" for number in range(len(sites))]
    for site, file in zip(sites, files, strict=True):
        assert site.outline and request.date is not None
        if not file.exists():
            request.fetch(
                bbox=site.outline.bounds,
                date=request.date,
                catalog=request.catalog,
                out=file,
                max_area=request.max_area,
                as_array=False,
                progress=progress,
            )
    return [open_scene(file) for file in files]


def paired(sites: Sequence[Site], scenes: Sequence[Scene]) -> tuple[list[Site], dict[int, Scene]]:
    """The sites that their scenes cover, each on its scene's grid; and those scenes by position."""
    moved = [(on_scene_grid(site, scene), scene) for site, scene in zip(sites, scenes, strict=True)]
    kept = [(site, scene) for site, scene in moved if site]
    if missed := {site.split for site in sites} - {site.split for site, _ in kept}:
        which = "validation imagery" if missed == {"val"} else "imagery"
        raise InputError(f"{scenes[0].name} does not cover the {which}. Give a scene of the same ground.")
    return [site for site, _ in kept], {number: scene for number, (_, scene) in enumerate(kept)}
