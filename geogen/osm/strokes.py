"""Turn lines and points into outlines that can be filled."""

import numpy as np
from numpy.typing import NDArray

from geogen.osm.scanline import Edges, join, ring_edges

_DISC = np.exp(2j * np.pi * (np.arange(12) + 0.5) / 12) * 1.023  # a dodecagon of a unit circle's area


def stroke(lines: Edges, widths: NDArray[np.float64], round_ends: NDArray[np.bool_]) -> Edges:
    """Outlines of lines with round joins. `widths` and `round_ends` have one entry an owner."""
    radius = widths[lines.owner] / 2
    step = lines.end - lines.start
    left = 1j * np.sign(step) * radius
    bodies = np.stack([lines.start - left, lines.end - left, lines.end + left, lines.start + left], axis=1)

    continues = (lines.start == np.roll(lines.end, 1)) & (lines.owner == np.roll(lines.owner, 1))
    rounded = round_ends[lines.owner]
    at_start, at_end = continues | rounded, rounded & ~np.roll(continues, -1)
    centres = np.concatenate([lines.start[at_start], lines.end[at_end]])
    owners = np.concatenate([lines.owner[at_start], lines.owner[at_end]])
    discs = centres[:, None] + widths[owners, None] / 2 * _DISC
    return join([ring_edges(bodies, lines.owner), ring_edges(discs, owners)])
