"""Training the `compact` super-resolution model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.errors import InputError
from geogen.networks.bands.projection import project
from geogen.networks.card import Card
from geogen.networks.compact.mwt import CELL, Conditions, MWTDiff
from geogen.networks.compact.superres import LATER_STEP, MEAN_STEP, TEXTURE_STEP, restore
from geogen.networks.devices import full_precision, inference
from geogen.networks.interface import SCALE
from geogen.networks.weights import save_weights
from geogen.training.compact.adversarial import AdversarialRecipe, contact_sheet, read_options
from geogen.training.data.crops import Crops, Item, training_items, turned, validation_items
from geogen.training.data.pairs import Pairs, plain_pairs, stacked_chip, varied_pairs
from geogen.training.losses.critic import Critic
from geogen.training.losses.features import HUB_ID, Features, feature_error, repetition, texture_error
from geogen.training.recipe import Setup, Validation

EMBEDDINGS = ("metadata", "wavevit")
_VALIDATION_SIZE = 256
_DRIFT = 0.3
"""Projection hides low frequencies from the other losses, yet masks and range limits would show them."""


@dataclass(frozen=True)
class Options:
    """What `--set` can change."""

    mean: tuple[int, ...] = (48, 4)
    texture: tuple[int, ...] = (48, 4)
    prune: int = 0
    """How many of the texture network's last blocks to drop, for speed."""
    texture_share: float = 0.4
    """The share of steps that train the texture too. The others cost far less, and take twice the batch."""
    error_share: float = 0.97
    """The squared error that texture may cost, as a share of bicubic's. Its loss's weight adapts to this."""
    feature: float = 6.0
    look: float = 12.0
    repetition: float = 20.0
    adversarial: float = 0.1
    critic_width: int = 48
    critic_rate: float = 4e-4
    freeze: bool = True
    """When tuning, train the embeddings, encoders and SFT layers alone."""
    features: str = HUB_ID


class SuperresRecipe(AdversarialRecipe[MWTDiff]):
    log_error_weight: Tensor

    def __init__(self, setup: Setup) -> None:
        self.options = options = read_options(Options, setup, EMBEDDINGS)
        if setup.start:
            network, config = restore(setup.start), setup.start.card.config
        else:
            embeddings = [name for name in EMBEDDINGS if name not in setup.without]
            config = {"mean": list(options.mean), "texture": list(options.texture), "embeddings": embeddings}
            network = MWTDiff(**config)
        width, blocks = config["texture"]
        if not 0 <= options.prune < blocks:
            raise InputError(f"--set prune is {options.prune}. Give 0 to {blocks - 1} for this model.")
        del network.texture.blocks[blocks - options.prune :]
        config = config | {"texture": [width, blocks - options.prune]}
        super().__init__(
            setup,
            network,
            network.adapters() if setup.start and options.freeze else network.parameters(),
            Critic(3, options.critic_width),
            Features(setup.device, options.features),
            setup.learning_rate or (1e-3 if setup.start else 5e-3),
            options.critic_rate,
        )
        self.register_buffer("log_error_weight", torch.zeros((), device=setup.device))
        self.card = Card(setup.name, "superres", "compact", setup.datasets[0].res, config, {"steps": 2})

        on_cpu = setup.device.type == "cpu"
        self.batch, self.crop = setup.batch or (4 if on_cpu else 64), setup.crop or SCALE * CELL
        if self.crop % (SCALE * CELL):
            raise InputError(f"--crop is {self.crop}. Give a multiple of {SCALE * CELL}.")
        items = training_items(setup.datasets)
        held_out = validation_items(setup.datasets, 16 if on_cpu else 64)
        self.has_true_pairs = any(item.read().low is not None for item in items + held_out)
        self.crops = Crops(items, self._prepare, self.crop, SCALE if self.has_true_pairs else 1)
        squares = [stacked_chip(item, _VALIDATION_SIZE, self.has_true_pairs)[0] for item in held_out]
        corners = torch.stack([square[:_VALIDATION_SIZE, :_VALIDATION_SIZE] for square in squares])
        self._held_out = plain_pairs(corners.to(self.device), held_out, self.tensor)

    def _prepare(self, item: Item) -> tuple[Tensor, NDArray[np.bool_]]:
        pixels, valid = stacked_chip(item, self.crop, self.has_true_pairs)
        return pixels.to(self.device), valid

    def forward(self, rng: np.random.Generator, progress: float) -> dict[str, Tensor]:
        with_texture = rng.random() < self.options.texture_share
        count = self.batch * (1 if with_texture else 2)
        with full_precision(self.device):
            crops, items = self.crops.draw(rng, count)
            pairs = varied_pairs(
                turned(crops, self.tensor(rng.integers(8, size=count))), items, rng, self.tensor
            )
        conditions = self.network.condition(pairs.shown, pairs.present, pairs.metadata)
        mean = self.network.mean(None, MEAN_STEP.time, conditions)
        unprojected, mean_image = _images(conditions, mean, pairs)
        baseline = pairs.error(pairs.bicubic) + 2e-5
        errors = 3 * pairs.error(mean_image) + _DRIFT * pairs.error(unprojected, mean_image)
        losses = {"mean": (errors / baseline).mean()}
        if with_texture:
            losses |= self._texture_losses(pairs, conditions, mean.detach().float(), baseline, rng, progress)
        return losses

    def _texture_losses(
        self,
        pairs: Pairs,
        conditions: Conditions,
        mean: Tensor,
        baseline: Tensor,
        rng: np.random.Generator,
        progress: float,
    ) -> dict[str, Tensor]:
        options, bicubic = self.options, pairs.bicubic
        # Steps after the second learn as diffusion does, from the truth with noise added.
        later = rng.random(len(mean)) < 0.06
        steps = [LATER_STEP if flag else TEXTURE_STEP for flag in later]
        time, signal, noise, is_later = self.tensor(
            [[s.time, s.signal, s.noise, s is LATER_STEP] for s in steps]
        ).T
        clean = mean.lerp(conditions.detail(pairs.as_shown(pairs.high)), is_later[:, None, None, None])
        state = signal[:, None, None, None] * clean + noise[:, None, None, None] * torch.randn_like(clean)
        textured = mean + self.network.texture(state, time, conditions.detached())
        rough, made = _images(conditions, textured, pairs)

        shares = pairs.error(made) / baseline
        with torch.no_grad():
            excess = ((shares.log() - np.log(options.error_share)) * (1 - is_later)).mean()
            self.log_error_weight.add_(0.05 * excess.clamp(-0.1, 0.1)).clamp_(-2.5, 2.5)
        made_rgb, real_rgb, bicubic_rgb = (pairs.picture(image) for image in (made, pairs.high, bicubic))
        made_taps, real_taps = self.features(made_rgb), self.features(real_rgb)
        fooled, judged = self.critic(
            12 * (made_rgb - bicubic_rgb),
            12 * (real_rgb - bicubic_rgb),
            made_taps,
            real_taps,
            4 * bicubic_rgb - 2,
        )
        return {
            "drift": _DRIFT * (pairs.error(rough, made) / baseline).mean(),
            "error": self.log_error_weight.exp() * shares.mean(),
            "feature": options.feature * feature_error(made_taps, real_taps),
            "look": options.look * texture_error(made_taps, real_taps, 16),
            "repetition": options.repetition * repetition(2 * (made_rgb - bicubic_rgb), SCALE),
            "adversarial": options.adversarial * min(1.0, 20 * progress) * fooled,
            "critic": judged,
        }

    def validate(self) -> Validation:
        pairs = self._held_out
        with inference(self.device):
            conditions = self.average.condition(pairs.shown, pairs.present, pairs.metadata)
            mean = self.average.mean(None, MEAN_STEP.time, conditions).float()
            noise = torch.randn(mean.shape, generator=torch.Generator().manual_seed(0)).to(self.device)
            state = TEXTURE_STEP.signal * mean + TEXTURE_STEP.noise * noise
            textured = mean + self.average.texture(state, TEXTURE_STEP.time, conditions)
            images = [
                pairs.bicubic,
                *(_images(conditions, detail, pairs)[1] for detail in (mean, textured)),
            ]
            pictures = [pairs.picture(image) for image in (*images, pairs.high)]
            error = (pairs.error(images[1]) / (pairs.error(images[0]) + 2e-5)).mean()
            error += texture_error(self.features(pictures[2]), self.features(pictures[3]), 16)
        shown = slice(None, None, max(1, len(mean) // 6))
        return Validation(float(error), contact_sheet([picture[shown] for picture in pictures]))

    def export(self, folder: Path) -> None:
        save_weights(self.average.state_dict(), folder)


def _images(conditions: Conditions, detail: Tensor, pairs: Pairs) -> tuple[Tensor, Tensor]:
    """A network's output as an image in the pair's own units, before and after projection."""
    image = pairs.from_shown(conditions.image(detail))
    return image, project(image, pairs.low)


build = SuperresRecipe
