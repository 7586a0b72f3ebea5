"""Prints the seconds that the bundled synth network alone takes for so many pixels. Argument: PIXELS

No start-up, map, tint, noise, context or file: only the layers, in the precision and threads of a real run.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from geogen.mosaic.workers import cores
from geogen.networks.compact.controlnet import Guide
from geogen.networks.compact.synth import load
from geogen.networks.devices import inference
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.loading import resolve_sampling

CPU = torch.device("cpu")

pixels = int(sys.argv[1])
folder = find_model(None, "synth")
model = load(folder, resolve_sampling(folder.card, Sampling()), CPU)
side = model.tiling.window
drawn, tint, relief = (
    torch.rand(1, channels, side, side).contiguous(memory_format=torch.channels_last)
    for channels in (3, 3, 2)
)
guide = Guide.of(drawn, tint, relief)
first = torch.zeros(1, dtype=torch.long)


def window(_: int) -> None:
    with inference(CPU):
        conditions = model.network.condition(guide, first, first, {"map": 0.5, "wavelet": 1.0})
        for step in model.schedule:
            model.network(drawn, torch.tensor([step.time]), conditions)


torch.set_num_threads(1)
windows = cores() * max(1, round(pixels / side**2 / cores()))
with ThreadPoolExecutor(cores()) as pool:
    list(pool.map(window, range(cores())))  # warms up
    start = time.perf_counter()
    list(pool.map(window, range(windows)))
    print((time.perf_counter() - start) * pixels / (windows * side**2))
