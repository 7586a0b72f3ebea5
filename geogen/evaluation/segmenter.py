"""A small network that finds roads and buildings in imagery. It judges, so no loss may use it."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from geogen.core.cache import cache_entry, new_entry
from geogen.core.landcover import COVERS, Layout
from geogen.core.progress import Progress, silent
from geogen.datasets.folder import MAP_MARGIN, ChipRecord, Dataset, chip_path, unit_range
from geogen.evaluation.judge import CACHE
from geogen.evaluation.metrics import Floats

OTHER, ROAD, BUILDING, UNSURE = range(4)
STEPS = 1500
_MOST_CHIPS = 96
_CROP = 64
_BATCH = 8
# Yards and paths look like roads without being any, so they teach nothing.
_CLASS_OF_KIND = {"road": ROAD, "building": BUILDING, "paved": UNSURE, "path": UNSURE}
CLASS_OF_COVER = np.array([_CLASS_OF_KIND.get(cover.kind, OTHER) for cover in COVERS], np.uint8)


def map_classes(layout: Layout) -> NDArray[np.uint8]:
    """What a chip's map has at each pixel of its image."""
    regions = layout.pixel_regions()[MAP_MARGIN:-MAP_MARGIN, MAP_MARGIN:-MAP_MARGIN]
    return CLASS_OF_COVER[layout.covers][regions]


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(3, 16, stride=2), _layer(16, 16))
        self.coarse = nn.Sequential(
            _layer(16, 32, stride=2), _layer(32, 32), _layer(32, 32, dilation=2), _layer(32, 16, dilation=3)
        )
        self.head = nn.Sequential(_layer(16, 16), nn.Conv2d(16, 3 * 4, 1), nn.PixelShuffle(2))

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(images - 0.5)
        logits = self.head(fine + functional.interpolate(self.coarse(fine), fine.shape[-2:]))
        return logits[..., : images.shape[-2], : images.shape[-1]]

    @torch.inference_mode()
    def classes(self, image: Floats) -> NDArray[np.uint8]:
        return self(torch.from_numpy(image)[None].permute(0, 3, 1, 2))[0].numpy().argmax(0).astype(np.uint8)


def segmenter_for(dataset: Dataset, progress: Progress = silent) -> Segmenter | None:
    """Trained on the dataset's real training imagery; None where it has none with a map as regions.

    It runs on the CPU whatever the model's device, so that the judge stays the same.
    """
    records = dataset.records("train")
    records = records[:: -(-len(records) // _MOST_CHIPS) or 1]
    network, examples = _untrained(), _examples(dataset, records)
    if not examples:
        return None
    digest = hashlib.sha256(f"{network} {STEPS}".encode())
    for record in records:
        digest.update(chip_path(dataset.path, record).read_bytes())
    path = cache_entry(CACHE, "segmenter", digest.hexdigest(), suffix=".safetensors")
    with suppress(OSError, safetensors.SafetensorError):
        network.load_state_dict(safetensors.torch.load_file(path))
        return network.eval()
    network = trained_on(examples, STEPS, progress)
    with new_entry(path) as scratch:
        safetensors.torch.save_file(network.state_dict(), scratch)
    return network.eval()


def _untrained() -> Segmenter:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return Segmenter()


def _examples(dataset: Dataset, records: Sequence[ChipRecord]) -> list[tuple[NDArray, NDArray[np.uint8]]]:
    return [
        (chip.image[..., :3], np.where(chip.valid, map_classes(chip.layout), np.uint8(UNSURE)))
        for chip in map(dataset.read, records)
        if chip.layout is not None and chip.valid.any()
    ]


@torch.enable_grad()
def trained_on(
    examples: list[tuple[NDArray, NDArray[np.uint8]]], steps: int, progress: Progress
) -> Segmenter:
    """Each example is an image and its classes."""
    network, rng = _untrained(), np.random.default_rng(0)
    crop = min(_CROP, *(side for _, classes in examples for side in classes.shape))
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, steps, pct_start=0.15)
    weights = torch.tensor([1.0, 2.0, 1.5])  # roads and buildings are rare
    for step in range(steps):
        images, classes = zip(*(_draw(examples, crop, rng) for _ in range(_BATCH)), strict=True)
        logits = network(torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2))
        target = torch.from_numpy(np.stack(classes)).long()
        loss = functional.cross_entropy(logits, target, weights, ignore_index=UNSURE, reduction="none")
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()
        schedule.step()
        progress("Training the segmenter", step + 1, steps)
    return network.eval()


def _draw(
    examples: list[tuple[NDArray, NDArray[np.uint8]]], crop: int, rng: np.random.Generator
) -> tuple[Floats, NDArray[np.uint8]]:
    """A turned and tinted crop, with up to three tries at one that has something to find."""
    for _ in range(3):
        image, classes = examples[rng.integers(len(examples))]
        top, left = (rng.integers(side - crop + 1) for side in classes.shape)
        window = np.s_[top : top + crop, left : left + crop]
        if ((classes[window] == ROAD) | (classes[window] == BUILDING)).any():
            break
    turns = int(rng.integers(4))
    tint = np.float32(rng.uniform(0.85, 1.15) * rng.uniform(0.97, 1.03, 3))
    return np.rot90(unit_range(image[window]) * tint, turns), np.rot90(classes[window], turns)
