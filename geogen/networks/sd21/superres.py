"""Super-resolution by MWT-Diff: Stable Diffusion steered by the low-resolution image and its metadata."""

import threading
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.networks.bands.grid import BandGrid
from geogen.networks.bands.guided import Guides
from geogen.networks.bands.projection import enlarge
from geogen.networks.card import ModelFolder
from geogen.networks.devices import explain_out_of_memory
from geogen.networks.interface import SCALE, SLOTS, Draw, Metadata, Origin, Sampling
from geogen.networks.sd21.backbone import (
    OUT_OF_MEMORY,
    Backbone,
    load_backbone,
    overlapping,
    sampling_dtype,
    to_channels_last,
)
from geogen.networks.sd21.mwt import MWT
from geogen.networks.weights import stored_weights

_NIR = SLOTS.index("nir")
_DEVIATION = 0.3
"""Of a window in the VAE's range of -1 to 1, where little of it is then clipped."""
_LEAST_CONTRAST = 0.01


def caption(label: str | None) -> str:
    return f"A fMoW satellite image of a {label.replace('_', ' ')}" if label else "A fMoW satellite image"


def exposure(low: Tensor) -> tuple[Tensor, Tensor]:
    """The middle and half-range that bring each picture to the VAE's range, whatever its gain and offset."""
    deviation, mean = torch.std_mean(low, (1, 2, 3), keepdim=True)
    return mean, deviation.clamp(min=_LEAST_CONTRAST) / _DEVIATION


def exposed(picture: Tensor, middle: Tensor, half_range: Tensor) -> Tensor:
    return ((picture - middle) / half_range).clamp(-1, 1)


class SteeredEnlarger:
    has_mean = False

    def __init__(self, backbone: Backbone, mwt: MWT, config: dict[str, Any], sampling: Sampling) -> None:
        self.tiling = overlapping(config["size"], context=0, scale=SCALE)
        self._backbone = backbone
        self._mwt = mwt
        self._classes = config["classes"]
        self._prompt = sampling.prompt if config["caption"] else ""
        self._seed = sampling.seed
        self._steps = backbone.schedule.ddpm(sampling.steps or 1)
        self._lock = threading.Lock()

    def __call__(
        self, low: NDArray[np.float32], present: tuple[bool, ...], origin: Origin, metadata: Metadata
    ) -> Draw:
        return partial(self._draw, low, present, origin, metadata)

    def _draw(
        self,
        low: NDArray[np.float32],
        present: tuple[bool, ...],
        origin: Origin,
        metadata: Metadata,
        sample: int | None,
    ) -> NDArray[np.float32]:
        assert sample is not None
        slots = torch.tensor(low)
        # A missing colour is shown as the grey of those that there are.
        grey = slots[[slot for slot in range(3) if present[slot]] or [_NIR]].mean(0)
        colour = torch.stack([slots[slot] if present[slot] else grey for slot in range(3)])
        with self._lock, explain_out_of_memory(OUT_OF_MEMORY), torch.inference_mode():
            colour = colour[None].to(self._backbone.device)
            high = self.enlarge_colour(colour, origin, metadata, sample)[0].cpu()
            nir = _guided(slots[_NIR], high) if present[_NIR] else high[0]
            return torch.cat([high, nir[None]]).numpy()

    def enlarge_colour(self, low: Tensor, origin: Origin, metadata: Metadata, sample: int = 0) -> Tensor:
        """(1, 3, height, width) at `SCALE` times the resolution, in the same units."""
        backbone = self._backbone
        middle, half_range = exposure(low)
        seen = exposed(low, middle, half_range)
        smooth = enlarge(seen)
        latent = backbone.encode(smooth).to(backbone.dtype)
        fields = torch.from_numpy(metadata.as_array()).to(backbone.device)[None]
        embeddings, scores = self._mwt.describe(seen.to(backbone.dtype), fields)
        label = None if scores is None else self._classes[int(scores.argmax())]
        text = backbone.read([caption(label) if self._prompt is None else self._prompt])
        result = backbone.schedule.generate(
            lambda state, time: self._mwt(
                backbone.unet, state.to(backbone.dtype), time, text, latent, *embeddings
            ),
            self._steps,
            (self._seed, "sd21", sample),
            (origin[0] * SCALE // backbone.factor, origin[1] * SCALE // backbone.factor),
            (latent.shape[1], latent.shape[2], latent.shape[3]),
        )
        # Only the detail is the model's, so that whatever the exposure clipped comes back.
        return enlarge(low) + (backbone.decode(result) - smooth) * half_range


def _guided(low: Tensor, colour: Tensor) -> Tensor:
    """A band that Stable Diffusion cannot make, with its detail borrowed from the visible ones."""
    grid = BandGrid.of(low)
    return Guides(list(colour), [grid.reduce(band) for band in colour], [1.0] * 3, grid).enlarge(low)


def load_mwt(folder: ModelFolder, unet: Any) -> MWT:
    config = folder.card.config
    with stored_weights(folder.path) as weights:
        with torch.device("meta"):
            mwt = MWT(unet, **config["encoder"], classes=len(config["classes"]))
        mwt.load_state_dict(weights, assign=True)
    return mwt


def load(folder: ModelFolder, sampling: Sampling, device: torch.device) -> SteeredEnlarger:
    with explain_out_of_memory(OUT_OF_MEMORY):
        backbone = load_backbone(sampling.backbone, folder, device, sampling_dtype(device))
        mwt = load_mwt(folder, backbone.unet).to(device, backbone.dtype).eval()
        to_channels_last(backbone.unet, backbone.vae, mwt)
        return SteeredEnlarger(backbone, mwt, folder.card.config, sampling)
