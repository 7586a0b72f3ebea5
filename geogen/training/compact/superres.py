"""Training the `compact` super-resolution model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.errors import InputError
from geogen.networks.bands.grid import BandGrid, blur
from geogen.networks.bands.projection import project
from geogen.networks.card import Card
from geogen.networks.compact.mwt import CELL, Conditions, MWTDiff
from geogen.networks.compact.superres import LATER_STEP, MEAN_STEP, TEXTURE_STEP, restore
from geogen.networks.devices import full_precision, inference
from geogen.networks.interface import SCALE
from geogen.networks.weights import save_weights
from geogen.training.compact.adversarial import AdversarialRecipe, contact_sheet, read_options
from geogen.training.compact.narrowing import narrowed
from geogen.training.data.crops import Crops, Item, held_back, turned
from geogen.training.data.pairs import Pairs, plain_pairs, stacked_chip, varied_pairs
from geogen.training.losses.critic import Critic
from geogen.training.losses.features import HUB_ID, Features, feature_error, repetition, texture_error
from geogen.training.recipe import Setup, Validation

EMBEDDINGS = ("metadata", "wavevit")
_VALIDATION_SIZE = 256
_NARROWING_CROPS = 48
_FAINTEST_TEXTURE = 0.5 / 255


@dataclass(frozen=True)
class Options:
    """What `--set` can change."""

    mean: tuple[int, ...] = (32, 2)
    texture: tuple[int, ...] = (32, 3)
    shrink: bool = False
    """When tuning a larger model, first narrow it to the default sizes."""
    prune: int = 0
    """How many of the texture network's blocks to drop, for speed."""
    texture_share: float = 0.4
    """The share of steps that train the texture too. The others cost far less, and take twice the batch."""
    error_share: float = 1.0
    """The squared error that texture may cost, as a share of bicubic's. Its loss's weight adapts to this."""
    feature: float = 6.0
    look: float = 12.0
    repetition: float = 20.0
    speckle: float = 3.0
    """The weight on texture that differs between the bands."""
    evenness: float = 4.0
    """The weight on texture where the true ground is smoother than that."""
    adversarial: float = 0.2
    critic_width: int = 32
    critic_rate: float = 4e-4
    freeze: bool = True
    """When tuning, train the embeddings, encoders and SFT layers alone."""
    features: str = HUB_ID


class SuperresRecipe(AdversarialRecipe[MWTDiff]):
    log_error_weight: Tensor
    typical_error: Tensor
    """Bicubic's, as a running mean."""

    def __init__(self, setup: Setup) -> None:
        options = read_options(Options, setup, EMBEDDINGS)
        on_cpu = setup.device.type == "cpu"
        self.options, self.device = options, setup.device
        self.batch, self.crop = setup.batch or (4 if on_cpu else 64), setup.crop or SCALE * CELL
        if self.crop % (SCALE * CELL):
            raise InputError(f"--crop is {self.crop}. Give a multiple of {SCALE * CELL}.")
        items, held_out = held_back(setup.datasets, 16 if on_cpu else 64)
        self.has_true_pairs = any(item.read().low is not None for item in items + held_out)
        self.crops = Crops(items, self._prepare, self.crop, SCALE if self.has_true_pairs else 1)
        squares = [stacked_chip(item, _VALIDATION_SIZE, self.has_true_pairs)[0] for item in held_out]
        corners = torch.stack([square[:_VALIDATION_SIZE, :_VALIDATION_SIZE] for square in squares])
        self._held_out = plain_pairs(corners.to(self.device), held_out, self.tensor)

        if setup.start:
            network, config = restore(setup.start), dict(setup.start.card.config)
        else:
            embeddings = [name for name in EMBEDDINGS if name not in setup.without]
            config = {"mean": list(options.mean), "texture": list(options.texture), "embeddings": embeddings}
            network = MWTDiff(**config)
        largest = {"mean": options.mean, "texture": options.texture}
        sizes = {
            name: np.minimum(config[name], size if options.shrink else config[name]).tolist()
            for name, size in largest.items()
        }
        if not 0 <= options.prune < (blocks := sizes["texture"][1]):
            raise InputError(f"--set prune is {options.prune}. Give 0 to {blocks - 1} for this model.")
        sizes["texture"][1] -= options.prune
        if config | sizes != config:
            self._narrow(network.to(self.device), sizes, np.random.default_rng(setup.seed % 2**64))
        super().__init__(
            setup,
            network,
            network.adapters() if setup.start and options.freeze else network.parameters(),
            Critic(3, options.critic_width),
            Features(setup.device, options.features),
            setup.learning_rate or (1e-3 if setup.start else 5e-3),
            options.critic_rate,
        )
        self.register_buffer("log_error_weight", torch.ones((), device=setup.device))
        self.register_buffer("typical_error", self._held_out.error(self._held_out.bicubic).mean())
        self.card = Card(
            setup.name, "superres", "compact", setup.datasets[0].res, config | sizes, {"steps": 2}
        )

    def _prepare(self, item: Item) -> tuple[Tensor, NDArray[np.bool_]]:
        pixels, valid = stacked_chip(item, self.crop, self.has_true_pairs)
        return pixels.to(self.device), valid

    def _pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        with full_precision(self.device):
            crops, items = self.crops.draw(rng, count)
            return varied_pairs(
                turned(crops, self.tensor(rng.integers(8, size=count))), items, rng, self.tensor
            )

    @torch.no_grad()
    def _narrow(self, network: MWTDiff, sizes: dict[str, list[int]], rng: np.random.Generator) -> None:
        pairs = self._pairs(rng, _NARROWING_CROPS)
        conditions = network.condition(pairs.shown, pairs.present, pairs.metadata)
        if sizes["mean"] != [network.mean.stem.out_channels, len(network.mean.blocks)]:
            network.mean = narrowed(network.mean, sizes["mean"], None, MEAN_STEP.time, conditions)
        mean = network.mean(None, MEAN_STEP.time, conditions)
        state = TEXTURE_STEP.signal * mean + TEXTURE_STEP.noise * torch.randn_like(mean)
        network.texture = narrowed(network.texture, sizes["texture"], state, TEXTURE_STEP.time, conditions)

    def forward(self, rng: np.random.Generator, progress: float) -> dict[str, Tensor]:
        with_texture = rng.random() < self.options.texture_share
        pairs = self._pairs(rng, self.batch * (1 if with_texture else 2))
        conditions = self.network.condition(pairs.shown, pairs.present, pairs.metadata)
        mean = self.network.mean(None, MEAN_STEP.time, conditions)
        image, baseline = _image(conditions, mean, pairs), pairs.error(pairs.bicubic)
        self.typical_error.lerp_(baseline.mean(), 0.01)
        losses = {
            "mean": 3 * (pairs.error(image, pairs.target) / (baseline + 0.05 * self.typical_error)).mean()
        }
        if with_texture:
            losses |= self._texture_losses(
                pairs, conditions, mean.detach().float(), image.detach(), rng, progress
            )
        return losses

    def _texture_losses(
        self,
        pairs: Pairs,
        conditions: Conditions,
        mean: Tensor,
        mean_image: Tensor,
        rng: np.random.Generator,
        progress: float,
    ) -> dict[str, Tensor]:
        options, smooth = self.options, BandGrid.of(pairs.low).lift(pairs.low)
        # Steps after the second learn as diffusion does, from the truth with noise added.
        later = rng.random(len(mean)) < 0.04
        steps = [LATER_STEP if flag else TEXTURE_STEP for flag in later]
        time, signal, noise, is_later = self.tensor(
            [[s.time, s.signal, s.noise, s is LATER_STEP] for s in steps]
        ).T
        truth = mean + conditions.output((pairs.target - mean_image) * pairs.gain)
        clean = mean.lerp(truth, is_later[:, None, None, None])
        state = signal[:, None, None, None] * clean + noise[:, None, None, None] * torch.randn_like(clean)
        made = _image(conditions, mean + self.network.texture(state, time, conditions.detached()), pairs)

        # Errors count nearly alike in every sample, so texture goes where it shows most and costs least.
        baseline = pairs.error(pairs.bicubic)
        weights = 2 / (baseline + self.typical_error)
        with torch.no_grad():
            excess = ((pairs.error(made) - options.error_share * baseline) * weights * (1 - is_later)).mean()
            self.log_error_weight.add_(0.2 * excess.clamp(-0.2, 0.2)).clamp_(-2.5, 4)
        made_rgb, real_rgb, smooth_rgb = (pairs.picture(image) for image in (made, pairs.target, smooth))
        made_taps, real_taps = self.features(made_rgb), self.features(real_rgb)
        made_detail, real_detail = made_rgb - smooth_rgb, real_rgb - smooth_rgb
        texture = made_rgb - pairs.picture(mean_image)
        speckle = (texture - texture.mean(1, keepdim=True)).square().mean()
        drawn, there = (
            (blur(part.square().mean(1, keepdim=True), 2 * SCALE) + _FAINTEST_TEXTURE**2).log()
            for part in (texture, real_detail)
        )
        losses = {
            "error": self.log_error_weight.exp() * (pairs.error(made, pairs.target) * weights).mean(),
            "feature": options.feature * feature_error(made_taps, real_taps),
            "look": options.look * texture_error(made_taps, real_taps, 16),
            "repetition": options.repetition * repetition(2 * made_detail, SCALE),
            "evenness": options.evenness * (drawn - there).relu().mean(),
            "speckle": options.speckle * speckle / (real_detail.square().mean() + 1e-4),
        }
        if options.adversarial:
            fooled, losses["critic"] = self.critic(
                12 * made_detail, 12 * real_detail, made_taps, real_taps, 4 * smooth_rgb - 2
            )
            losses["adversarial"] = options.adversarial * min(1.0, 20 * progress) * fooled
        return losses

    def validate(self) -> Validation:
        pairs = self._held_out
        with inference(self.device):
            conditions = self.average.condition(pairs.shown, pairs.present, pairs.metadata)
            mean = self.average.mean(None, MEAN_STEP.time, conditions).float()
            noise = torch.randn(mean.shape, generator=torch.Generator().manual_seed(0)).to(self.device)
            state = TEXTURE_STEP.signal * mean + TEXTURE_STEP.noise * noise
            textured = mean + self.average.texture(state, TEXTURE_STEP.time, conditions)
            images = [pairs.bicubic, *(_image(conditions, output, pairs) for output in (mean, textured))]
            pictures = [pairs.picture(image) for image in (*images, pairs.high)]
            error = (pairs.error(images[1]) / (pairs.error(images[0]) + 2e-5)).mean()
            error += texture_error(self.features(pictures[2]), self.features(pictures[3]), 16)
        shown = slice(None, None, max(1, len(mean) // 6))
        return Validation(float(error), contact_sheet([picture[shown] for picture in pictures]))

    def export(self, folder: Path) -> None:
        save_weights(self.average.state_dict(), folder)


def _image(conditions: Conditions, output: Tensor, pairs: Pairs) -> Tensor:
    """A network's output as a projected image in the pair's own units."""
    return project(conditions.detail(output) / pairs.gain, pairs.low)


build = SuperresRecipe
