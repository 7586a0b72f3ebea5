"""The squares that choose the best step. They are shown as in a real run, never with their true colours."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from geogen.core.landcover import SUPERSAMPLING, Layout
from geogen.datasets.folder import MAP_MARGIN
from geogen.networks.compact.controlnet import Guide
from geogen.networks.compact.guide import map_guide, scene_guide
from geogen.networks.compact.palette import Palette
from geogen.networks.compact.scene import Unmixer
from geogen.networks.interface import SceneColours
from geogen.training.data.crops import Item
from geogen.training.data.synth.scenes import Sensor
from geogen.training.data.synth.tints import inner_layout, true_colour


@dataclass(frozen=True)
class Check:
    style: str
    layout: Layout
    scene: SceneColours
    """Like the layout, with `MAP_MARGIN` around the image."""
    image: NDArray[np.float32]
    valid: NDArray[np.float32]

    @classmethod
    def of(cls, item: Item, size: int) -> Check:
        """The middle of a chip, mirrored out where that is too small."""
        chip = item.read()
        layout = inner_layout(chip)

        def middle(array: NDArray, side: int) -> NDArray:
            for axis, length in enumerate(array.shape[:2]):
                places = np.pad(np.arange(length), side, "symmetric")
                array = array.take(places[(length + side) // 2 :][:side], axis)
            return array

        outer, colour = size + 2 * MAP_MARGIN, true_colour(chip) / 255
        return cls(
            item.dataset.name,
            replace(layout, regions=middle(layout.regions, outer * SUPERSAMPLING)),
            Sensor().scene(middle(colour, outer), item.dataset.res, 0),
            middle(colour, size),
            middle(chip.valid[..., None].astype(np.float32), size),
        )

    def guide(self, palette: Palette, unmixer: Unmixer, with_scene: bool) -> Guide:
        if with_scene:
            return scene_guide(self.layout, palette, 0, (0, 0), MAP_MARGIN, unmixer, self.scene)
        return map_guide(self.layout, palette, 0, (0, 0), MAP_MARGIN, unmixer.stem.weight.device)
