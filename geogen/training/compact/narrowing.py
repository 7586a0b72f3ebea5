"""A smaller denoiser that starts out doing nearly what a trained one does."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import unfold

from geogen.networks.compact.mwt import Conditions, Denoiser

_RIDGE = 1e-4


@torch.no_grad()
def narrowed(
    large: Denoiser, size: Sequence[int], state: Tensor | None, time: float, conditions: Conditions
) -> Denoiser:
    """Each layer is fitted in turn, by least squares, to what `large` computes from this one batch."""
    width, blocks = size
    small = Denoiser(width, blocks, state is not None).to(conditions.features.device)
    small.encoder.load_state_dict(large.encoder.state_dict())
    condition = large.encoder(time, conditions)
    streams = [large.stem(conditions.features) + (large.state(state) if large.state else 0)]
    for block in large.blocks:
        streams.append(block(streams[-1], *block.sft.terms(condition)))
    basis = _main_directions(streams, [*(block.first for block in large.blocks), large.head])[:width]

    def along_basis(values: Tensor, axis: int) -> Tensor:
        return torch.tensordot(basis, values, ([1], [axis])).movedim(0, axis)

    for name, values in large.named_parameters():
        if name.startswith(("stem.", "state.")):
            small.get_parameter(name).copy_(along_basis(values, 0))
    h = along_basis(streams[0], 1)

    # The blocks that change the least go, and the block before each makes up for it.
    changes = torch.stack([after - before for before, after in pairwise(streams)])
    kept = sorted(along_basis(changes, 2).flatten(1).norm(dim=1).topk(blocks).indices.tolist())
    for block, index, following in zip(small.blocks, kept, [*kept[1:], len(large.blocks)], strict=True):
        original = large.blocks[index]
        inner = original.inner(streams[index], *original.sft.terms(condition))
        weight = inner.std((0, 2, 3)) * along_basis(original.second.weight, 0).square().sum((0, 2, 3)).sqrt()
        channels = weight.topk(width).indices
        for name, values in original.sft.named_parameters():
            block.sft.get_parameter(name).copy_(values.unflatten(0, (2, -1))[:, channels].flatten(0, 1))
        _fit(block.first, h, original.first(streams[index])[:, channels])
        terms = block.sft.terms(condition)
        _fit(block.second, block.inner(h, *terms), along_basis(streams[following], 1) - h)
        h = block(h, *terms)
    _fit(small.head, h, large.head(streams[-1]))
    return small


def _main_directions(streams: list[Tensor], readers: list[nn.Conv2d]) -> Tensor:
    """Rows that mix the channels, ordered by how much they vary and how much the layers read of them."""
    varied = read = torch.zeros((), dtype=torch.float64)
    for stream, reader in zip(streams, readers, strict=True):
        values, weights = (part.transpose(0, 1).flatten(1) for part in (stream, reader.weight))
        covariance, reading = values.cov().cpu().double(), (weights @ weights.T).cpu().double()
        varied = varied + covariance / len(streams)
        read = read + reading / (covariance @ reading).trace()
    root = torch.linalg.cholesky(varied + _RIDGE * varied.diag().mean() * torch.eye(len(varied)))
    directions = torch.linalg.eigh(root.T @ read @ root).eigenvectors.flip(1).T @ root.inverse()
    return (directions / directions.norm(dim=1, keepdim=True)).float().to(streams[0].device)


def _fit(layer: nn.Conv2d, given: Tensor, wanted: Tensor) -> None:
    patches = unfold(given, layer.kernel_size, padding=layer.padding).transpose(0, 1).flatten(1)  # type: ignore[arg-type]
    patches = torch.cat([patches, torch.ones_like(patches[:1])])
    products = (patches @ other.T for other in (patches, wanted.transpose(0, 1).flatten(1)))
    gram, shared = (product.cpu().double() for product in products)  # Apple's backend has no doubles
    solution = torch.linalg.solve(gram + _RIDGE * gram.diag().mean() * torch.eye(len(gram)), shared).T.float()
    layer.weight.copy_(solution[:, :-1].reshape_as(layer.weight))
    layer.get_parameter("bias").copy_(solution[:, -1])
