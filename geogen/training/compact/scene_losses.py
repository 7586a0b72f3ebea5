"""The losses of the two small networks that read a scene."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, smooth_l1_loss

from geogen.networks.compact.relief import sunlit
from geogen.networks.compact.scene import BUILDING, RoofFinder, SceneDetail, SurfaceColours, enlarged
from geogen.networks.devices import sent
from geogen.training.data.synth.examples import Batch


def unmixing_error(seen: SurfaceColours, shares: Tensor, batch: Batch) -> Tensor:
    """The tint against the image, and each roof's colour against its mean."""
    ground = smooth_l1_loss(
        sunlit(seen.picture(shares), batch.relief), batch.image, reduction="none", beta=0.1
    )
    roofs = (enlarged(seen.roof) - batch.tint).abs() * batch.small_roof
    return ((ground + roofs) * batch.valid).mean()


def finding_error(finder: RoofFinder, scene: SceneDetail, batch: Batch, rng: np.random.Generator) -> Tensor:
    """Most maps lose their buildings. The rest teach it to add none to a map that is complete."""
    thinness = rng.random(len(batch.image))
    shares = avg_pool2d(batch.thinned(thinness < 0.7, thinness < 0.35), 2)
    complete = sent(rng.random(len(shares)) < 0.15, shares.device).float()[:, None, None, None]
    built, valid = shares[:, BUILDING, None].clone(), avg_pool2d(batch.valid, 2)
    shares[:, BUILDING, None] *= complete
    missing = built * (1 - complete)
    found = finder(scene, shares)
    presence = binary_cross_entropy_with_logits(found.logit, missing, valid)
    wanted = avg_pool2d(torch.cat([batch.size, batch.turn], 1), 2)
    shape = (torch.cat([found.size, found.turn], 1) - wanted).square().sum(1, keepdim=True)
    return presence + (shape * valid * (missing > 0.99)).mean()
