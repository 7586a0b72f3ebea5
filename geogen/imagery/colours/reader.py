"""From a scene to what the model is given for one window."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.features import geometry_mask
from shapely.affinity import affine_transform, translate

from geogen.aoi.area import Area
from geogen.core.masks import Mask, grown
from geogen.errors import InputError
from geogen.imagery.colours import clouds
from geogen.imagery.colours.filters import continued, distance_to, smoothstep
from geogen.imagery.colours.tiles import Tiles
from geogen.imagery.colours.visible import Visible, VisibleScene
from geogen.imagery.scene import Scene
from geogen.mosaic.job import Window
from geogen.mosaic.windows import split
from geogen.networks.interface import SCENE_CELL, SceneColours

FADE = 70.0
"""Metres over which the scene gives way to the map."""
CONTINUATION = 800.0
"""Metres over which the land's colour gives way to the style's."""
_AERIAL_CONTINUATION = 200.0  # each metre more is dear to read
_CUBIC_RADIUS = 3
_MID_GREY = 115.0
_WATER_CLASS = 6


class Sight(NamedTuple):
    colours: SceneColours
    seen: Mask
    """For each cell, whether the ground was observed."""


class SceneReader:
    """Safe in threads, and to pickle. A cell is the same in whichever window it is read."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.visible = scene, VisibleScene(scene)
        self._hidden = Tiles(self._clouds, self.visible.whole, 256, 1)

    def read(self, geobox: GeoBox) -> Sight:
        """`geobox` is made of whole cells of `SCENE_CELL` pixels."""
        shape = (geobox.height // SCENE_CELL, geobox.width // SCENE_CELL)
        places = self._places(GeoBox(shape, geobox.affine @ Affine.scale(SCENE_CELL), geobox.crs))
        (left, top), (right, bottom) = np.floor(places.min((0, 1))), np.floor(places.max((0, 1)))
        under = Window(int(top), int(left), int(bottom - top) + 1, int(right - left) + 1).padded(
            _CUBIC_RADIUS
        )
        planes = self._planes(under)
        places = (places - (under.column, under.row)).astype(np.float32)
        colour = cv2.remap(planes[..., :-3].copy(), places, None, cv2.INTER_CUBIC)
        shares = cv2.remap(planes[..., -3:].copy(), places, None, cv2.INTER_LINEAR)
        clear, near, seen = np.ascontiguousarray(shares.transpose(2, 0, 1))
        bands = np.ascontiguousarray(colour.clip(0, 255).transpose(2, 0, 1), np.float32)
        return Sight(SceneColours(bands[:3], clear, near, *bands[3:]), seen > 0.5)

    def shows(self, area: Area) -> bool:
        """Whether the scene has any pixel in the area, clear or not."""
        grid = self.visible.grid
        assert grid.crs is not None
        try:
            outline = area.in_crs(grid.crs).geom
        except InputError:  # it lies beyond what the scene's projection can show
            return False
        turns = (-360, 0, 360) if grid.crs.geographic else (0,)
        outline = shapely.union_all([translate(outline, turn) for turn in turns])
        outline = affine_transform(outline, (~grid.affine).to_shapely())
        outline &= shapely.box(0, 0, grid.width, grid.height)
        if not outline.area:
            return False
        left, top, right, bottom = outline.bounds
        under = Window(int(top), int(left), math.ceil(bottom) - int(top), math.ceil(right) - int(left))
        for part in split(under, 16 if self.visible.is_aerial else 256).values():
            corner = Affine.translation(part.column, part.row)
            inside = geometry_mask([outline], part[2:], corner, all_touched=True, invert=True)
            if inside.any() and self.visible.read(part).present[inside].any():
                return True
        return False

    def _places(self, cells: GeoBox) -> NDArray[np.float64]:
        """(rows, columns, 2): the scene's column and row at each cell's centre."""
        grid = self.visible.grid
        assert cells.crs and grid.crs
        x, y = cells.pix2wld(*np.meshgrid(np.arange(cells.width) + 0.5, np.arange(cells.height) + 0.5))
        if cells.crs != grid.crs:
            x, y = cells.crs.transformer_to_crs(grid.crs)(x, y)
        if grid.crs.geographic:  # a scene may run past 180°
            middle = (grid.boundingbox.left + grid.boundingbox.right) / 2
            x = x + 360 * np.round((middle - x) / 360)
        # Sixty-fourths are exact in single precision, whatever is subtracted from them.
        return np.round((np.dstack(grid.wld2pix(x, y)) - 0.5) * 64) / 64

    def _planes(self, window: Window) -> NDArray[np.float32]:
        """(rows, columns, planes): colour with any near infrared, then clear, near and seen."""
        metres = self.visible.metres
        fade = max(FADE / metres, 1.5)
        close = window.padded(math.ceil(fade) + 1)
        view, hidden = self._classified(close)
        if view.present.all() and not hidden.any():
            colour = _light(view)[window.within(close)]
            return np.dstack([colour, np.ones_like(colour[..., :3])])

        reach = max(math.ceil((_AERIAL_CONTINUATION if self.visible.is_aerial else CONTINUATION) / metres), 4)
        wide = window.padded(reach + math.ceil(fade) + 2)
        view, hidden = self._classified(wide)
        seen = view.present & ~hidden
        # A picture's last pixels are often darkened by its collar.
        trusted = seen & ~grown(~view.present, 1)
        # Cloud spoils the ground beside it. At a plain edge all is used, and the fade lies beyond.
        unspoilt, away = smoothstep(distance_to(hidden) / fade), distance_to(seen)
        weights = trusted * (0.02 + unspoilt**2) * np.where(_is_water(view), 0.02, 1)
        radii = tuple(max(1, reach // part) for part in (40, 16, 6, 2))
        clear = unspoilt * smoothstep(1 - away / fade)
        light = _light(view)
        colour = continued(light, weights, radii, _MID_GREY)
        colour += (light - colour) * (seen * unspoilt)[..., None]
        near = smoothstep(1.25 - 1.5 * away / reach)
        return np.dstack([colour, clear, near, seen])[window.within(wide)].astype(np.float32)

    def _classified(self, window: Window) -> tuple[Visible, Mask]:
        """With where cloud or its shadow lies. Aerial photos are flown under clear skies."""
        view = self.visible.read(window)
        if self.visible.is_aerial:
            return view, np.zeros_like(view.present)
        return view, self._hidden.read(window)[..., 0] > 0

    def _clouds(self, square: Window) -> NDArray[np.float32]:
        visible = self.visible
        wide = square.padded(clouds.reach(visible.metres, has_classes=visible.has_classes)).clipped(
            visible.whole
        )
        hidden = clouds.hidden_ground(visible.read(wide), visible.metres)
        return hidden[square.within(wide)][..., None].astype(np.float32)


def _light(view: Visible) -> NDArray[np.float32]:
    return view.colour if view.infrared is None else np.dstack([view.colour, view.infrared])


def _is_water(view: Visible) -> Mask:
    if view.classes is not None:
        return view.classes == _WATER_CLASS
    return np.zeros_like(view.present) if view.infrared is None else view.infrared < view.colour[..., 1]
