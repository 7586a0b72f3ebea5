"""The timestep and metadata embeddings of the MWT encoder."""

import math

import torch
from torch import Tensor, nn

SPAN = 1000.0
"""Times and scaled metadata run from 0 to this."""

FIELD_RANGES = {
    "longitude": (-180.0, 180.0),
    "latitude": (-90.0, 90.0),
    "pixel_size": (0.0, 60.0),
    "cloud_cover": (0.0, 100.0),
    "year": (1980.0, 2100.0),
    "month": (0.0, 12.0),
    "day": (0.0, 31.0),
}
"""The values that map to 0 and `SPAN`, in the order of `Metadata`'s fields."""

_LONGEST_PERIOD = 10_000
_MOST_FEATURES = 256


def sinusoid(values: Tensor, width: int) -> Tensor:
    """Cosines then sines of `values` at geometrically spaced frequencies: (...) to float32 (..., width)."""
    half = width // 2
    frequencies = torch.exp(torch.arange(half, device=values.device) * (-math.log(_LONGEST_PERIOD) / half))
    angles = values.float()[..., None] * frequencies
    return torch.cat([angles.cos(), angles.sin()], -1)


class TimestepEmbedding(nn.Module):
    """(N,) values from 0 to `SPAN`, to (N, width): a sinusoid and an MLP."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(min(width, _MOST_FEATURES), width)
        self.second = nn.Linear(width, width)

    def forward(self, times: Tensor) -> Tensor:
        waves = sinusoid(times, self.first.in_features).to(self.first.weight.dtype)
        return self.second(nn.functional.silu(self.first(waves)))


class MetadataEmbedding(nn.Module):
    """(N, 7) float32 rows of `Metadata.as_array()`, to (N, width). A NaN field adds nothing to the sum."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fields = nn.ModuleDict({name: TimestepEmbedding(width) for name in FIELD_RANGES})

    def forward(self, metadata: Tensor) -> Tensor:
        parts = []
        for values, (name, (low, high)) in zip(metadata.float().unbind(1), FIELD_RANGES.items(), strict=True):
            scaled = ((values.nan_to_num(low) - low) * (SPAN / (high - low))).clamp(0, SPAN)
            parts.append(self.fields[name](scaled).masked_fill(values.isnan()[:, None], 0))
        return torch.stack(parts).sum(0).to(parts[0].dtype)
