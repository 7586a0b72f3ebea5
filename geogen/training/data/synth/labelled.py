"""Model-labelled maps, which make imagery with no map into pairs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from geogen.core.hashing import salted
from geogen.core.landcover import COVER_INDEX, SUPERSAMPLING, Layout
from geogen.datasets.folder import MAP_MARGIN, Chip
from geogen.errors import InputError
from geogen.networks.card import ModelFolder
from geogen.networks.compact.synth import LABELLER
from geogen.networks.weights import stored_weights
from geogen.training.data.crops import Item
from geogen.training.data.synth.labeller import ROAD, ROOF, WOOD, Labeller
from geogen.training.data.synth.tints import true_colour
from geogen.training.losses.features import Features

_GROUND = ("farmland", "open", "residential", "forest", "minor_road")
_FIELD_AREA, _SMALLEST_ROOF, _SMALLEST_ROAD = 10_000, 25, 150
_GARDEN, _OUTSKIRTS = 18, 40
"""Distances from a building, in metres."""
_SMOOTHEST_WOOD, _FAINTEST_WALL = 0.04, 0.075
"""Changes of brightness from one pixel to the next, as a share."""
_BOXY = 0.68
"""A roof that fills this share of the rectangle around it is drawn as a rectangle."""

log = logging.getLogger("geogen")


@dataclass(frozen=True)
class LabelledItem(Item):
    likelihoods: NDArray[np.uint8]
    """The labeller's."""

    def read(self) -> Chip:
        chip = super().read()
        name = f"{self.dataset.path.name}/{self.record.id}"
        return replace(
            chip, layout=labelled_layout(self.likelihoods, true_colour(chip), self.dataset.res, name)
        )


def labeller_for(
    items: Sequence[Item], start: ModelFolder | None, features: Features, device: torch.device
) -> Labeller:
    """That of the model to tune, or else one that is trained now on the chips that have a map."""
    labeller = Labeller().to(device)
    if start and start.card.takes_scene:
        with stored_weights(start.path) as tensors:
            own = {
                name.removeprefix(LABELLER): value
                for name, value in tensors.items()
                if name.startswith(LABELLER)
            }
            labeller.load_state_dict(own)
    elif mapped := [item for item in items if item.read().has_map]:
        log.info("Training the labeller, for imagery that has no map.")
        labeller.learn(mapped, features)
    else:
        raise InputError(
            "This imagery has no map, and the model has not yet learned to label imagery. "
            "Tune the bundled model, or add a dataset that has a map."
        )
    return labeller


def with_labels(items: Sequence[Item], labeller: Labeller, features: Features) -> list[Item]:
    return [
        LabelledItem(item.dataset, item.record, labeller.likelihoods(chip, features))
        if not (chip := item.read()).has_map
        else item
        for item in items
    ]


def labelled_layout(
    likelihoods: NDArray[np.uint8], image: NDArray[np.float32], res: float, name: str
) -> Layout:
    """With a chip's margin, which is bare. `name` tells its polygons from those of other chips."""
    height, width = (side * SUPERSAMPLING for side in image.shape[:2])
    sample_area = (res / SUPERSAMPLING) ** 2
    # The labeller knows three towns. Elsewhere it takes sand for roofs and crops for woods,
    # but neither has the edges of the real thing.
    slopes = [cv2.Sobel(image, -1, *axis, scale=1 / 8) for axis in ((0, 1), (1, 0))]
    edges = np.hypot(*slopes).max(2) / (image.mean(2) + 60)
    roughness = cv2.resize(cv2.GaussianBlur(edges, (0, 0), 6), likelihoods.shape[1::-1])
    likelihoods = likelihoods.copy()
    likelihoods[..., WOOD] = cv2.GaussianBlur(
        likelihoods[..., WOOD] * (roughness > _SMOOTHEST_WOOD), (0, 0), 5
    )
    # Each likelihood is that of the first pixel in its square of four.
    fine = cv2.resize(likelihoods, None, fx=2 * SUPERSAMPLING, fy=2 * SUPERSAMPLING)
    fine = np.pad(fine, ((0, 1), (0, 1), (0, 0)), "edge")[1 : height + 1, 1 : width + 1]
    strongest = cv2.dilate(edges, np.ones((3, 3), np.uint8))
    outlines = [
        outline
        for outline in _outlines(fine[..., ROOF] > 110, _SMALLEST_ROOF / sample_area)
        if np.median(strongest[*(outline[:, 0, ::-1] // SUPERSAMPLING).T]) > _FAINTEST_WALL
    ]

    unbuilt = np.ones((height, width), np.uint8)
    cv2.drawContours(unbuilt, outlines, -1, (0,), cv2.FILLED)
    distances = cv2.distanceTransform(unbuilt, cv2.DIST_L2, 3) * res / SUPERSAMPLING
    regions = (distances < _OUTSKIRTS).astype(np.int32) + (distances < _GARDEN)
    regions[(fine[..., WOOD] > 140) & (distances > _GARDEN)] = _GROUND.index("forest")
    roads = (fine[..., ROAD] > 120).view(np.uint8)
    _, parts, sizes, _ = cv2.connectedComponentsWithStats(roads)
    regions[
        (sizes[:, cv2.CC_STAT_AREA] > _SMALLEST_ROAD / sample_area)[np.asarray(parts, np.int32)] & (roads > 0)
    ] = _GROUND.index("minor_road")

    areas, headings = [_FIELD_AREA, *[0.0] * (len(_GROUND) - 1)], [0.0] * len(_GROUND)
    for outline in outlines:
        centre, (along, across), degrees = cv2.minAreaRect(outline)
        area = cv2.contourArea(outline)
        if area > _BOXY * along * across:
            shrink = (area / (along * across)) ** 0.5
            corners = cv2.boxPoints((centre, (along * shrink, across * shrink), degrees)).round()
        else:
            corners = cv2.approxPolyDP(outline, 1.5 * SUPERSAMPLING, closed=True)
        cv2.fillPoly(regions, [corners.astype(np.int32)], (len(areas),))
        areas.append(area * sample_area)
        headings.append(-np.radians(degrees + 90 * (across > along)))
    covers = [COVER_INDEX[cover] for cover in (*_GROUND, *["building"] * len(outlines))]
    return Layout(
        np.pad(regions, MAP_MARGIN * SUPERSAMPLING),
        np.array(covers, np.uint8),
        salted(np.arange(len(areas), dtype=np.uint64), name) * (np.array(areas) > 0),
        np.array(areas, np.float32),
        np.array(headings, np.float32),
    )


def _outlines(mask: NDArray[np.bool_], smallest: float) -> list[NDArray]:
    # Opening parts neighbours that touch at a corner.
    opened = cv2.morphologyEx(
        mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3 * SUPERSAMPLING + 1,) * 2, np.uint8)
    )
    outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [outline for outline in outlines if cv2.contourArea(outline) > smallest]
