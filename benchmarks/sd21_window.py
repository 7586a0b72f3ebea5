"""One `sd21` window against diffusers' own pipeline, taking turns on the same random weights.

    python -m benchmarks.sd21_window            a tiny backbone of the real layout, on the CPU
    python -m benchmarks.sd21_window --full     Stable Diffusion 2.1's real size, on CUDA

Both sides start from the same map and noise and end with pixels on the host; loading is not timed.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from geogen.networks.card import ModelFolder
from geogen.networks.interface import BRANCH_WEIGHTS, Sampling
from geogen.networks.loading import load_synthesizer
from geogen.networks.noise import position_noise
from geogen.networks.sd21.backbone import sampling_dtype
from geogen.networks.sd21.cards import PROMPT
from geogen.networks.sd21.synth import CONTEXT, condition
from tests.support.stable_diffusion import FULL, TINY, diffusers_pipeline, write_backbone, write_controlnets


def compare(
    backbone: Path, model: ModelFolder, device: torch.device, steps: int, rounds: int
) -> dict[str, Any]:
    dtype = sampling_dtype(device)
    synthesizer = load_synthesizer(model, Sampling(steps=steps), str(device))
    pipeline = diffusers_pipeline(backbone, model, device, dtype)
    size = synthesizer.tiling.window + 2 * synthesizer.tiling.overlap
    cells = (size + 2 * CONTEXT) // 8
    drawn = np.random.default_rng(0).integers(0, 256, (cells, cells, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    maps = torch.tensor(drawn, device=device).permute(2, 0, 1)[None] / 255
    images = [condition(name, maps) for name in BRANCH_WEIGHTS]
    noise = position_noise((0, "sd21", 0), (0, 0), (4, size // 8, size // 8), device, dtype).contiguous()

    def theirs() -> np.ndarray:
        result = pipeline(
            PROMPT,
            image=images,
            controlnet_conditioning_scale=list(BRANCH_WEIGHTS.values()),
            latents=noise,
            num_inference_steps=steps,
            output_type="np",
        )
        return result.images[0].transpose(2, 0, 1) * 255

    runs = {"geogen": lambda: synthesizer(drawn, (-CONTEXT, -CONTEXT)), "diffusers": theirs}
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    pixels = {}
    for _ in range(1 + rounds):
        for name, run in runs.items():
            start = time.perf_counter()
            pixels[name] = run()
            seconds[name].append(time.perf_counter() - start)
    medians = {name: median(times[1:]) for name, times in seconds.items()}
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "pixels": size,
        "steps": steps,
        "first_window_seconds": {name: round(times[0], 3) for name, times in seconds.items()},
        "median_seconds": {name: round(value, 3) for name, value in medians.items()},
        "speedup": round(medians["diffusers"] / medians["geogen"], 2),
        "mean_difference_dn": round(float(np.abs(pixels["geogen"] - pixels["diffusers"]).mean()), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--full", action="store_true", help="full-size networks on CUDA")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    device = torch.device("cuda" if options.full else "cpu")
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        backbone = write_backbone(Path(scratch, "backbone"), FULL if options.full else TINY, device)
        model = write_controlnets(Path(scratch, "model"), backbone, device)
        print(json.dumps(compare(backbone, model, device, options.steps, options.rounds), indent=2))


if __name__ == "__main__":
    main()
