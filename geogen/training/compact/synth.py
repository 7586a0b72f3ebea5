"""Training the `compact` synthesis model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot

from geogen.core.landcover import COVER_INDEX, COVERS
from geogen.datasets.folder import MAP_MARGIN, Chip
from geogen.errors import InputError
from geogen.networks.card import Card
from geogen.networks.compact.controlnet import ORIENTATIONS, RESIDUAL_GAIN, DualControlNet
from geogen.networks.compact.palette import Palette
from geogen.networks.compact.synth import MIDDLING_TIMES, restore
from geogen.networks.devices import inference
from geogen.networks.interface import BRANCH_WEIGHTS
from geogen.networks.weights import save_weights
from geogen.training.compact.adversarial import AdversarialRecipe, contact_sheet, read_options
from geogen.training.data.crops import Crops, Item, training_items, turned, validation_items
from geogen.training.data.tints import inner_layout, learn_tints, true_colour
from geogen.training.losses.critic import Critic
from geogen.training.losses.features import (
    HUB_ID,
    Features,
    feature_error,
    pooled_moments,
    repetition,
    texture_error,
)
from geogen.training.recipe import Setup, Validation

_VALIDATION_SIZE = 192
_IS_SMOOTH = np.array([cover.kind in ("road", "building", "water") for cover in COVERS])
_LATER_SHARE = 0.15
_ORIENTATION_BITS = 3


@dataclass(frozen=True)
class Options:
    """What `--set` can change."""

    widths: tuple[int, ...] = (80, 128, 160)
    depth: int = 3
    pixel: float = 2.0
    surface: float = 6.0
    """Added to `pixel` on roads, roofs and water, where invented texture looks like damage."""
    hue: float = 3.0
    feature: float = 1.0
    texture: float = 0.7
    moments: float = 0.15
    repetition: float = 1.0
    adversarial: float = 0.35
    critic_width: int = 64
    critic_rate: float = 4e-4
    turn: float = 0.25
    """The share of crops that are turned or mirrored at random."""
    freeze: bool = True
    """When tuning, train the adapters alone."""
    features: str = HUB_ID


class SynthRecipe(AdversarialRecipe[DualControlNet]):
    def __init__(self, setup: Setup) -> None:
        self.options = options = read_options(Options, setup, list(BRANCH_WEIGHTS))
        styles = list(dict.fromkeys(dataset.name for dataset in setup.datasets))
        branches = [name for name in BRANCH_WEIGHTS if name not in setup.without]
        if not branches:
            raise InputError("The model needs one of its two branches. Leave out the map or the wavelets.")
        config = {"widths": list(options.widths), "depth": options.depth, "branches": branches}
        base: Palette | None = None
        if setup.start:
            network, palettes = restore(setup.start)
            known, config, base = setup.start.card.styles, setup.start.card.config, palettes[0]
            network.settings.data = network.settings.data[
                [known.index(s) if s in known else 0 for s in styles]
            ]
        else:
            network = DualControlNet(len(styles), options.widths, options.depth, branches)
        # Every pixel of a crop can see its edge. Zeros there would be a landmark to hang texture on,
        # in place of the noise, and wide woods would then come out flat.
        for layer in network.modules():
            if isinstance(layer, torch.nn.Conv2d) and layer.padding != (0, 0):
                layer.padding_mode = "replicate"
        trained = network.adapters() if setup.start and options.freeze else network.parameters()
        super().__init__(
            setup,
            network,
            trained,
            Critic(6 + _ORIENTATION_BITS + len(styles), options.critic_width),
            Features(setup.device, options.features),
            setup.learning_rate or (1e-3 if setup.start else 3e-3),
            options.critic_rate,
        )
        self.weights = {name: BRANCH_WEIGHTS[name] for name in network.branches}
        defaults = {"steps": 1, "style": styles[0]} | {
            f"{name}_weight": w for name, w in self.weights.items()
        }
        self.card = Card(
            setup.name, "synth", "compact", setup.datasets[0].res, config, defaults, "geogen", styles
        )

        items, self.tints = training_items(setup.datasets), {}
        for style in styles:
            self.tints[style] = learn_tints(
                (item.read() for item in items if item.dataset.name == style), base
            )
            base = self.tints[styles[0]].palette
        on_cpu = setup.device.type == "cpu"
        self.batch, self.crop = setup.batch or (4 if on_cpu else 24), setup.crop or (96 if on_cpu else 160)
        if self.crop % 32:
            raise InputError(f"--crop is {self.crop}. Give a multiple of 32.")
        self.crops = Crops(items, self._prepare, self.crop, weight=_sampling_weight)
        self._held_out = self._validation_batch(
            validation_items(setup.datasets, 16 if on_cpu else 48), setup.seed
        )

    def _prepare(self, item: Item) -> tuple[Tensor, NDArray[np.bool_]]:
        chip = item.read()
        pixels = _stacked(self.tints[item.dataset.name].guide(chip), chip, self.crop)
        return torch.from_numpy(pixels).to(self.device), pixels[..., -1] > 0

    def _validation_batch(self, items: list[Item], seed: int) -> tuple[Tensor, Tensor]:
        """Squares with drawn colours, never true ones, and the style of each."""
        squares, size = [], _VALIDATION_SIZE
        for item in items:
            chip = item.read()
            assert chip.layout is not None
            guide = self.tints[item.dataset.name].palette.guide(chip.layout, seed, (0, 0))[0].permute(1, 2, 0)
            drawn = guide[MAP_MARGIN:-MAP_MARGIN, MAP_MARGIN:-MAP_MARGIN].numpy()
            pixels = _stacked(drawn, chip, size)
            top, left = ((length - size) // 2 for length in pixels.shape[:2])
            squares.append(pixels[top : top + size, left : left + size])
        return self.tensor(np.stack(squares)), self._styles(items)

    def _styles(self, items: list[Item]) -> Tensor:
        return self.tensor([self.card.styles.index(item.dataset.name) for item in items])

    def forward(self, rng: np.random.Generator, progress: float) -> dict[str, Tensor]:
        count, options = self.batch, self.options
        crops, items = self.crops.draw(rng, count)
        orientation = self.tensor(rng.integers(ORIENTATIONS, size=count) * (rng.random(count) < options.turn))
        # The same change of colour in tint and image teaches the network to follow its tint.
        gain = np.exp(rng.normal(0, 0.06, (count, 1, 1, 1)) + rng.normal(0, 0.02, (count, 3, 1, 1)))
        guide, real, smooth, valid = _unstacked(turned(crops, orientation), self.tensor(gain))
        # Varied weights keep the model sound at whatever weights a user sets.
        varied = rng.random(count) < 0.1
        weights = {
            name: self.tensor(np.where(varied, rng.uniform(-0.2, 1.4, count).clip(0), weight))
            for name, weight in self.weights.items()
        }
        styles = self._styles(items)
        conditions = self.network.condition(guide, styles, orientation, weights)
        state, time = torch.randn_like(real), real.new_full((count,), 1000)
        if rng.random() < _LATER_SHARE:
            # Later steps start from the model's own first picture, as they do when generating.
            # Not under no_grad: autocast would then cache weights that have lost their gradients.
            first = self.network(state, time, conditions).detach()
            time = self.tensor(rng.uniform(min(MIDDLING_TIMES), max(MIDDLING_TIMES), count))
            angle = (time * (np.pi / 2000))[:, None, None, None]
            state = angle.cos() * first + angle.sin() * torch.randn_like(real)
        made = guide[:, 3:] + valid * self.network(state, time, conditions).float() / RESIDUAL_GAIN

        made_taps, real_taps = self.features(made / 2 + 0.5), self.features(real / 2 + 0.5)
        tint, shown = guide[:, 3:], self._for_critic(guide, styles, orientation)
        fooled, judged = self.critic(
            RESIDUAL_GAIN * (made - tint), RESIDUAL_GAIN * (real - tint), made_taps, real_taps, shown
        )
        error = made - real
        return {
            "pixel": ((options.pixel + options.surface * smooth) * error.abs()).mean(),
            # The features hardly see colour from pixel to pixel, and would let speckle pass.
            "hue": options.hue * (error - error.mean(1, keepdim=True)).abs().mean(),
            "feature": options.feature * feature_error(made_taps, real_taps),
            "texture": options.texture * texture_error(made_taps, real_taps),
            "moments": options.moments * _mean_error(made_taps, real_taps),
            "repetition": options.repetition * repetition(made - tint, self.network.stride),
            "adversarial": options.adversarial * min(1.0, 20 * progress) * fooled,
            "critic": judged,
        }

    def _for_critic(self, guide: Tensor, styles: Tensor, orientation: Tensor) -> Tensor:
        """The guide with the style and orientation, by which the critic knows where shadows must fall."""
        bits = orientation[:, None] >> torch.arange(_ORIENTATION_BITS, device=self.device) & 1
        flags = torch.cat([bits, one_hot(styles, len(self.tints))], 1) - 0.5
        return torch.cat([guide, flags[:, :, None, None].expand(-1, -1, *guide.shape[2:])], 1)

    def validate(self) -> Validation:
        squares, styles = self._held_out
        guide, real, _, valid = _unstacked(squares, 1.0)
        noise = torch.randn(real.shape, generator=torch.Generator().manual_seed(0)).to(self.device)
        with inference(self.device):
            conditions = self.average.condition(guide, styles, torch.zeros_like(styles), self.weights)
            residual = self.average(noise, real.new_full((len(real),), 1000), conditions)
            made = guide[:, 3:] + valid * residual.float() / RESIDUAL_GAIN
            made_taps, real_taps = self.features(made / 2 + 0.5), self.features(real / 2 + 0.5)
            error = texture_error(made_taps, real_taps, 96) + _mean_error(made_taps, real_taps)
        shown = slice(None, None, max(1, len(real) // 8))
        return Validation(
            float(error), contact_sheet([row[shown] / 2 + 0.5 for row in (guide[:, :3], made, real)])
        )

    def export(self, folder: Path) -> None:
        tensors = self.average.state_dict()
        for index, tints in enumerate(self.tints.values()):
            tensors |= tints.palette.tensors(index)
        save_weights(tensors, folder)


def _sampling_weight(chip: Chip) -> float:
    """Open country is soon learned, so a chip counts once more for each building a hectare."""
    layout = inner_layout(chip)
    buildings = layout.covers[np.unique(layout.pixel_regions())] == COVER_INDEX["building"]
    return 1 + buildings.sum() / (chip.valid.size / 10_000)


def _mean_error(made_taps: list[Tensor], real_taps: list[Tensor]) -> Tensor:
    """How far the whole batch's mean features are from the real ones: a bias that no single crop shows."""
    made, real = pooled_moments(made_taps).mean(0), pooled_moments(real_taps).mean(0)
    return ((made - real).abs() / (real + 0.1 * real.mean())).mean()


def _stacked(guide: NDArray, chip: Chip, size: int) -> NDArray[np.uint8]:
    """Map, tint, image, smoothness and validity as 11 channels, mirrored out to at least `size` a side."""
    layout, valid = inner_layout(chip), chip.valid
    smooth = _IS_SMOOTH[layout.covers][layout.pixel_regions()]
    pixels = np.dstack([guide, true_colour(chip), smooth, valid]).round().clip(0, 255).astype(np.uint8)
    padded = np.pad(pixels, [*((0, max(0, size - length)) for length in valid.shape), (0, 0)], "symmetric")
    padded[len(valid) :, :, -1] = padded[:, valid.shape[1] :, -1] = 0
    return padded


def _unstacked(crops: Tensor, gain: Tensor | float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The guide and the image from -1 to 1, smoothness and validity. Invalid ground shows its tint."""
    drawn, tint, real, smooth, valid = crops.permute(0, 3, 1, 2).float().split([3, 3, 3, 1, 1], 1)
    tint, real = ((picture * gain).clamp(max=255) / 127.5 - 1 for picture in (tint, real))
    return torch.cat([drawn / 127.5 - 1, tint], 1), tint.lerp(real, valid), smooth, valid


build = SynthRecipe
