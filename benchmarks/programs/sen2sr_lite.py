"""The peer, file to file: SEN2SR-Lite with random weights under opensr-utils. Arguments: SCENE OUT BATCH"""

import sys

import torch
from opensr_utils import super_resolve
from opensr_utils.model_utils.sen2sr import SEN2SRAdapter
from sen2sr.models.opensr_baseline.cnn import CNNSR
from sen2sr.models.tricks import HardConstraint
from sen2sr.nonreference import srmodel

scene, out, batch = sys.argv[1:]
# The real mask is read from a file. The package's functions that draw one would add seconds of Python loops.
frequencies = torch.arange(512) - 256
low_pass = torch.exp(-(frequencies[:, None] ** 2 + frequencies**2) / (2 * 64**2))
model = srmodel(CNNSR(4, 4, 24, 4, True, False, 6).eval(), HardConstraint(low_pass))
super_resolve(scene, SEN2SRAdapter(model), out, device="cpu", batch_size=int(batch))
