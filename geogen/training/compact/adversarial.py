"""What both `compact` recipes share: a generator, its running average, a critic and their optimizers."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from geogen.errors import InputError
from geogen.networks.devices import sent
from geogen.training.losses.critic import Critic
from geogen.training.losses.features import Features
from geogen.training.muon import muon_and_adam
from geogen.training.recipe import Recipe, Setup

_WARM_UP_STEPS = 20
_LONGEST_AVERAGE = 1000


class AdversarialRecipe[Network: nn.Module](Recipe):
    def __init__(
        self,
        setup: Setup,
        network: Network,
        trained: Iterable[nn.Parameter],
        critic: Critic,
        features: Features,
        learning_rate: float,
        critic_rate: float,
    ) -> None:
        super().__init__()
        self.device, self.features = setup.device, features
        self.learning_rate, self.critic_rate = learning_rate, critic_rate
        self.network, self.critic = network.requires_grad_(False), critic
        self.average = copy.deepcopy(network)
        for parameter in trained:
            parameter.requires_grad_(True)
        self.to(setup.device)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        critic = torch.optim.Adam(self.critic.parameters(), self.critic_rate, (0.0, 0.99), fused=True)
        return [*muon_and_adam(trained, self.learning_rate), critic]

    def rate(self, step: int, progress: float) -> float:
        return min(1.0, (step + 1) / _WARM_UP_STEPS) * min(1.0, 0.05 + 1.5 * (1 - progress))

    @torch.no_grad()
    def after_step(self, step: int) -> None:
        weight = max(1 / _LONGEST_AVERAGE, min(1.0, 15 / (step + 1)))
        torch._foreach_lerp_(list(self.average.parameters()), list(self.network.parameters()), weight)

    def tensor(self, values: Any) -> Tensor:
        return sent(values, self.device)


def read_options[Options](kind: type[Options], setup: Setup, parts: Sequence[str]) -> Options:
    """A recipe's options from `--set`, having checked that `--without` names only its `parts`."""
    if unknown := setup.without - set(parts):
        raise InputError(f"This model has no '{min(unknown)}' to leave out. It has: {', '.join(parts)}.")
    if setup.start and setup.without:
        raise InputError(
            "--without builds another network, so it cannot tune one. Start afresh with --preset."
        )
    defaults = {field.name: field.default for field in fields(kind)}  # type: ignore[arg-type]
    for name, value in setup.options.items():
        if name not in defaults:
            raise InputError(f"--set has no '{name}' for this model. It has: {', '.join(defaults)}.")
        if setup.start and name in setup.start.card.config:
            raise InputError(f"--set {name} builds another network, so it cannot tune one. Use --preset.")
        wanted = {float: (int, float), tuple: (list, tuple)}.get(type(defaults[name]), type(defaults[name]))
        if not isinstance(value, wanted):
            raise InputError(f"--set {name} takes a value like {defaults[name]!r}, not {value!r}.")
    return kind(**setup.options)


def contact_sheet(rows: Sequence[Iterable[Tensor]]) -> NDArray[np.uint8]:
    """One picture from rows of equal (3, height, width) pictures that run from 0 to 1."""
    sheet = torch.cat([torch.cat(list(row), 2) for row in rows], 1)
    return sheet.float().clamp(0, 1).mul(255).round().byte().permute(1, 2, 0).cpu().numpy()
