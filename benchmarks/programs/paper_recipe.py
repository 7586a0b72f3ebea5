"""Prints an estimate of the seconds that the paper's recipe takes for so many pixels. Argument: PIXELS

One guided step of Stable Diffusion 2.1's U-Net and two ControlNets on a 512 px tile is timed in diffusers,
with random weights, and scaled. The VAE, text encoder and overlap are left out, in the recipe's favour.
"""

import sys
import time

import torch
from diffusers import ControlNetModel, MultiControlNetModel, UNet2DConditionModel

from geogen.networks.devices import compute_dtype

TILE, STEPS = 512, 50
WIDTHS = {"attention_head_dim": (5, 10, 20, 20), "cross_attention_dim": 1024, "use_linear_projection": True}

dtype = compute_dtype(torch.device("cpu"))
with torch.device("meta"):
    unet = UNet2DConditionModel(**WIDTHS)
    branches = MultiControlNetModel([ControlNetModel(**WIDTHS) for _ in range(2)])
networks = torch.nn.ModuleList([unet, branches]).to(dtype).to_empty(device="cpu").eval().requires_grad_(False)
values = torch.randn(max(parameter.numel() for parameter in networks.parameters()), dtype=dtype) * 0.02
for parameter in networks.parameters():
    parameter.copy_(values[: parameter.numel()].view_as(parameter))


@torch.inference_mode()
def step(side: int) -> float:
    """Guidance makes every step a batch of two."""
    latents = torch.randn(2, 4, side // 8, side // 8, dtype=dtype)
    text, drawn = torch.randn(2, 77, 1024, dtype=dtype), torch.rand(2, 3, side, side, dtype=dtype)
    start = time.perf_counter()
    down, middle = branches(latents, 500, text, [drawn, drawn], [0.5, 1.0], return_dict=False)
    unet(latents, 500, text, down_block_additional_residuals=down, mid_block_additional_residual=middle)
    return time.perf_counter() - start


step(64)  # warms up
print(step(TILE) * STEPS * int(sys.argv[1]) / TILE**2)
