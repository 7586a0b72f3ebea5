"""The peer, file to file: SEN2SR-Lite under opensr-utils. Arguments: SCENE OUT BATCH [WEIGHTS_FOLDER]"""

import sys
from pathlib import Path

import torch
from opensr_utils import super_resolve
from opensr_utils.model_utils.sen2sr import SEN2SRAdapter
from safetensors.torch import load_file
from sen2sr.models.opensr_baseline.cnn import CNNSR
from sen2sr.models.tricks import HardConstraint
from sen2sr.nonreference import srmodel

scene, out, batch, *weights = sys.argv[1:]
network = CNNSR(4, 4, 24, 4, True, False, 6).eval()
if weights:
    network.load_state_dict(load_file(Path(*weights, "model.safetensor")))
    low_pass = load_file(Path(*weights, "hard_constraint.safetensor"))["weights"]
else:
    # The package's functions that draw a mask would add seconds of Python loops.
    frequencies = torch.arange(512) - 256
    low_pass = torch.exp(-(frequencies[:, None] ** 2 + frequencies**2) / (2 * 64**2))
model = srmodel(network, HardConstraint(low_pass))
super_resolve(scene, SEN2SRAdapter(model), out, device="cpu", batch_size=int(batch))
