"""From a model folder and a run's settings to something that can be called on windows."""

import math
from dataclasses import replace
from importlib import import_module
from typing import Any

from geogen.errors import InputError, ModelError, needs_extra
from geogen.networks.card import Card, ModelFolder
from geogen.networks.interface import Enlarger, Sampling, Synthesizer

MOST_STEPS = {"compact": 8, "sd21": 1000}
"""The presets, each with the most sampling steps that it takes."""


def resolve_sampling(card: Card, sampling: Sampling) -> Sampling:
    """`sampling` with the model's defaults filled in. Refuses what this model cannot honour."""
    if card.preset not in MOST_STEPS:
        raise ModelError(f"The model '{card.name}' has the unknown preset '{card.preset}'. Upgrade geogen.")
    given = {name: value for name, value in vars(sampling).items() if value is not None}
    for name, value in given.items():
        option = "--" + name.replace("_", "-")
        if name not in {"seed", *card.defaults} and not (name == "backbone" and card.preset == "sd21"):
            raise InputError(f"The model '{card.name}' has no use for {option}. Leave it out.")
        if name in ("map_weight", "wavelet_weight", "guidance") and not 0 <= value < math.inf:
            raise InputError(f"{option} is {value}. Give a number from 0 up.")
    resolved = replace(sampling, **card.defaults | given)
    if not 1 <= (resolved.steps or 0) <= MOST_STEPS[card.preset]:
        raise InputError(f"--steps is {resolved.steps}. This model takes 1 to {MOST_STEPS[card.preset]}.")
    if resolved.style is not None and resolved.style not in card.styles:
        raise InputError(f"The model has no style '{resolved.style}'. Choose from: {', '.join(card.styles)}.")
    return resolved


def load_synthesizer(folder: ModelFolder, sampling: Sampling, device: str | None = None) -> Synthesizer:
    return _load(folder, sampling, device)


def load_enlarger(folder: ModelFolder, sampling: Sampling, device: str | None = None) -> Enlarger:
    return _load(folder, sampling, device)


def _load(folder: ModelFolder, sampling: Sampling, device: str | None) -> Any:
    from geogen.networks.devices import pick_device

    sampling = resolve_sampling(folder.card, sampling)
    with needs_extra("sd21"):
        preset = import_module(f"geogen.networks.{folder.card.preset}.{folder.card.task}")
        return preset.load(folder, sampling, pick_device(device))
