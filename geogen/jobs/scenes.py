"""Opening a scene for `synth`. Nothing here loads the imagery's libraries until there is one."""

import logging
from typing import TYPE_CHECKING

from geogen.aoi.area import Area, located
from geogen.aoi.projections import centre, position
from geogen.errors import InputError

if TYPE_CHECKING:
    from geogen.imagery.colours.reader import SceneReader
    from geogen.imagery.scene import Scene

SCENE_BANDS = ("B04", "B03", "B02", "B08")
SCENE_MARGIN = 1300.0
"""Metres that are fetched beyond the area: the model's context, and the land that continues under cloud."""
_COARSEST_USEFUL = 15.0

log = logging.getLogger("geogen")


def scene_area(scene: Scene) -> Area:
    from geogen.imagery.colours.visible import check_placed

    check_placed(scene)
    return located(scene.grid.extent, f"the extent of {scene.name}")


def scene_reader(scene: Scene, area: Area) -> SceneReader:
    """Refuses a scene that shows none of the area."""
    from geogen.imagery.colours.reader import SceneReader

    reader = SceneReader(scene)
    if not reader.shows(area):
        raise InputError(
            f"{scene.name} has no data in {area.label}: it lies at {position(*centre(scene.grid.extent))}. "
            "Choose an area that the scene shows, or fetch another with --date."
        )
    if scene.is_top_of_atmosphere and not scene.is_display:
        log.info(f"{scene.name} is Level-1C, so a clear day's haze is taken off its colours.")
    if (metres := reader.visible.metres) > _COARSEST_USEFUL:
        log.info(
            f"{scene.name} has pixels of {metres:g} m, which give broad colours but show few houses or trees."
        )
    return reader
