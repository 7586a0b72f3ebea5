"""Map fidelity: do the map's roads and buildings survive in an image, and are others invented?"""

from collections import Counter

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.masks import grown
from geogen.evaluation.comparison import Scores, ratio
from geogen.evaluation.metrics import Mask
from geogen.evaluation.segmenter import BUILDING, ROAD

TOLERANCE = 2
"""Metres by which a map and real imagery may disagree."""
SMALLEST_BUILDING = 20
"""In m²."""


class Fidelity:
    """Counts for one method over one set."""

    def __init__(self, res: float) -> None:
        self._pixel_area = res**2
        self._reach = round(TOLERANCE / res)
        self._counts: Counter[str] = Counter()

    def add(self, seen: NDArray[np.uint8], mapped: NDArray[np.uint8], valid: Mask) -> None:
        """`seen` holds the segmenter's classes and `mapped` the map's."""
        roads = (mapped == ROAD) & valid
        found = self._shares((mapped == BUILDING) & valid, grown(seen == BUILDING, self._reach))
        explained = self._shares((seen == BUILDING) & valid, grown(mapped == BUILDING, self._reach))
        self._counts.update(
            pixels=int(valid.sum()),
            roads=int(roads.sum()),
            roads_found=int((roads & grown(seen == ROAD, self._reach)).sum()),
            buildings=len(found),
            buildings_found=int((found >= 0.5).sum()),
            buildings_invented=int((explained < 0.1).sum()),
        )

    def scores(self) -> Scores:
        counts = self._counts
        km2 = counts["pixels"] * self._pixel_area / 1e6
        return {
            "roads_found": ratio(counts["roads_found"], counts["roads"]),
            "buildings_found": ratio(counts["buildings_found"], counts["buildings"]),
            "buildings_invented": ratio(counts["buildings_invented"], km2),
        }

    def _shares(self, buildings: Mask, cover: Mask) -> NDArray[np.float64]:
        """For each building that is big enough, the share of it under `cover`."""
        count, labels = cv2.connectedComponents(buildings.astype(np.uint8), connectivity=4)
        labels = np.asarray(labels, np.int32)
        sizes = np.bincount(labels.ravel(), minlength=count)[1:]
        covered = np.bincount(labels[cover], minlength=count)[1:]
        return (covered / sizes)[sizes * self._pixel_area >= SMALLEST_BUILDING]
