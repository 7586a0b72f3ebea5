"""Training MWT-Diff on frozen Stable Diffusion: WaveViT as a classifier first, then the encoder and SFT."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from geogen.errors import InputError
from geogen.networks.bands.projection import enlarge
from geogen.networks.interface import Sampling
from geogen.networks.sd21.mwt import MWT, encoder_sizes
from geogen.networks.sd21.superres import SteeredEnlarger, caption, exposed, exposure, load_mwt
from geogen.networks.weights import save_weights
from geogen.training.compact.adversarial import read_options
from geogen.training.data.crops import Item
from geogen.training.data.degradation import degrade
from geogen.training.data.pairs import plain_pairs, stacked_chip
from geogen.training.recipe import Setup
from geogen.training.sd21.denoising import PREVIEW_STEPS, StableRecipe

LEARNING_RATE = 5e-5
STEPS = 200
_FIELD_DROPOUT = 0.1
_CAPTION_DROPOUT = 0.1
_DARKEST_WHITE = 0.05
_UNLABELLED = -1


@dataclass(frozen=True)
class Options:
    """What `--set` can change."""

    checkpointing: bool = True
    """Recompute activations in the backward pass, which is slower and takes much less memory."""
    pretrain: float = 0.1
    """The share of the budget in which WaveViT learns the chips' classes."""


class MWTRecipe(StableRecipe):
    task = "superres"

    def __init__(self, setup: Setup) -> None:
        options = read_options(Options, setup, ("wavevit", "caption", "metadata"))
        if not 0 <= options.pretrain < 1:
            raise InputError(f"--set pretrain is {options.pretrain}. Give a share from 0 to below 1.")
        super().__init__(setup, options.checkpointing)
        firsts = {item.dataset.path: item for item in reversed(self.items)}
        self.paired = any(item.read().low is not None for item in firsts.values())
        self.use_chips(partial(stacked_chip, size=self.size, with_low=self.paired))

        config: dict[str, Any]
        if setup.start:
            config, self.mwt = dict(setup.start.card.config), load_mwt(setup.start, self.backbone.unet)
        else:
            sizes = encoder_sizes(self.backbone.unet, setup.without)
            config = {"encoder": sizes, "classes": [], "caption": "caption" not in setup.without}
            self.mwt = MWT(self.backbone.unet, **sizes)
        labels = sorted({item.record.label for item in self.items if item.record.label})
        self.pretrain = 0.0
        if not labels or not set(labels) <= set(config["classes"]):
            learnable = len(labels) > 1 and self.mwt.wavevit and options.pretrain
            config["classes"], self.pretrain = (labels, options.pretrain) if learnable else ([], 0.0)
            self.mwt.classifier = (
                nn.Linear(config["encoder"]["embedding"], len(labels)) if learnable else None
            )
        self.to(self.device)
        self.card = self.new_card(config, {"steps": STEPS} | ({"prompt": None} if config["caption"] else {}))

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.parameters(), self.setup.learning_rate or LEARNING_RATE, fused=True)]

    def losses(
        self, crops: Tensor, items: list[Item], rng: np.random.Generator, progress: float
    ) -> dict[str, Tensor]:
        high, low, valid, metadata = self._pairs(crops, items, rng)
        levels = exposure(low)
        seen = exposed(low, *levels)
        dropped = self._tensor(rng.random(metadata.shape) < _FIELD_DROPOUT)
        # A scene often has no date at all, or nothing.
        dropped[:, -3:] |= self._tensor(rng.random((len(items), 1)) < _FIELD_DROPOUT)
        dropped |= self._tensor(rng.random((len(items), 1)) < _FIELD_DROPOUT)
        embeddings, scores = self.mwt.describe(seen, metadata.masked_fill(dropped, torch.nan))

        losses = {}
        if scores is not None:
            embeddings[-1] = embeddings[-1].detach()  # a pretrained WaveViT learns nothing from the noise
            if progress < self.pretrain:
                losses["class"] = self._class_loss(scores, items)
                # The first step does both, so that a lack of memory shows at once. So does validation,
                # or a good classifier would pass for the best model.
                if progress > 0 and torch.is_grad_enabled():
                    return losses
        text = self.backbone.read([self._caption(item, rng) for item in items])
        latent = self.backbone.encode(enlarge(seen))

        def predict(state: Tensor, times: Tensor) -> Tensor:
            return self.mwt(self.backbone.unet, state, times, text, latent, *embeddings)

        return losses | {"noise": self.denoising_loss(predict, exposed(high, *levels), valid, rng)}

    def preview(self, crop: Tensor, item: Item) -> list[Tensor]:
        high, low, _, _ = self._pairs(crop[None], [item], np.random.default_rng(0))
        sampling = Sampling(steps=PREVIEW_STEPS)
        enlarger = SteeredEnlarger(self.backbone, self.mwt, self.card.config, sampling)
        made = enlarger.enlarge_colour(low, (0, 0), item.record.metadata)
        return [exposed(picture, *exposure(low))[0] / 2 + 0.5 for picture in (enlarge(low), made, high)]

    def export(self, folder: Path) -> None:
        save_weights(self.mwt.state_dict(), folder)

    def _pairs(self, crops: Tensor, items: list[Item], rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The visible bands at both resolutions, the validity and the metadata."""
        pairs = plain_pairs(crops, items, self._tensor)
        high, low = pairs.high[:, :3], pairs.low[:, :3].clone()
        measured = crops[:, 0, 0, -1].tolist() if self.paired else [False] * len(items)
        for index, picture in enumerate(high):
            if not measured[index]:
                # Reflectance is dark, and 8-bit noise and JPEG would drown it.
                white = picture.amax().clamp(min=_DARKEST_WHITE)
                low[index] = degrade(picture / white, rng) * white
        return high, low, pairs.valid, pairs.metadata

    def _class_loss(self, scores: Tensor, items: list[Item]) -> Tensor:
        positions = {label: position for position, label in enumerate(self.card.config["classes"])}
        wanted = self._tensor([positions.get(item.record.label, _UNLABELLED) for item in items])
        return cross_entropy(scores.float(), wanted, ignore_index=_UNLABELLED, reduction="none").mean()

    def _caption(self, item: Item, rng: np.random.Generator) -> str:
        """Now and then without its class, as it is where none can be told."""
        label = None if rng.random() < _CAPTION_DROPOUT else item.record.label
        return caption(label) if self.card.config["caption"] else ""

    def _tensor(self, values: Any) -> Tensor:
        tensor = torch.as_tensor(values)
        return (tensor.float() if tensor.is_floating_point() else tensor).to(self.device)


def build(setup: Setup) -> MWTRecipe:
    return MWTRecipe(setup)
