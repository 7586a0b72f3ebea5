"""The settings of one dataset, checked against each other before anything is read."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from geogen.aoi.area import LIMIT_KM2, OVERPASS_LIMIT_KM2
from geogen.errors import InputError
from geogen.imagery.opening import SceneInput
from geogen.imagery.reference.opening import Location
from geogen.imagery.stac.dates import Dates, parse_dates
from geogen.networks.interface import Task
from geogen.osm.given import Osm

DEFAULT_RES = {"synth": 1.0, "superres": 2.5}


@dataclass(frozen=True, kw_only=True)
class Request:
    """The fields are those of `geogen.dataset`."""

    task: Task
    name: str
    credits: list[str]
    imagery: Location
    collection: str | None
    val: Location | None
    val_share: float
    res: float | None
    osm: Osm | None
    overpass_url: str | None
    no_map: bool
    scene: SceneInput | None
    bands: str | Sequence[str] | None
    date: Dates | None
    catalog: str | None
    max_area: float | None
    fetch: Callable[..., object]
    """`geogen.fetch`, which belongs to a room above this one."""

    def __post_init__(self) -> None:
        if self.task not in DEFAULT_RES:
            raise InputError(f"There is no task '{self.task}'. Choose synth or superres.")
        if self.res is not None and not 0 < self.res < math.inf:
            raise InputError(f"--res must be a positive number of metres, not {self.res}.")
        if not (0 <= self.val_share <= 0.5 or self.val_share == 1):
            raise InputError(
                f"--val-share must be from 0 to 0.5, such as 0.15, or 1 for scoring only, "
                f"not {self.val_share:g}."
            )
        if self.no_map and (self.osm is not None or self.overpass_url is not None):
            raise InputError("--no-map leaves the map out, and one was named too. Give only one of them.")
        if self.true_pairs and self.task == "synth":
            raise InputError("--scene and --date make true pairs for superres. Leave them out for synth.")
        if self.true_pairs and self.res is not None:
            raise InputError("True pairs have a quarter of their scene's pixel size. Leave out --res.")
        if self.scene is not None and self.date is not None:
            raise InputError("--scene and --date each choose a scene. Give only one.")
        if self.bands is not None and self.scene is None:
            raise InputError("--bands names the bands of --scene. Give both, or neither.")
        if self.catalog and self.date is None:
            raise InputError(
                "--catalog needs --date, to fetch Sentinel-2. Give a catalogue of orthophotos as --imagery."
            )
        if self.date is not None:
            parse_dates(self.date)

    @property
    def true_pairs(self) -> bool:
        return self.scene is not None or self.date is not None

    @property
    def mapped(self) -> bool:
        named = self.osm is not None or self.overpass_url is not None
        return named or (self.task == "synth" and not self.no_map)

    @property
    def limit_km2(self) -> float:
        if self.max_area is not None:
            return self.max_area
        return OVERPASS_LIMIT_KM2 if self.mapped and self.osm is None else LIMIT_KM2
