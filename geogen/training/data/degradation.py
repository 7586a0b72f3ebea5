"""Real-ESRGAN's degradation (Wang et al., 2021): blur, resizing, noise and JPEG, twice over, then ringing."""

import io
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from geogen.networks.devices import full_precision
from geogen.networks.interface import SCALE


@dataclass(frozen=True)
class Round:
    blur_chance: float
    sigma: float
    zoom_chances: tuple[float, float, float]
    """Of enlarging, shrinking and neither."""
    zoom: tuple[float, float]
    noise: float
    """The most Gaussian noise, in 8-bit levels."""
    shot_noise: float


_FIRST = Round(1.0, 3.0, (0.2, 0.7, 0.1), (0.15, 1.5), 30, 3.0)
_SECOND = Round(0.8, 1.5, (0.3, 0.4, 0.3), (0.3, 1.2), 25, 2.5)
_QUALITY = (30, 96)


def degrade(high: Tensor, rng: np.random.Generator) -> Tensor:
    """A (3, height, width) picture from 0 to 1, spoiled at random and reduced by `SCALE`."""
    small = (high.shape[1] // SCALE, high.shape[2] // SCALE)
    with full_precision(high.device):
        picture = _jpeg(_spoil(high[None].float(), _FIRST, (high.shape[1], high.shape[2]), rng), rng)
        picture = _spoil(picture, _SECOND, small, rng)
        jpeg_last = rng.random() < 0.5
        picture = _resize(picture if jpeg_last else _jpeg(picture, rng), small, rng)
        if rng.random() < 0.8:
            picture = _filter(picture, _sinc(rng))
        return (_jpeg(picture, rng) if jpeg_last else picture)[0].clamp(0, 1)


def _spoil(picture: Tensor, limits: Round, size: tuple[int, int], rng: np.random.Generator) -> Tensor:
    if rng.random() < limits.blur_chance:
        picture = _filter(picture, _sinc(rng) if rng.random() < 0.1 else _bell(limits.sigma, rng))
    zooms = (rng.uniform(1, limits.zoom[1]), rng.uniform(limits.zoom[0], 1), 1)
    zoom = rng.choice(zooms, p=limits.zoom_chances)
    picture = _resize(picture, (max(round(size[0] * zoom), 2), max(round(size[1] * zoom), 2)), rng).clamp(
        0, 1
    )
    base = picture.mean(1, keepdim=True) if rng.random() < 0.4 else picture
    if rng.random() < 0.5:
        spread = torch.full_like(base, rng.uniform(1, limits.noise) / 255)
    else:  # photon noise, by its normal approximation at 256 levels
        spread = (base / 256).sqrt() * rng.uniform(0.05, limits.shot_noise)
    return picture + spread * torch.from_numpy(rng.standard_normal(base.shape, np.float32)).to(base.device)


def _offsets(rng: np.random.Generator) -> NDArray[np.float64]:
    """Rows and columns from the centre of a kernel of 7 to 21 pixels."""
    reach = int(rng.integers(3, 11))
    return np.mgrid[-reach : reach + 1, -reach : reach + 1].astype(float)


def _bell(widest: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """A Gaussian, generalised Gaussian or plateau, round or stretched."""
    rows, columns = _offsets(rng)
    sigmas, angle = rng.uniform(0.2, widest, 2), rng.uniform(0, np.pi)
    if rng.random() < 0.65:
        sigmas[1] = sigmas[0]
    along, across = (
        rows * np.cos(angle) + columns * np.sin(angle),
        columns * np.cos(angle) - rows * np.sin(angle),
    )
    distance = (along / sigmas[0]) ** 2 + (across / sigmas[1]) ** 2
    kind = rng.random()
    if kind < 0.15:
        return 1 / (1 + distance ** rng.uniform(1, 2))
    power = rng.uniform(0.5, 4) if kind < 0.3 else 1
    return np.exp(-0.5 * distance**power).round(8)  # subnormal tails would slow the convolution


def _sinc(rng: np.random.Generator) -> NDArray[np.float64]:
    """An ideal circular low-pass filter, which rings at edges."""
    radius = np.hypot(*_offsets(rng)).clip(1e-6)
    return torch.special.bessel_j1(torch.from_numpy(radius * rng.uniform(np.pi / 3, np.pi))).numpy() / radius


def _filter(picture: Tensor, kernel: NDArray[np.float64]) -> Tensor:
    weights = torch.from_numpy((kernel / kernel.sum()).astype(np.float32)).to(picture.device)
    padded = functional.pad(picture, [len(kernel) // 2] * 4, "replicate")
    return functional.conv2d(padded, weights.expand(3, 1, -1, -1), groups=3)


def _resize(picture: Tensor, size: tuple[int, int], rng: np.random.Generator) -> Tensor:
    mode = ("area", "bilinear", "bicubic")[rng.integers(3)]
    if mode == "area" and picture.is_mps:  # Apple's backend has it for whole ratios only
        return functional.interpolate(picture.cpu(), size, mode=mode).to(picture.device)
    return functional.interpolate(picture, size, mode=mode)


def _jpeg(picture: Tensor, rng: np.random.Generator) -> Tensor:
    pixels = (picture[0] * 255).round().clamp(0, 255).byte().permute(1, 2, 0).cpu().numpy()
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=int(rng.integers(*_QUALITY)))
    return torch.from_numpy(np.array(Image.open(buffer))).to(picture.device).permute(2, 0, 1)[None] / 255
