"""Training the synthesis paper's two ControlNets on frozen Stable Diffusion."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from geogen.datasets.folder import MAP_MARGIN, unit_range
from geogen.errors import InputError
from geogen.networks.interface import BRANCH_WEIGHTS, Sampling
from geogen.networks.sd21.cards import synth_defaults
from geogen.networks.sd21.synth import (
    CONTEXT,
    Branch,
    ControlledSynthesizer,
    condition,
    controlled,
    load_controlnet,
    new_controlnet,
)
from geogen.training.compact.adversarial import read_options
from geogen.training.data.crops import Item
from geogen.training.recipe import Setup
from geogen.training.sd21.denoising import PREVIEW_STEPS, StableRecipe

LEARNING_RATE = 1e-5
_MAP, _IMAGE, _VALID = slice(0, 3), slice(3, 6), slice(6, 7)
_INNER = slice(CONTEXT, -CONTEXT)


@dataclass(frozen=True)
class Options:
    """What `--set` can change."""

    checkpointing: bool = True
    """Recompute activations in the backward pass, which is slower and takes much less memory."""


class ControlNetRecipe(StableRecipe):
    task = "synth"

    def __init__(self, setup: Setup) -> None:
        options = read_options(Options, setup, list(BRANCH_WEIGHTS))
        if setup.without >= BRANCH_WEIGHTS.keys():
            raise InputError("Without both branches nothing would read the map. Leave out one at most.")
        super().__init__(setup, options.checkpointing)
        self.use_chips(self._stacked, CONTEXT)
        self.nets = nn.ModuleDict()
        if start := setup.start:
            for name, part in start.card.config["branches"].items():
                self.nets[name] = load_controlnet(start.path / part, self.backbone, torch.float32)
        else:
            for name in (name for name in BRANCH_WEIGHTS if name not in setup.without):
                with self.device:
                    self.nets[name] = new_controlnet(self.backbone.unet, self.backbone.shape["vae_levels"])
        if options.checkpointing:
            for branch in self._branches():
                branch.net.enable_gradient_checkpointing()
        defaults = start.card.defaults if start else synth_defaults(list(self.nets))
        self.card = self.new_card({"branches": {name: name for name in self.nets}}, defaults)
        self.card.map_style = "carto"

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.parameters(), self.setup.learning_rate or LEARNING_RATE, fused=True)]

    def losses(
        self, crops: Tensor, items: list[Item], rng: np.random.Generator, progress: float
    ) -> dict[str, Tensor]:
        layers = crops.permute(0, 3, 1, 2).contiguous() / 255
        conditions = [condition(name, layers[:, _MAP]) for name in self.nets]
        text = self.backbone.read([self.card.defaults["prompt"]] * len(items))

        def predict(state: Tensor, times: Tensor) -> Tensor:
            return controlled(self.backbone.unet, self._branches(), conditions, state, times, text)

        inner = layers[..., _INNER, _INNER]
        return {"noise": self.denoising_loss(predict, inner[:, _IMAGE] * 2 - 1, inner[:, _VALID], rng)}

    def preview(self, crop: Tensor, item: Item) -> list[Tensor]:
        sampling = replace(Sampling(**self.card.defaults), steps=PREVIEW_STEPS)
        branches = [
            each._replace(weight=self.card.defaults[f"{each.name}_weight"]) for each in self._branches()
        ]
        synthesizer = ControlledSynthesizer(self.backbone, branches, sampling, self.size)
        made = torch.from_numpy(synthesizer(crop[..., _MAP].cpu().numpy(), (0, 0)))
        inner = crop[_INNER, _INNER].permute(2, 0, 1).cpu()
        return [picture / 255 for picture in (inner[_MAP], made, inner[_IMAGE])]

    def export(self, folder: Path) -> None:
        for branch in self._branches():
            branch.net.save_pretrained(folder / branch.name)

    def _branches(self) -> list[Branch]:
        return [Branch(name, net) for name, net in self.nets.items()]

    def _stacked(self, item: Item) -> tuple[Tensor, NDArray[np.bool_]]:
        """The map, image and validity as bytes, with the wavelets' context, mirrored out to a crop's size."""
        chip = item.read()
        if chip.map is None:
            raise InputError(
                f"The dataset '{item.dataset.name}' has no `carto` maps, which sd21 reads. "
                "Use the one that `geogen dataset synth` built, or build it again."
            )
        truth = np.dstack([unit_range(chip.image[..., :3]).clip(0, 1), chip.valid])
        truth = np.pad(
            np.rint(truth * 255).astype(np.uint8), [(CONTEXT, CONTEXT)] * 2 + [(0, 0)], "symmetric"
        )
        spare = slice(MAP_MARGIN - CONTEXT, CONTEXT - MAP_MARGIN)
        lacking = [(0, max(self.size - side, 0)) for side in chip.valid.shape]
        stack = np.pad(np.dstack([chip.map[spare, spare], truth]), [*lacking, (0, 0)], "symmetric")
        return torch.from_numpy(stack), stack[..., -1] > 0


def build(setup: Setup) -> ControlNetRecipe:
    return ControlNetRecipe(setup)
