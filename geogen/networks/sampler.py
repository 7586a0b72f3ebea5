"""The one sampler. DDIM, DDPM and the few-step `compact` models differ only in their schedule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Step:
    """A noise level, at which the state is `signal * clean + noise * standard_normal`."""

    time: float
    """What the network is told, from 0 to 1000."""
    signal: float
    noise: float
    fresh: float
    """How much of `noise` is newly drawn on arriving here: none in DDIM, all of it in few-step sampling."""


def cosine_step(time: float) -> Step:
    """A level on the cosine schedule, reached with all-new noise."""
    angle = time / 1000 * math.pi / 2
    return Step(time, math.cos(angle), math.sin(angle), math.sin(angle))


def sample(
    denoise: Callable[[Tensor, Step], Tensor], schedule: Sequence[Step], draw: Callable[[int], Tensor]
) -> Tensor:
    """The last clean estimate. `denoise` estimates it from a state; `draw` gives a step's standard noise."""
    state = draw(0)
    clean = denoise(state, schedule[0])
    for index in range(1, len(schedule)):
        previous, step = schedule[index - 1], schedule[index]
        following = step.signal * clean
        if step.fresh < step.noise:
            kept = math.sqrt(step.noise**2 - step.fresh**2) / previous.noise
            following = following + kept * (state - previous.signal * clean)
        if step.fresh:
            following = following.add(draw(index), alpha=step.fresh)
        state = following
        clean = denoise(state, step)
    return clean
