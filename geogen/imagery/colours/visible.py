"""Any scene's visible bands as display colour, in pixels like Sentinel-2's."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi.projections import centre, ground_scale
from geogen.core.display import display_colour
from geogen.core.masks import Mask
from geogen.errors import InputError
from geogen.imagery.colours.tiles import Tiles
from geogen.imagery.scene import WHITE_REFLECTANCE, Scene
from geogen.imagery.sentinel2.bands import CLASSES
from geogen.mosaic.job import Window

SENSOR_PIXEL = 10.0
"""In metres, as is all else here."""
_SENSOR_BLUR = 5.25
_OWN_BLUR = 0.45
"""Of any camera, in its own pixels."""
_BLUR_RADIUS = 2
_COARSEST_AERIAL = 2.0
_CLEAR_AIR = {"B04": (0.02, 0.86), "B03": (0.037, 0.8), "B02": (0.065, 0.75), "B08": (0.008, 0.88)}
"""The reflectance that the air adds on a clear day, and the share of the ground's that it lets through."""


class Visible(NamedTuple):
    """A window of a scene."""

    colour: NDArray[np.float32]
    """(rows, columns, 3), from 0 to 255."""
    present: Mask
    infrared: NDArray[np.float32] | None
    shortwave: NDArray[np.float32] | None
    """Both in the units of `colour`."""
    classes: NDArray[np.float32] | None
    """Sentinel-2's scene classes."""


def pixel_metres(grid: GeoBox) -> tuple[float, float]:
    """A pixel's height and width on the ground, to three figures so that crops of one scene agree."""
    assert grid.crs is not None
    along_x, along_y = ground_scale(grid.crs, *centre(grid.extent))
    a, b, _, d, e, _ = grid.affine[:6]
    height, width = (float(f"{math.hypot(x * along_x, y * along_y):.3g}") for x, y in ((b, e), (a, d)))
    return height, width


def check_placed(scene: Scene) -> None:
    if scene.grid.crs is None or scene.grid.affine.is_identity:
        raise InputError(
            f"{scene.name} is not georeferenced, so it cannot be laid on the map. "
            "Give it a coordinate system and a transform (gdal_edit can)."
        )


def visible_bands(scene: Scene) -> list[int]:
    """The indexes of red, green and blue."""
    indexes = [index for index in scene.slots[:3] if index is not None]
    if len(indexes) < 3:
        has = ", ".join(band.id or band.info.name or "unnamed" for band in scene.bands)
        raise InputError(
            f"{scene.name} lacks red, green or blue: its bands are {has}. "
            "Give a picture that has all three, or name its bands with --bands."
        )
    return indexes


def shown(scene: Scene, indexes: list[int], values: NDArray[np.float32]) -> NDArray[np.float32]:
    """(3, rows, columns) stored values of these bands, as display colour."""
    black, white = np.array([scene.levels[index] for index in indexes], np.float32).T[..., None, None]
    share = (values - black) / (white - black)
    if scene.is_display:
        return 255 * share.clip(0, 1)
    reflectance = WHITE_REFLECTANCE * share
    if scene.is_top_of_atmosphere:
        air = [_CLEAR_AIR.get(scene.bands[index].id or "", (0, 1)) for index in indexes]
        glow, passed = np.array(air, np.float32).T[..., None, None]
        reflectance = (reflectance - glow) / passed
    return display_colour(reflectance)


class VisibleScene:
    """Finer pixels are averaged and blurred as the satellite would. Safe in threads, and to pickle."""

    def __init__(self, scene: Scene) -> None:
        check_placed(scene)
        self.scene, self._bands = scene, visible_bands(scene)
        own = pixel_metres(scene.grid)
        self._factors = down, across = [max(1, int(SENSOR_PIXEL / size + 0.25)) for size in own]
        height, width = scene.grid.shape.yx
        shape = (-(-height // down), -(-width // across))
        self.grid = GeoBox(shape, scene.grid.affine @ Affine.scale(across, down), scene.grid.crs)
        self.metres = round(math.sqrt(own[0] * down * own[1] * across), 1)
        self.is_aerial = max(own) < _COARSEST_AERIAL
        self._sigmas = [
            0 if scene.is_sentinel2 else _missing_blur(size, size * factor)
            for size, factor in zip(own, self._factors, strict=True)
        ]
        ids = {band.id: index for index, band in enumerate(scene.bands)}
        self._others = (None,) * 3 if self.is_aerial else (scene.slots[3], ids.get("B11"), ids.get(CLASSES))
        self.has_classes = self._others[2] is not None
        self.whole = Window(0, 0, *shape)
        self._tiles = Tiles(self._tile, self.whole, max(4, min(256, 1024 // max(self._factors))), 7)

    def read(self, window: Window) -> Visible:
        """Nothing is present beyond the scene's edge."""
        wide = window.padded(_BLUR_RADIUS)
        planes = self._tiles.read(wide)
        if any(self._sigmas):
            rows, columns = (cv2.getGaussianKernel(2 * _BLUR_RADIUS + 1, max(s, 0.01)) for s in self._sigmas)
            blurred = cv2.sepFilter2D(planes[..., :4].copy(), -1, columns, rows)
            planes[..., :3] = planes[..., 3:4] * blurred[..., :3] / np.maximum(blurred[..., 3:], 1e-6)
        planes = planes[window.within(wide)]
        others = (None if index is None else planes[..., at] for at, index in enumerate(self._others, 4))
        return Visible(planes[..., :3], planes[..., 3] > 0, *others)

    def _tile(self, square: Window) -> NDArray[np.float32]:
        """(rows, columns, 7): red, green, blue, whether they are present, then the other bands."""
        (down, across), bands, (row, column, height, width) = self._factors, self._bands, square
        window = Window(row * down, column * across, height * down, width * across)
        others = {at: index for at, index in enumerate(self._others, 4) if index is not None}
        read = self.scene.read(window, [*bands, *others.values()])
        usable = [read[index].usable for index in bands]
        if self.scene.is_display:  # dark ground may have one band at 0, but only a gap has all three
            present = np.any([each & (read[i].values != 0) for i, each in zip(bands, usable, strict=True)], 0)
        else:
            present = np.all(usable, 0)

        def reduced(values: NDArray[np.generic]) -> NDArray[np.float32]:
            kept = np.where(present, values, 0).astype(np.float32)
            return np.asarray(cv2.resize(kept, (width, height), interpolation=cv2.INTER_AREA), np.float32)

        share = reduced(present)
        means = np.nan_to_num([reduced(read[index].values) for index in bands]) / np.maximum(share, 1e-6)
        tile = np.zeros((7, height, width), np.float32)
        tile[:3], tile[3] = shown(self.scene, bands, means), 1
        for at, index in others.items():
            band = read[index]
            rows = band.rows.under(0, window.height, 1)[down // 2 :: down]
            columns = band.columns.under(0, window.width, 1)[across // 2 :: across]
            tile[at] = np.where(band.usable, band.values, 0)[np.ix_(rows, columns)]
            if self.scene.bands[index].id != CLASSES:
                tile[at] = shown(self.scene, [index] * 3, tile[[at] * 3])[0]
        return np.ascontiguousarray((tile * (share >= 0.5)).transpose(1, 2, 0))


def _missing_blur(own: float, reduced: float) -> float:
    """The Gaussian's sigma, in reduced pixels, that leaves them as soft as the satellite's."""
    return math.sqrt(max(0, _SENSOR_BLUR**2 - reduced**2 / 12 - (_OWN_BLUR * own) ** 2)) / reduced
