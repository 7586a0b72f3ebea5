"""What both `sd21` recipes share: a frozen backbone, the denoising loss and its validation."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from statistics import fmean, median_low
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d

from geogen.errors import InputError
from geogen.networks.card import Card
from geogen.networks.devices import full_precision, has_fast_bfloat16
from geogen.networks.interface import SCALE, Task
from geogen.networks.sd21.backbone import ALIGN, load_backbone
from geogen.networks.sd21.files import card_reference
from geogen.training.compact.adversarial import contact_sheet
from geogen.training.data.crops import Crops, Item, training_items, validation_items
from geogen.training.recipe import Recipe, Setup, Validation

BATCH = 4
PREVIEW_STEPS = 12
_SMALLEST_CROP = 40
"""Below it the U-Net would halve a single latent, which gives wrong gradients in bfloat16 on a CPU."""
_VALIDATION_CROPS = 16
_PREVIEWS = 2
_CHIPS_MEASURED = 32


class StableRecipe(Recipe):
    task: ClassVar[Task]

    def __init__(self, setup: Setup, checkpointing: bool) -> None:
        super().__init__()
        if setup.crop and (setup.crop % ALIGN or setup.crop < _SMALLEST_CROP):
            raise InputError(f"--crop is {setup.crop}. Give a multiple of {ALIGN}, from {_SMALLEST_CROP} up.")
        self.setup, self.device = setup, setup.device
        self.items = training_items(setup.datasets)
        # The frozen weights are kept in the precision that the loop computes in.
        half = torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float16
        dtype = half if self.device.type == "cuda" else torch.float32
        self.backbone = load_backbone(setup.backbone, setup.start, self.device, dtype)
        if checkpointing:
            self.backbone.unet.enable_gradient_checkpointing()
        self.size = setup.crop or self._fitting_size()
        self.progress = 0.0

    @abstractmethod
    def losses(
        self, crops: Tensor, items: list[Item], rng: np.random.Generator, progress: float
    ) -> dict[str, Tensor]:
        """For (batch, height, width, channels) crops on the device. All chance comes from `rng`."""

    @abstractmethod
    def preview(self, crop: Tensor, item: Item) -> list[Tensor]:
        """The input, a quick sample and the truth, as (3, size, size) pictures from 0 to 1."""

    def use_chips(self, prepare: Callable[[Item], tuple[Tensor, NDArray[np.bool_]]], margin: int = 0) -> None:
        side = self.size + 2 * margin
        self.crops = Crops(self.items, prepare, side, SCALE)
        held = validation_items(self.setup.datasets, _VALIDATION_CROPS)
        count = min(_VALIDATION_CROPS, 4 * len(held))
        self.held = Crops(held, prepare, side, SCALE).draw(np.random.default_rng(0), count)

    def new_card(self, config: dict[str, Any], defaults: dict[str, Any]) -> Card:
        return Card(
            self.setup.name,
            self.task,
            "sd21",
            self.setup.datasets[0].res,
            config | {"size": self.size, "fits": self.backbone.shape},
            defaults,
            backbone=card_reference(self.backbone.name, self.setup.out),
            limits=["It runs only on its Stable Diffusion backbone, whose licence applies too."],
        )

    def forward(self, rng: np.random.Generator, progress: float) -> dict[str, Tensor]:
        self.progress = progress
        with full_precision(self.device):  # a CPU's autocast cannot stack float16 crops
            crops, items = self.crops.draw(rng, self.setup.batch or BATCH)
        return self.losses(crops.to(self.device), items, rng, progress)

    def denoising_loss(
        self,
        predict: Callable[[Tensor, Tensor], Tensor],
        pictures: Tensor,
        valid: Tensor,
        rng: np.random.Generator,
    ) -> Tensor:
        """Of `pictures` from -1 to 1, at a random noise level each, over their valid ground."""
        schedule, generator = self.backbone.schedule, torch.Generator().manual_seed(int(rng.integers(2**63)))
        clean = self.backbone.encode(pictures, generator)
        times = torch.randint(schedule.levels, (len(clean),), generator=generator).to(self.device)
        noise = torch.randn(clean.shape, generator=generator).to(self.device)
        state, target = schedule.corrupt(clean, noise, times)
        errors = (predict(state, times.float()).float() - target).square().mean(1, keepdim=True)
        weights = avg_pool2d(valid.float(), self.backbone.factor)
        return (errors * weights).sum() / weights.sum().clamp(min=1)

    @torch.no_grad()
    def validate(self) -> Validation:
        """The training loss on held-out crops, with the same noise every time."""
        crops, items = self.held[0].to(self.device), self.held[1]
        rng, batch = np.random.default_rng(0), self.setup.batch or BATCH
        with torch.autocast("cuda", self.backbone.dtype) if self.device.type == "cuda" else nullcontext():
            parts = [slice(start, start + batch) for start in range(0, len(items), batch)]
            errors = [
                sum(self.losses(crops[part], items[part], rng, self.progress).values()) for part in parts
            ]
            error = fmean(map(float, errors))
            if not math.isfinite(error):  # there is nothing to draw, and the loop says why
                return Validation(error, np.zeros((0, 0, 3), np.uint8))
            rows = [self.preview(*each) for each in zip(crops[:_PREVIEWS], items, strict=False)]
        return Validation(error, contact_sheet(rows))

    def _fitting_size(self) -> int:
        """The backbone's own size, or that of a typical chip if it is smaller."""
        some = self.items[:: len(self.items) // _CHIPS_MEASURED + 1]
        side = min(self.backbone.size, median_low(min(item.read().valid.shape) for item in some))
        return max(side - side % ALIGN, _SMALLEST_CROP)
