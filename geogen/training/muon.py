"""Muon: momentum whose update is orthogonalised. Small convolutional networks learn much faster with it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from geogen.networks.devices import compute_dtype

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NARROWEST = 16


def _orthogonalised(matrices: Tensor) -> Tensor:
    tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if tall else matrices
    wide = (wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(compute_dtype(wide.device))
    linear, cubic, quintic = _NEWTON_SCHULZ
    for _ in range(5):
        gram = wide @ wide.mT
        wide = torch.baddbmm(
            wide, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear
        )
    return (wide.mT if tall else wide).float()


class Muon(torch.optim.Optimizer):
    """Unlike torch's own, this takes convolution kernels, and treats those of one shape as a batch."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, momentum: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        groups = [{"params": group} for group in by_shape.values()]
        super().__init__(groups, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels, state = group["params"], self.state[group["params"][0]]
            if not state:
                state["momentum"] = torch.stack(kernels).flatten(2).zero_()
            used = [index for index, kernel in enumerate(kernels) if kernel.grad is not None]
            if not used:
                continue
            kernels, momenta = (
                [kernels[index] for index in used],
                [state["momentum"][index] for index in used],
            )
            gradients = torch.stack([kernel.grad for kernel in kernels]).flatten(2)
            torch._foreach_lerp_(momenta, gradients.unbind(), 1 - group["momentum"])
            updates = _orthogonalised(gradients.lerp_(torch.stack(momenta), group["momentum"]))
            scale = max(1, gradients.shape[1] / gradients.shape[2]) ** 0.5
            torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(
                kernels, updates.unflatten(2, kernels[0].shape[1:]).unbind(), alpha=-group["lr"] * scale
            )


def muon_and_adam(parameters: Iterable[nn.Parameter], lr: float) -> list[torch.optim.Optimizer]:
    """Muon for the convolution kernels, and Adam for biases, embeddings and the narrowest layers."""
    kernels: list[Tensor] = []
    others: list[Tensor] = []
    for parameter in parameters:
        (kernels if parameter.ndim == 4 and min(parameter.shape[:2]) >= _NARROWEST else others).append(
            parameter
        )
    return [Muon(kernels, lr, 0.9, 0.02), torch.optim.Adam(others, lr / 5, (0.9, 0.99), fused=True)]
