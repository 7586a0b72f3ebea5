"""The scenes in a NetCDF file or a Zarr store, as openEO, xarray, GDAL and ESA lay them out."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from odc.geo.geobox import GeoBox

from geogen.errors import InputError
from geogen.imagery import series
from geogen.imagery.assembly import coarseness, same_ground, split
from geogen.imagery.recognition.bands import recognise
from geogen.imagery.scene import Scene, SceneBand
from geogen.imagery.sentinel2.bands import CLASSES, ORDER, SPECTRAL, band_id
from geogen.imagery.variables import Container, Label, Variable, VariableSource

_GEOMETRY = re.compile(r"(?i)(lat|lon)(g?itude)?|.*_(bnds|bounds)")

type Step = tuple[str, ...]
"""A scene's label on each axis along which scenes lie."""


def container_scenes(path: Path, names: Sequence[str] | None, only: str | None = None) -> list[Scene]:
    """One for each date. `only` names one variable."""
    container = Container(path)
    variables = _of_the_scene(container.variables, only)
    if not variables:
        what = f"no variable {only}" if only else "no variable with rows and columns"
        raise InputError(f"{path.name} holds {what}. Give a file with the scene's bands.")
    if container.is_zarr:  # a store keeps no order
        variables.sort(key=lambda v: ((*ORDER, None).index(band_id(v.path.name)), len(v.path.name), v.path))
    sources = [VariableSource(container, variable) for variable in variables]
    steps: dict[Step, list[SceneBand]] = {}
    for group, members in _groups(sources).items():
        planes = [plane for source in _on_one_ground(members) for plane in _planes(source)]
        for step in list(dict.fromkeys(step for step, _ in planes if step)) or [()]:
            steps[*group, *step] = [band for own, band in planes if own in (step, ())]
    stem = re.sub(r"(?i)(\.zarr)?\.\w+$", "", path.name)
    scenes = []
    for (step, bands), label in zip(steps.items(), series.step_names(list(steps)), strict=True):
        tags = {"ACQUISITION_TIME": " ".join(step)} | dict(bands[0].source.tags)
        label = label if len(steps) > 1 else ""
        name = f"{path.name} ({label})" if label else path.name
        scenes.append(recognise(Scene(name, path.with_name(stem), tuple(bands), tags, label), names))
    return scenes


def _of_the_scene(variables: list[Variable], only: str | None) -> list[Variable]:
    if only:
        return [variable for variable in variables if variable.path == PurePosixPath("/", only)]
    # ESA's products keep masks and angles under the bands' own names, outside `measurements`.
    measured = [v for v in variables if "measurements" in v.path.parts]
    if measured:
        return measured + [v for v in variables if band_id(v.path.name) == CLASSES and v not in measured]
    return [variable for variable in variables if not _GEOMETRY.fullmatch(variable.path.name)]


def _groups(sources: list[VariableSource]) -> dict[Step, list[VariableSource]]:
    """Each variable once, at its own resolution; but groups that repeat one alike are scenes of their own."""

    def rank(source: VariableSource) -> tuple[bool, float]:
        return coarseness(source, band_id(source.variable.name))

    copies = [sorted(same, key=rank) for same in split(sources, lambda source: source.variable.name)]
    if not any(len(same) > 1 and rank(same[0]) == rank(same[1]) for same in copies):
        return {(): [same[0] for same in copies]}
    return {part[0].variable.parent.parts[1:]: part for part in split(sources, lambda s: s.variable.parent)}


def _on_one_ground(sources: list[VariableSource]) -> list[VariableSource]:
    """Without small tables, such as the sun's angles, and with the variable `valid` as the others' mask."""
    leader = max(sources, key=lambda s: (band_id(s.variable.name) in SPECTRAL, s.grid.width * s.grid.height))
    for source in sources:
        if source.grid.crs is None:  # not every variable names the grid mapping
            source.grid = GeoBox(source.grid.shape, source.grid.affine, leader.grid.crs)
    kept = [source for source in sources if source is leader or same_ground(leader, source)]
    mask = next(
        (s for s in kept if s.variable.name == "valid" and len(s.bands) == 1 and s is not leader), None
    )
    for source in kept:
        if mask and source is not mask and source.grid.shape == mask.grid.shape:
            source.mask, source.masked = mask, True
    return [source for source in kept if source is not mask]


def _planes(source: VariableSource) -> list[tuple[Step, SceneBand]]:
    """Each of the variable's planes as a named band, and the scene that it belongs to."""
    last, variable = source.places[-1], source.variable.name
    timed = [axis for axis, label in last.items() if " since " in label.unit]
    long = [axis for axis, label in last.items() if label.position]
    across = series.band_axis(long, timed, variable) or series.band_axis(list(last), timed, "B04")
    listed = re.findall(r"[^\s,'\"{}\[\]][^,'\"{}\[\]]*", source.tags.get("long_name", ""))
    planes = []
    for index, place in enumerate(source.places):
        name = None if variable in series.NO_NAMES or across in long else variable
        if across and re.search(r"[^\d.+-]", place[across].value):
            name = place[across].value
        elif across and len(listed) == last[across].position + 1 and not band_id(name):
            name = listed[place[across].position]
        elif len(listed) == 1 and name and not band_id(name) and band_id(listed[0]):
            name = listed[0]
        step = tuple(
            _shown(label) for axis, label in place.items() if axis != across and axis in (*long, *timed)
        )
        band = SceneBand(source, index, replace(source.bands[index], name=name), source.nodata[index])
        planes.append((step, band))
    return _distinct(planes)


def _distinct(planes: list[tuple[Step, SceneBand]]) -> list[tuple[Step, SceneBand]]:
    """Two tiles of one pass share their time, and are still two scenes."""
    counts: dict[tuple[Step, str | None], int] = {}
    numbered = []
    for step, band in planes:
        count = counts[step, band.info.name] = counts.get((step, band.info.name), 0) + 1
        numbered.append(((*step, str(count)) if count > 1 and step and band.info.name else step, band))
    return numbered


@cache
def _shown(label: Label) -> str:
    if " since " in label.unit:
        from xarray.coding.times import decode_cf_datetime

        with suppress(ValueError, OverflowError, ImportError):
            return str(decode_cf_datetime([float(label.value)], label.unit)[0])
    return label.value or str(label.position + 1)
