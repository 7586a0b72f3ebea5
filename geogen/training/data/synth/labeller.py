"""A small head on the frozen features that labels imagery with no map. It is not the judging segmenter."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate, silu

from geogen.core.landcover import COVERS
from geogen.datasets.folder import Chip
from geogen.networks.compact.controlnet import ORIENTATIONS
from geogen.training.data.crops import Crops, Item, padded, turned
from geogen.training.data.synth.tints import inner_layout, sampling_weight, true_colour
from geogen.training.losses.features import Features

OTHER, ROOF, ROAD, WOOD, _UNSURE = range(5)
_CLASS_OF = {
    "building": ROOF,
    "road": ROAD,
    "paved": _UNSURE,
    "path": _UNSURE,
    "forest": WOOD,
    "scrub": _UNSURE,
}
_CLASSES = np.array(
    [_CLASS_OF.get(cover.name, _CLASS_OF.get(cover.kind, OTHER)) for cover in COVERS], np.uint8
)
_WIDTH, _CROP, _BATCH, _STAGES = 24, 80, 8, 2
_MOST_STEPS, _STEPS_A_CHIP = 1200, 8


class Labeller(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inputs = nn.ModuleList(nn.Conv2d(channels, _WIDTH, 1) for channels in (64, 64, 128))
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels, 1e-3, affine=False) for channels in (64, 64, 128))
        self.mixes = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1) for _ in self.inputs)
        self.head = nn.Conv2d(_WIDTH, _UNSURE, 3, padding=1)

    def forward(self, taps: list[Tensor]) -> Tensor:
        """Logits at half the image's resolution."""
        h = taps[0].new_zeros(1, 1, 1, 1)
        for tap, enter, norm, mix in reversed(
            list(zip(taps, self.inputs, self.norms, self.mixes, strict=True))
        ):
            h = enter(norm(tap)) + interpolate(h, tap.shape[2:], mode="bilinear")
            h = h + mix(silu(h))
        return self.head(silu(h))

    @torch.inference_mode()
    def likelihoods(self, chip: Chip, features: Features) -> NDArray[np.uint8]:
        """(half height, half width, classes), out of 255."""
        image = torch.from_numpy(true_colour(chip) / 255).to(self.head.weight.device).permute(2, 0, 1)[None]
        shares = self.eval()(features(image, _STAGES)).softmax(1)
        return (255 * shares[0].permute(1, 2, 0)).byte().cpu().numpy()

    def learn(self, items: Sequence[Item], features: Features) -> None:
        """From chips that have a map. Their colours are varied widely, since it must label other lands."""

        def prepare(item: Item) -> tuple[Tensor, NDArray[np.bool_]]:
            chip = item.read()
            layout = inner_layout(chip)
            classes = np.where(chip.valid, _CLASSES[layout.covers][layout.pixel_regions()], _UNSURE)
            pixels = padded(np.dstack([true_colour(chip), classes, chip.valid]).astype(np.uint8), _CROP)
            return torch.from_numpy(pixels).to(device), pixels[..., -1] > 0

        device, rng = self.head.weight.device, np.random.default_rng(0)
        crops, steps = (
            Crops(items, prepare, _CROP, weight=sampling_weight),
            min(_MOST_STEPS, _STEPS_A_CHIP * len(items)),
        )
        optimizer = torch.optim.AdamW(self.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, steps, pct_start=0.15)
        weights = torch.tensor([1.0, 1.8, 1.6, 1.0], device=device)
        for _ in range(steps):
            orientation = torch.from_numpy(rng.integers(ORIENTATIONS, size=_BATCH)).to(device)
            pixels = turned(crops.draw(rng, _BATCH)[0], orientation).permute(0, 3, 1, 2)
            logits = self(features(_recoloured(pixels[:, :3] / 255), _STAGES))
            loss = cross_entropy(
                logits, pixels[:, 3, ::2, ::2].long(), weights, ignore_index=_UNSURE, reduction="none"
            )
            optimizer.zero_grad()
            loss.mean().backward()
            optimizer.step()
            schedule.step()


def _recoloured(images: Tensor) -> Tensor:
    """Other light, paler or browner ground, and roofs that are not all red."""
    draws = torch.rand(5, len(images), 1, 1, 1, device=images.device)
    grey = images.mean(1, keepdim=True)
    reddish = ((images[:, :1] - images[:, 1:2]) * 12).clamp(0, 1)
    images = images.lerp(grey * (0.8 + 0.6 * draws[0]), (1.6 * draws[1] - 0.3).clamp(0, 1) * reddish)
    images = grey + (images - grey) * (0.4 + draws[2])
    images = images * (1 + 0.06 * torch.randn(len(images), 3, 1, 1, device=images.device))
    return ((images - 0.4) * (0.65 + 0.8 * draws[3]) + 0.33 + 0.25 * draws[4]).clamp(0, 1)
