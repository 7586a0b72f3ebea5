"""Invented fields for unmapped land: a pure function of position on the plane.

Large, irregular estates are cut again and again, roughly at right angles, as inheritance cuts real ones.
A smooth warp then bends the long boundaries and turns the fields' direction from place to place.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geogen.core.hashing import mix, uniform
from geogen.osm.bounds import Bounds
from geogen.osm.draw.scanline import Edges, ring_edges
from geogen.osm.draw.strokes import stroke
from geogen.osm.draw.view import Points

_ESTATE = 3000.0
_LARGEST_FIELD = (25_000.0, 80_000.0)
_TURN = np.exp(0.47j)
# Direction, wavelength and amplitude. The wavelengths share no multiple, so the warp never repeats.
_WAVES = ((0.3, 5113.0, 230.0), (1.9, 3719.0, 150.0), (1.1, 1427.0, 15.0), (2.7, 977.0, 6.0))
_WARP_REACH = sum(amplitude for *_, amplitude in _WAVES)
_POINTS_A_SIDE = 8
_HEDGED_SHARE = 0.25


class Parcels(NamedTuple):
    outlines: Edges
    hedges: Edges
    """Outlines too, all owned by 0."""
    keys: NDArray[np.uint64]
    areas: NDArray[np.float64]


def parcels_in(bounds: Bounds) -> Parcels:
    west, south, east, north = bounds
    centre = complex(west + east, south + north) / 2 / _TURN
    radius = abs(complex(east - west, north - south)) / 2 + _WARP_REACH + 10
    corners, keys = _fields(centre, radius)

    # Neighbours overlap a little, because their bent sides do not share vertices.
    outward = np.sign(corners - corners.mean(axis=1, keepdims=True))
    grown = (corners + 2 * outward)[..., None]
    steps = np.arange(_POINTS_A_SIDE) / _POINTS_A_SIDE
    rings = _warp((grown + (np.roll(grown, -1, axis=1) - grown) * steps).reshape(len(keys), -1) * _TURN)

    hedged = uniform(keys, 0) < _HEDGED_SHARE
    sides = rings[hedged, : _POINTS_A_SIDE + 1]
    lines = Edges(sides[:, :-1].ravel(), sides[:, 1:].ravel(), np.arange(len(sides)).repeat(_POINTS_A_SIDE))
    hedges = stroke(lines, uniform(keys[hedged], 1, 4.0, 8.0), np.ones(len(sides), bool))
    outlines = ring_edges(rings, np.arange(len(keys)))
    return Parcels(outlines, hedges._replace(owner=hedges.owner * 0), keys, _areas(corners))


def _fields(centre: complex, radius: float) -> tuple[Points, NDArray[np.uint64]]:
    """Four corners, anticlockwise, and a key for each field near the disc, in the order of their keys."""
    quads, keys = _estates(centre, radius)
    fields = []
    while len(keys):
        middles = quads.mean(axis=1)
        near = np.abs(middles - centre) < radius + np.abs(quads - middles[:, None]).max(axis=1)
        small = _areas(quads) < uniform(keys, 2, *_LARGEST_FIELD)
        fields.append((quads[near & small], keys[near & small]))
        quads, keys = _cut(quads[near & ~small], keys[near & ~small])
    quads, keys = map(np.concatenate, zip(*fields, strict=True))
    order = keys.argsort()
    return quads[order], keys[order]


def _estates(centre: complex, radius: float) -> tuple[Points, NDArray[np.uint64]]:
    reach = int(radius / _ESTATE) + 2
    steps = np.arange(-reach, reach + 1)
    columns, rows = np.meshgrid(steps + int(centre.real // _ESTATE), steps + int(centre.imag // _ESTATE))
    columns, rows = (
        columns.reshape(-1, 1) + np.array([0, 1, 1, 0]),
        rows.reshape(-1, 1) + np.array([0, 0, 1, 1]),
    )
    keys = mix(columns, rows)
    shifts = uniform(keys, 3, -0.22, 0.22) + 1j * uniform(keys, 4, -0.22, 0.22)
    return (columns + 1j * rows + shifts) * _ESTATE, keys[:, 0]


def _cut(quads: Points, keys: NDArray[np.uint64]) -> tuple[Points, NDArray[np.uint64]]:
    """Two parts of each, cut across its length or, now and then, into strips."""
    sides = np.abs(np.roll(quads, -1, axis=1) - quads)
    turned = (sides[:, 1] + sides[:, 3]) > (sides[:, 0] + sides[:, 2]) * np.exp(uniform(keys, 5, -0.8, 0.8))
    a, b, c, d = np.where(turned[:, None], np.roll(quads, -1, axis=1), quads).T
    start = a + (b - a) * uniform(keys, 6, 0.33, 0.67)
    lengthwise = (b - a + c - d) * np.exp(1j * uniform(keys, 7, -0.12, 0.12))
    end = d + (c - d) * (((start - d) / lengthwise).real / ((c - d) / lengthwise).real).clip(0.25, 0.75)
    parts = np.concatenate([np.stack([a, start, end, d], axis=1), np.stack([start, b, c, end], axis=1)])
    return parts, np.concatenate([mix(keys, 8), mix(keys, 9)])


def _areas(quads: Points) -> NDArray[np.float64]:
    return ((quads[:, 2] - quads[:, 0]).conj() * (quads[:, 3] - quads[:, 1])).imag / 2


def _warp(points: Points) -> Points:
    """Shears, one after another: each keeps areas and cannot fold."""
    for angle, wavelength, amplitude in _WAVES:
        heading = np.exp(1j * angle)
        points = points + 1j * heading * amplitude * np.sin(
            (points / heading).real * (2 * np.pi / wavelength)
        )
    return points
