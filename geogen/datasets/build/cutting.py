"""Turning a cell into a chip, before it is known which split the chip joins."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.datasets.build.cells import Cell, valid_part
from geogen.datasets.build.dropped import OFF_THE_MAP
from geogen.datasets.build.ground import VALIDATION_FOLDERS
from geogen.datasets.build.maps import chip_covers, dominant_cover
from geogen.datasets.build.true_pairs import true_pair
from geogen.datasets.folder import MAP_MARGIN, Chip, ChipRecord, whole_tiles, write_chip
from geogen.imagery.reference.reader import Pixels, SheetReader
from geogen.imagery.reference.sheets import footprint
from geogen.imagery.scene import Scene
from geogen.networks.interface import SCALE, SLOTS, Metadata, Task
from geogen.osm.source import MapSource


@dataclass(frozen=True)
class Cut:
    """What came of a cell. It is stored beside the chip, so that a build can resume."""

    box: list[int] | None = None
    """The top, bottom, left and right of the chip in its cell; None where nothing usable was left."""
    valid: int = 0
    tokens: int = 0
    """How many whole squares could be scored."""
    texture: float = 0
    """High in town, low in open country."""
    label: str | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    """Pixels of imagery that cannot be used, by reason."""
    bands: int = 3
    shift: list[float] | None = None
    """How far right and down the imagery lay from a true scene, in the scene's pixels."""

    def grid(self, cell: Cell) -> GeoBox:
        assert self.box
        return cell.grid[slice(*self.box[:2]), slice(*self.box[2:])]


@dataclass(frozen=True)
class Cutter:
    task: Task
    name: str
    res: float
    reader: SheetReader
    maps: dict[int, MapSource]
    scenes: dict[int, Scene]
    """By site, like the maps. Without a scene, the sensor is simulated in training."""

    def stage(self, cell: Cell, folder: Path) -> Cut:
        """Write the cell's chip into `folder`, unless an earlier run did."""
        note = folder / f"{cell.id}.json"
        if note.exists():
            return Cut(**json.loads(note.read_bytes()))
        cut, chip = self._cut(cell)
        folder.mkdir(exist_ok=True)
        if chip:
            write_chip(note.with_suffix(".npz"), chip)
        note.with_suffix(".part").write_text(json.dumps(asdict(cut)), encoding="utf-8")
        note.with_suffix(".part").replace(note)
        return cut

    def record(self, cell: Cell, cut: Cut) -> ChipRecord:
        grid, sheet = cut.grid(cell), cell.sheets[0]
        folders = [
            part for part in sheet.name.split("/")[:-1] if part.lower() not in ("train", *VALIDATION_FOLDERS)
        ]
        record = ChipRecord(
            cell.id,
            cell.split or "train",
            folders[0] if folders and not (self.task == "synth" and self.maps) else self.name,
            list(SLOTS[: cut.bands]),
            label=cut.label,
        )
        pixel_size = self.res * SCALE if self.task == "superres" else self.res
        metadata = Metadata(None, None, pixel_size, None, *sheet.day)
        if cell.site in self.scenes:
            metadata = self.scenes[cell.site].metadata
        if grid.crs is None:
            return replace(record, metadata=metadata)
        centre = footprint(grid).centroid
        metadata = replace(metadata, longitude=round(centre.x, 5), latitude=round(centre.y, 5))
        crs = f"EPSG:{grid.crs.epsg}" if grid.crs.epsg else grid.crs.wkt
        return replace(record, crs=crs, transform=list(grid.transform[:6]), metadata=metadata)

    def _cut(self, cell: Cell) -> tuple[Cut, Chip | None]:
        source, scene = self.maps.get(cell.site), self.scenes.get(cell.site)
        low, shift = None, None
        dropped: dict[str, int] = {}
        if scene:
            image, valid, low, shift, dropped = true_pair(
                partial(self.reader.read, cell.sheets), scene, cell.grid
            )
        else:
            image, valid = self.reader.read(cell.sheets, cell.grid)
        if cell.area:
            valid &= cell.area.mask(cell.grid)
        if source and self.task == "synth":
            covered = source.covered(cell.grid)
            dropped[OFF_THE_MAP] = int((valid & ~covered).sum())
            valid &= covered
        if self.task == "synth":
            image = image[..., :3]
        box = valid_part(valid)
        if box is None:
            return Cut(dropped=dropped), None
        grid, image, valid = cell.grid[box], image[box], valid[box]
        edges = [edge for span in box for edge in (span.start, span.stop)]
        eight_bit = self.task == "synth" or (
            not scene and all(sheet.dtype == "uint8" for sheet in cell.sheets)
        )
        chip, label = Chip(_stored(image, eight_bit), valid), None
        if low is not None:
            top, bottom, left, right = (edge // SCALE for edge in edges)
            chip = replace(chip, low=_stored(low[top:bottom, left:right], eight_bit))
        if source and self.task == "synth":
            wide = grid.pad(MAP_MARGIN)
            layout = source.layout(wide)
            chip = replace(chip, layout=layout, map=source.picture(wide, "carto"))
            label = dominant_cover(chip_covers(layout)[valid])
        elif source:
            layout = source.layout(grid)
            label = dominant_cover(layout.covers[layout.pixel_regions()][valid])
        facts = int(valid.sum()), int(whole_tiles(valid).sum()), _texture(image, valid), label
        return Cut(edges, *facts, dropped, image.shape[2], shift), chip


def _stored(image: Pixels, eight_bit: bool) -> NDArray[Any]:
    dtype, white = (np.uint8, 255) if eight_bit else (np.uint16, 10_000)
    return np.ascontiguousarray(np.clip(np.rint(image * white), 0, np.iinfo(dtype).max), dtype)


def _texture(image: Pixels, valid: NDArray[np.bool_]) -> float:
    """The mean step in red between neighbours: roofs and roads make large ones, even beside woods."""
    both = valid[:, 1:] & valid[:, :-1]
    return round(float(abs(np.diff(image[..., 0]))[both].sum() / max(1, int(both.sum()))), 4)
