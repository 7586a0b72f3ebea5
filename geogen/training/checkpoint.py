"""Everything that exact resumption needs, in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

_ERROR_NOISE = 0.05
"""Validation errors wander by this share while the pictures go on improving."""


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    """A row a validation: the step, the error and the losses."""
    scaler: dict[str, Any] | None = None
    """The state of float16's loss scaling, where that is in use."""

    @property
    def best(self) -> dict[str, Any]:
        """The latest validation that is not clearly worse than another."""
        lowest = min(row["error"] for row in self.history)
        return [row for row in self.history if row["error"] <= lowest * (1 + _ERROR_NOISE)][-1]


def save_checkpoint(
    path: Path, position: Position, module: torch.nn.Module, optimizers: list[torch.optim.Optimizer]
) -> None:
    tensors = {f"module/{name}": value for name, value in module.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
    partial = path.with_suffix(".part")
    tensors = {name: value.contiguous() for name, value in tensors.items()}
    save_file(tensors, partial, {"position": json.dumps(asdict(position))})
    partial.replace(path)


def load_checkpoint(path: Path, module: torch.nn.Module, optimizers: list[torch.optim.Optimizer]) -> Position:
    weights = {}
    states: list[dict[int, dict[str, torch.Tensor]]] = [{} for _ in optimizers]
    for key, value in load_file(path).items():
        owner, name = key.split("/", 1)
        if owner == "module":
            weights[name] = value
        else:
            index, name = name.split("/")
            states[int(owner)].setdefault(int(index), {})[name] = value.clone()
    module.load_state_dict(weights)
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    with safe_open(path, "pt") as file:
        return Position(**json.loads(file.metadata()["position"]))
