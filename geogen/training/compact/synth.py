"""Training the `compact` synthesis model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d, one_hot

from geogen.errors import InputError
from geogen.networks.card import Card
from geogen.networks.compact.controlnet import ORIENTATIONS, RESIDUAL_GAIN, DualControlNet, Guide
from geogen.networks.compact.palette import Palette
from geogen.networks.compact.scene import BLANK, WATER, SceneDetail, enlarged, shown_as
from geogen.networks.compact.synth import LABELLER, MIDDLING_TIMES, restore
from geogen.networks.devices import full_precision, inference
from geogen.networks.interface import BRANCH_WEIGHTS, SCENE_CELL
from geogen.networks.weights import save_weights
from geogen.training.compact.adversarial import AdversarialRecipe, contact_sheet, read_options
from geogen.training.compact.scene_losses import finding_error, unmixing_error
from geogen.training.data.crops import Item, held_back
from geogen.training.data.synth.checks import Check
from geogen.training.data.synth.examples import Batch, Examples
from geogen.training.data.synth.labelled import LabelledItem, labeller_for, with_labels
from geogen.training.data.synth.scenes import Sensor, views
from geogen.training.data.synth.tints import learn_tints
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

_LATER_SHARE = 0.08
_ORIENTATION_BITS = 3
_MARGIN = 16
"""A scene is simulated and read this far beyond the crop that the denoiser draws."""
_CHECK_SIZE = 144


@dataclass(frozen=True)
class Options:
    """What `--set` can change."""

    widths: tuple[int, ...] = (80, 128, 160)
    depth: int = 3
    scene_width: int = 32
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
    scene: float = 0.55
    """The share of crops that come with a simulated scene; half as many again where the map is labelled."""
    labelled: float = 0.3
    """The share of crops from imagery with no map, where there are both kinds."""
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
        config: dict[str, Any] = {
            "widths": list(options.widths),
            "depth": options.depth,
            "branches": branches,
        }
        base: Palette | None = None
        if setup.start:
            network, palettes = restore(setup.start)
            known, config, base = setup.start.card.styles, setup.start.card.config, palettes[0]
            network.settings.data = network.settings.data[
                [known.index(s) if s in known else 0 for s in styles]
            ]
        else:
            network = DualControlNet(len(styles), options.widths, options.depth, branches)
        if "scene_width" not in config:
            config = config | {"scene_width": options.scene_width}
            network.add_scene_parts(options.scene_width)
        # Every pixel of a crop can see its edge. Zeros there would be a landmark to hang texture on,
        # in place of the noise, and wide woods would then come out flat.
        for name, layer in network.named_modules():
            is_reader = name.startswith(("unmixer", "finder"))
            if isinstance(layer, torch.nn.Conv2d) and layer.padding != (0, 0) and not is_reader:
                layer.padding_mode = "replicate"
        trained = network.adapters() if setup.start and options.freeze else network.parameters()
        super().__init__(
            setup,
            network,
            trained,
            Critic(7 + _ORIENTATION_BITS + len(styles), options.critic_width),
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

        on_cpu = setup.device.type == "cpu"
        self.batch, self.crop = setup.batch or (4 if on_cpu else 24), setup.crop or (96 if on_cpu else 160)
        if self.crop % 32:
            raise InputError(f"--crop is {self.crop}. Give a multiple of 32.")
        items, spared = held_back(setup.datasets, 24 if on_cpu else 64)
        labeller = labeller_for(items, setup.start, self.features, setup.device)
        self._labeller_weights = labeller.state_dict(prefix=LABELLER)
        items, spared = (with_labels(group, labeller, self.features) for group in (items, spared))
        self.tints = {}
        for style in styles:
            own = [item for item in items if item.dataset.name == style] or [
                item for item in spared if item.dataset.name == style
            ]
            self.tints[style] = learn_tints((item.read() for item in own), base, self.card.res)
            base = self.tints[styles[0]].palette
        self.examples = Examples(items, self.tints, self.crop + 2 * _MARGIN, options.labelled, setup.device)
        self._checks = [Check.of(item, _CHECK_SIZE) for item in spared]

    def _styles(self, names: list[str]) -> Tensor:
        return self.tensor([self.card.styles.index(name) for name in names])

    def _guided(
        self, rng: np.random.Generator, orientation: Tensor
    ) -> tuple[Guide, Batch, Tensor, list[Item], dict[str, Tensor]]:
        """The denoiser's guide, crops, clearness and items, and the losses of the scene's readers.

        Those are cheap, so they see as many crops again, in every orientation.
        """
        count = len(orientation)
        extra = self.tensor(rng.integers(ORIENTATIONS, size=count))
        batch, items = self.examples.draw(rng, torch.cat([orientation, extra]))
        labelled = np.array([isinstance(item, LabelledItem) for item in items])
        has_scene = rng.random(len(items)) < self.options.scene * (1 + labelled / 2)
        has_scene[count:] = True
        batch = batch.recoloured(rng, np.where(has_scene, 0.1, 0.06)).as_scenes_look(rng, has_scene)
        scene = SceneDetail.of(views([Sensor.random(rng) for _ in items], batch.image, self.card.res, rng))
        thinness = rng.random(len(items)) * np.where(labelled, 0.1, 1)
        shares = batch.thinned(has_scene & (thinness < 0.25), has_scene & (thinness < 0.05))
        seen = self.network.unmixer(scene, avg_pool2d(shares, 2), batch.relief)
        losses = {
            "unmixing": 4 * unmixing_error(seen, shares, batch),
            "finding": finding_error(self.network.finder, scene, batch, rng),
        }

        clear = self.tensor(_clearness(has_scene, scene.colour.shape[-1], rng))
        weight = enlarged(clear)
        # Small roofs keep their true colour, or the denoiser would learn to doubt its tint.
        tint = batch.tint.lerp(seen.picture(shares).detach(), weight * (1 - batch.small_roof))
        batch = batch._replace(
            drawn=shown_as("unmapped", batch.drawn, weight * shares[:, BLANK, None]), tint=tint, shares=shares
        )
        inner, cells = (
            np.s_[:count, :, margin:-margin, margin:-margin] for margin in (_MARGIN, _MARGIN // SCENE_CELL)
        )
        batch = Batch(*(part[inner] for part in batch))
        guide = Guide.of(batch.drawn, batch.tint, batch.relief, scene.features[cells], clear[cells])
        return guide, batch, weight[inner], items[:count], losses

    def forward(self, rng: np.random.Generator, progress: float) -> dict[str, Tensor]:
        count, options = self.batch, self.options
        orientation = self.tensor(rng.integers(ORIENTATIONS, size=count) * (rng.random(count) < options.turn))
        with full_precision(self.device):
            guide, batch, clear, items, losses = self._guided(rng, orientation)
        tint, valid = guide.tint, batch.valid
        real, smooth = (
            tint.lerp(2 * batch.image - 1, valid),
            batch.shares[:, : WATER + 1].sum(1, keepdim=True),
        )
        # Varied weights keep the model sound at whatever weights a user sets.
        varied = rng.random(count) < 0.1
        weights = {
            name: self.tensor(np.where(varied, rng.uniform(-0.2, 1.4, count).clip(0), weight))
            for name, weight in self.weights.items()
        }
        styles = self._styles([item.dataset.name for item in items])
        conditions = self.network.condition(guide, styles, orientation, weights)
        state, time = torch.randn_like(real), real.new_full((count,), 1000)
        if rng.random() < _LATER_SHARE:
            # Later steps start from the model's own first picture, as they do when generating.
            # Not under no_grad: autocast would then cache weights that have lost their gradients.
            first = self.network(state, time, conditions).detach()
            time = self.tensor(rng.uniform(min(MIDDLING_TIMES), max(MIDDLING_TIMES), count))
            angle = (time * (np.pi / 2000))[:, None, None, None]
            state = angle.cos() * first + angle.sin() * torch.randn_like(real)
        made = tint + valid * self.network(state, time, conditions).float() / RESIDUAL_GAIN

        made_taps, real_taps = self.features(made / 2 + 0.5), self.features(real / 2 + 0.5)
        shown = self._for_critic(torch.cat([guide.pictures, clear - 0.5], 1), styles, orientation)
        fooled, judged = self.critic(
            RESIDUAL_GAIN * (made - tint), RESIDUAL_GAIN * (real - tint), made_taps, real_taps, shown
        )
        error = made - real
        return losses | {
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

    @torch.no_grad()
    def validate(self) -> Validation:
        """From the map alone, then with a scene."""
        styles = self._styles([check.style for check in self._checks])
        image, valid = (
            self.tensor(np.stack(arrays)).permute(0, 3, 1, 2)
            for arrays in zip(*((check.image, check.valid) for check in self._checks), strict=True)
        )
        noise = torch.randn(image.shape, generator=torch.Generator().manual_seed(0)).to(self.device)
        rows, error = [], 0.0
        for with_scene in (False, True):
            guides = [
                check.guide(self.tints[check.style].palette, self.average.unmixer, with_scene)
                for check in self._checks
            ]
            guide = Guide(
                *(torch.cat([getattr(one, name) for one in guides]) for name in ("pictures", "hints"))
            )
            with inference(self.device):
                conditions = self.average.condition(guide, styles, torch.zeros_like(styles), self.weights)
                residual = self.average(noise, image.new_full((len(image),), 1000), conditions)
                made = image.lerp((guide.tint + residual.float() / RESIDUAL_GAIN) / 2 + 0.5, valid)
                made_taps, real_taps = self.features(made), self.features(image)
                error += (
                    float(texture_error(made_taps, real_taps, 64) + _mean_error(made_taps, real_taps)) / 2
                )
            rows += [made] if with_scene else [guide.pictures[:, :3] / 2 + 0.5, made]
        shown = slice(None, None, max(1, len(image) // 12))
        return Validation(error, contact_sheet([row[shown] for row in (*rows, image)]))

    def export(self, folder: Path) -> None:
        tensors = self.average.state_dict() | self._labeller_weights
        for index, tints in enumerate(self.tints.values()):
            tensors |= tints.palette.tensors(index)
        save_weights(tensors, folder)


def _clearness(has_scene: NDArray[np.bool_], side: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """(crops, 1, side, side). Now and then a scene fades out across its crop, as at a cloud."""
    down, right = rng.normal(0, 0.06, (2, len(has_scene), 1, 1, 1))
    places = np.arange(side) - side / 2
    faded = (0.5 + down * places[:, None] + right * places).clip(0, 1)
    return np.where(rng.random(down.shape) < 0.06, faded, 1) * has_scene[:, None, None, None]


def _mean_error(made_taps: list[Tensor], real_taps: list[Tensor]) -> Tensor:
    """How far the whole batch's mean features are from the real ones: a bias that no single crop shows."""
    made, real = pooled_moments(made_taps).mean(0), pooled_moments(real_taps).mean(0)
    return ((made - real).abs() / (real + 0.1 * real.mean())).mean()


build = SynthRecipe
