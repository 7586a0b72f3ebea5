"""What the training loop asks of a task and preset."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from geogen.datasets.folder import Dataset
from geogen.networks.card import Card, ModelFolder


@dataclass(frozen=True)
class Setup:
    """What a run was asked for. None means the recipe's own default."""

    out: Path
    """Where the model folder will be."""
    datasets: list[Dataset]
    device: torch.device
    start: ModelFolder | None = None
    """The model to tune, or None to start afresh."""
    backbone: str | None = None
    batch: int | None = None
    crop: int | None = None
    learning_rate: float | None = None
    without: frozenset[str] = frozenset()
    """The parts to leave out."""
    options: dict[str, Any] = field(default_factory=dict)
    """`--set NAME=VALUE` pairs: network sizes, loss weights and the like."""
    seed: int = 0

    @property
    def name(self) -> str:
        return self.out.name


@dataclass(frozen=True)
class Validation:
    error: float
    """Lower is better; the loop keeps the best step by it."""
    picture: NDArray[np.uint8]
    """(height, width, 3) samples for the user to look at."""


class Recipe(nn.Module, ABC):
    """Networks, data and losses. Built from a `Setup`, on its device, after the loop has seeded torch.

    Checkpoints hold the `state_dict`, so frozen backbones stay out of it.
    """

    card: Card
    """The loop adds the data, credits, command and scores."""

    @abstractmethod
    def optimizers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def forward(self, rng: np.random.Generator, progress: float) -> dict[str, Tensor]:
        """Draw a batch and return its weighted losses, which the loop sums, under its autocast.

        `rng` and torch's own generators are seeded from the step. `progress` runs from 0 to 1.
        """

    @abstractmethod
    def validate(self) -> Validation: ...

    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write the trained weights, as safetensors."""

    def rate(self, step: int, progress: float) -> float:
        """The factor on every learning rate."""
        return 1.0

    def after_step(self, step: int) -> None:
        """Called when the optimizers have stepped."""
