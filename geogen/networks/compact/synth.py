"""Generating imagery with a `compact` model."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d, pixel_shuffle

from geogen.core.footprints import Footprints
from geogen.core.landcover import COVERS, Layout
from geogen.networks.card import ModelFolder
from geogen.networks.compact.controlnet import FOLD, RESIDUAL_GAIN, DualControlNet
from geogen.networks.compact.found_buildings import found_buildings
from geogen.networks.compact.gardens import planted
from geogen.networks.compact.guide import halved, map_guide, scene_guide
from geogen.networks.compact.palette import Palette
from geogen.networks.compact.relief import IS_BUILDING, REACH
from geogen.networks.compact.scene import BUILDING, WATER, SceneDetail, enlarged, inside, local_mean, surfaces
from geogen.networks.compact.scene_covers import SceneCovers
from geogen.networks.devices import compute_dtype, full_precision, inference
from geogen.networks.interface import Origin, Sampling, SceneColours, Tiling
from geogen.networks.noise import position_noise
from geogen.networks.sampler import Step, cosine_step, sample
from geogen.networks.weights import stored_weights

MIDDLING_TIMES = (850.0, 450.0)
"""The noise levels between which steps after the first fall."""
LABELLER = "labeller."
"""The prefix of the weights that only training uses, to label imagery that has no map."""
_ROOF_RIM, _SMALLEST_BARE_ROOF = 12, 400
_GRAIN = 2.4
"""Out of 255. It stands in for texture that is muted."""
_HIGHLIGHT = 212
_BUILT_UP = ("open", "unmapped", "residential", "commercial", "industrial")
_IS_COUNTRY = np.array([cover.name not in _BUILT_UP for cover in COVERS])


class CompactSynthesizer:
    def __init__(self, network: DualControlNet, palette: Palette, style: int, sampling: Sampling) -> None:
        self.network, self.palette, self.style, self.sampling = network, palette, style, sampling
        steps = sampling.steps or 1
        times = [1000.0, *np.linspace(*MIDDLING_TIMES, steps + 1)[1:-1]]
        self.schedule = [cosine_step(float(time)) for time in times]
        self.reach = 48 + 16 * steps
        """The part of the context that the denoiser reads. The rest is for shadows and whole roofs."""
        self.sun = palette.sun[:2] if palette.sun else None
        self.tiling = Tiling(768, self.reach + (REACH if palette.sun else 0), network.stride)

    def __call__(
        self, drawn: Layout | NDArray[np.uint8], origin: Origin, scene: SceneColours | None = None
    ) -> NDArray[np.uint8]:
        assert isinstance(drawn, Layout)
        seed, device = self.sampling.seed, self.network.settings.device
        trim = self.tiling.context - self.reach
        if trim:
            drawn = planted(drawn, seed, origin, None if scene is None else scene.clear > 0.5)
        weights = {"map": self.sampling.map_weight or 0.0, "wavelet": self.sampling.wavelet_weight or 0.0}
        top, left = ((start + trim) // FOLD for start in origin)
        height, width = ((size - 2 * trim) // FOLD for size in drawn.shape)

        def draw(step: int) -> Tensor:
            shape = (3 * FOLD**2, height, width)
            return pixel_shuffle(
                position_noise((seed, step), (top, left), shape, device, compute_dtype(device)), FOLD
            )

        with torch.inference_mode():
            if scene is None or not scene.near.any():
                guide = map_guide(drawn, self.palette, seed, origin, trim, device)
            else:
                guide = scene_guide(drawn, self.palette, seed, origin, trim, self.network.unmixer, scene)
        with inference(device):
            style, upright = torch.tensor([[self.style], [0]], device=device)
            conditions = self.network.condition(guide, style, upright, weights)

            def denoise(state: Tensor, step: Step) -> Tensor:
                margin = self.reach if step is self.schedule[-1] else 0
                return self.network(state, guide.tint.new_tensor([step.time]), conditions, margin)

            residual = sample(denoise, self.schedule, draw)
            kept = torch.from_numpy(_texture_kept(drawn, self.tiling.context)).to(device)
            if guide.texture is not None:
                kept = kept * inside(guide.texture, self.reach)
            image = inside(guide.tint, self.reach).addcmul(residual, kept, value=1 / RESIDUAL_GAIN)[0]
            corner = (origin[0] + self.tiling.context, origin[1] + self.tiling.context)
            grain = position_noise((seed, "grain"), corner, (1, *image.shape[1:]), device)  # type: ignore[arg-type]
            image.addcmul_(grain[0], (1 - kept).reshape(image.shape[1:]), value=_GRAIN / 127.5)
            return _with_soft_highlights(image.mul_(127.5).add_(128)).to("cpu", torch.uint8).numpy()

    def find_buildings(self, layout: Layout, origin: Origin, scene: SceneColours) -> Footprints:
        device = self.network.settings.device
        # In full precision, or rounding would decide differently in two windows.
        with torch.inference_mode(), full_precision(device):
            shares = halved(surfaces(layout, _IS_COUNTRY[layout.covers] & ~layout.invented), device)
            covers = SceneCovers.of(scene, device)
            evidence = self.network.finder(SceneDetail.of(covers.colour), shares[:, :6])
            clear = enlarged(torch.from_numpy(scene.clear).to(device)[None, None], 2)[0, 0]
            # The evidence must be stronger among mapped buildings, and on mapped fields, woods and parks.
            mapped = local_mean(avg_pool2d(shares[:, BUILDING, None], 4), 13)
            doubt = torch.maximum(enlarged((mapped / 0.04).clamp_max(1), 4)[0, 0], shares[0, -1])
            free = (clear > 0.5) * (1 - shares[0, : WATER + 1].sum(0)) * (1 - 0.6 * doubt)
            free *= 1 - enlarged(covers.unbuilt(), 2)[0, 0]
            return found_buildings(evidence, free.cpu().numpy(), origin, self.sampling.seed)


def _with_soft_highlights(image: Tensor) -> Tensor:
    """From 0 to 255. White is neared and never reached, so a pale roof in the sun keeps its marks."""
    excess = (image - _HIGHLIGHT).clamp_min_(0)
    return image.clamp_(0, _HIGHLIGHT).addcdiv_(excess, excess / (255 - _HIGHLIGHT) + 1)


def _texture_kept(layout: Layout, context: int) -> NDArray[np.float32]:
    """Far from a roof's edge the network has nothing to go by, and repeats one mark. There it is muted."""
    around = slice(context - _ROOF_RIM, _ROOF_RIM - context)
    is_large = IS_BUILDING[layout.covers] & (layout.areas > _SMALLEST_BARE_ROOF)
    roofs = is_large[layout.pixel_regions()[around, around]].view(np.uint8)
    depth = cv2.distanceTransform(roofs, cv2.DIST_L2, 3)[_ROOF_RIM:-_ROOF_RIM, _ROOF_RIM:-_ROOF_RIM]
    return np.asarray(1 - 0.85 * ((depth - 6) / 4).clip(0, 1), np.float32)


def restore(folder: ModelFolder) -> tuple[DualControlNet, list[Palette]]:
    """The network, and a palette for each of the card's styles."""
    with stored_weights(folder.path) as tensors:
        network = DualControlNet(len(folder.card.styles), **folder.card.config)
        network.load_state_dict(
            {name: value for name, value in tensors.items() if not name.startswith(("palette.", LABELLER))}
        )
        return network, [Palette.from_tensors(tensors, index) for index in range(len(folder.card.styles))]


def load(folder: ModelFolder, sampling: Sampling, device: torch.device) -> CompactSynthesizer:
    network, palettes = restore(folder)
    style = folder.card.styles.index(sampling.style) if sampling.style else 0
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return CompactSynthesizer(network, palettes[style], style, sampling)
