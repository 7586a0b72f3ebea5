"""The features of an opened map: its files merged, less what the user removes, with what the user adds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.core.landcover import COVERS
from geogen.osm.bounds import Bounds, Region, envelope
from geogen.osm.cached import entry
from geogen.osm.features import Features
from geogen.osm.index import Index, Summary, features_of
from geogen.osm.read.files import MapFile
from geogen.osm.read.notes import Notes

WORLD = (-180.0, -90.0, 180.0, 90.0)
_DEGREE_METRES = 111_320.0
_STEPS_A_DEGREE = 200
"""Regions are rounded outward to these, so that nearly equal areas share an index."""
_SLIVER = 1 / _DEGREE_METRES
"""What a roughly drawn removal leaves of a building goes too, if it is under two of these wide."""
_IS_BUILDING = np.array([cover.kind == "building" for cover in COVERS])


@dataclass(frozen=True)
class IndexedFiles:
    """Small files are indexed whole; large ones for the job's region, and for others on demand."""

    files: tuple[MapFile, ...]
    region: Region
    index: Index

    @classmethod
    def open(cls, files: Sequence[MapFile], region: Region) -> IndexedFiles:
        is_partial = region is not None and any(file.is_large() for file in files)
        region = list(map(_rounded, region or ())) if is_partial else None
        index = Index(entry(_identity(files), region, suffix=".sqlite"))
        notes = Notes()
        shapes = (file.shapes(region, notes, alone=len(files) == 1) for file in files)
        index.ensure(chain.from_iterable(shapes), notes)
        return cls(tuple(files), region, index)

    def features(self, boxes: Sequence[Bounds]) -> Features:
        holds = self.region is None or all(
            any(envelope([part, box]) == part for part in self.region) for box in boxes
        )
        if holds and self.index.path.exists():  # a worker may not share the cache
            return self.index.features(boxes)
        return self.open(self.files, self.region if holds else boxes).index.features(boxes)


@dataclass(frozen=True)
class MapData:
    """Cheap to pickle and safe in threads."""

    mapped: IndexedFiles | None
    additions: IndexedFiles | None = None
    removals: IndexedFiles | None = None

    def features(self, boxes: Sequence[Bounds]) -> Features:
        """Those whose own box meets one of these. Removed ground is among them, as `tags.REMOVED`."""
        mapped = self.mapped.features(boxes) if self.mapped else features_of([])
        if self.removals and len(mapped):
            # All the removals that touch a feature, so that it has one shape in every window.
            mapped = _cleared(mapped, self.removals.features([envelope(shapely.bounds(mapped.geometries))]))
        changes = [part.features(boxes) for part in (self.removals, self.additions) if part]
        return Features.joined([mapped, *changes]) if changes else mapped

    @cached_property
    def summaries(self) -> list[Summary]:
        return [part.index.summary() for part in self._parts]

    @cached_property
    def coverage(self) -> Any:
        """The ground, in degrees, that the map says anything about."""
        boxes = self.summaries[0].coverage if self.mapped else []
        if boxes and self.additions:
            boxes = boxes + self.summaries[-1].coverage
        return shapely.union_all([shapely.box(*box) for box in boxes or [WORLD]])

    @property
    def credit(self) -> str:
        return "; ".join(dict.fromkeys(credit for summary in self.summaries for credit in summary.credits))

    @property
    def fingerprint(self) -> str:
        return entry([_identity(part.files) for part in self._parts], suffix="").name

    def added(self) -> NDArray[np.object_]:
        """Polygons in degrees, with lines and points at the width that they are drawn."""
        return _ground(self.additions)

    def removed(self) -> NDArray[np.object_]:
        return _ground(self.removals)

    def changes(self) -> NDArray[np.object_]:
        return np.concatenate([self.added(), self.removed()])

    def unchanged(self) -> MapData:
        return MapData(self.mapped)

    @property
    def _parts(self) -> list[IndexedFiles]:
        return [part for part in (self.mapped, self.removals, self.additions) if part]


def _identity(files: Sequence[MapFile]) -> list[tuple[str, ...]]:
    return [(file.stamp, file.layer, file.option, file.cover) for file in files]


def _rounded(box: Bounds) -> Bounds:
    west, south = (math.floor(degrees * _STEPS_A_DEGREE - 1e-6) / _STEPS_A_DEGREE for degrees in box[:2])
    east, north = (math.ceil(degrees * _STEPS_A_DEGREE + 1e-6) / _STEPS_A_DEGREE for degrees in box[2:])
    return west, south, east, north


def _cleared(features: Features, removals: Features) -> Features:
    shapes = features.geometries.copy()
    touched, by = shapely.STRtree(removals.geometries).query(shapes, "intersects")
    cut, firsts = np.unique(touched, return_index=True)
    for row, polygons in zip(cut, np.split(by, firsts[1:]), strict=False):
        cleared = shapely.union_all(removals.geometries[polygons])
        # A line is drawn with round ends, which must stay outside too.
        shapes[row] -= _widened(cleared, features.widths[row]) if features.widths[row] else cleared
    parts, rows = shapely.get_parts(shapes, return_index=True)
    kept = ~shapely.is_empty(parts)
    remains = np.isin(rows, cut) & _IS_BUILDING[features.covers[rows]] & (features.widths[rows] == 0)
    # A building that was only touched stays, however small it is.
    remains &= shapely.area(parts) < 0.99 * shapely.area(features.geometries[rows])
    kept[remains] &= ~shapely.is_empty(shapely.buffer(parts[remains], -_SLIVER))
    return replace(features[rows[kept]], geometries=shapely.orient_polygons(parts[kept]))


def _ground(changes: IndexedFiles | None) -> NDArray[np.object_]:
    if changes is None:
        return np.empty(0, object)
    features = changes.features(changes.region or [WORLD])
    shapes = features.geometries.copy()
    for row in np.flatnonzero(shapely.get_dimensions(shapes) < 2):
        shapes[row] = _widened(shapes[row], features.widths[row])
    return shapes


def _widened(shape: shapely.Geometry, width: float) -> shapely.Geometry:
    """By half of `width` metres on every side."""
    metres = _DEGREE_METRES * np.array([math.cos(math.radians(shape.bounds[1])), 1])
    flat = shapely.transform(shape, lambda lonlat: lonlat * metres)
    return shapely.transform(flat.buffer(width / 2), lambda xy: xy / metres)
