"""Turn lines and points into outlines that can be filled."""

import numpy as np
from numpy.typing import NDArray

from geogen.osm.bounds import Bounds
from geogen.osm.draw.scanline import Edges, join, ranges, ring_edges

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


def dash(lines: Edges, dashes: NDArray[np.float64], bounds: Bounds) -> Edges:
    """The dashes in `bounds` along whole lines. `dashes` has a length and a gap for each owner."""
    lengths = np.abs(lines.end - lines.start)
    before = lengths.cumsum() - lengths
    before -= np.maximum.accumulate(before * (lines.owner != np.roll(lines.owner, 1)))
    shown = lines.meet(bounds) & (lengths > 0)
    lines = lines.where(shown)
    period = dashes[lines.owner].sum(axis=1)
    share = dashes[lines.owner, 0] / period
    start, end = before[shown] / period, (before + lengths)[shown] / period
    counts = (np.floor(end) - np.floor(start) + 1).astype(np.int64)
    edge = np.arange(len(counts)).repeat(counts)
    numbers = ranges(start.astype(np.int64), counts)
    along = ((np.stack([numbers, numbers + share[edge]]) - start[edge]) / (end - start)[edge]).clip(0, 1)
    points = lines.start[edge] + along * (lines.end - lines.start)[edge]
    return Edges(points[0], points[1], lines.owner[edge]).where(along[1] > along[0])
