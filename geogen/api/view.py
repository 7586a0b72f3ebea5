"""`geogen view`: one web page that shows a raster, or swipes between two."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from geogen.core.files import check_output, new_file
from geogen.core.formats import format_of
from geogen.core.progress import Progress, silent
from geogen.errors import OutputError
from geogen.imagery.opening import Names, SceneInput, open_scene
from geogen.imagery.scene import Scene
from geogen.jobs.view.layers import read_layer
from geogen.jobs.view.page import MOST_PIXELS, PAGE_PIXELS, render_page, shown_parts
from geogen.jobs.view.reading import TileArchive

log = logging.getLogger("geogen")


@dataclass(frozen=True)
class Page:
    """A page that `view` wrote."""

    path: Path
    notes: list[str]
    """What the page says of how it reduced, cropped or stretched a raster."""

    def summary(self) -> dict[str, Any]:
        return {"output": str(self.path), "outputs": [str(self.path)], "notes": self.notes}

    def __fspath__(self) -> str:
        return str(self.path)


def view(
    raster: SceneInput,
    other: SceneInput | None = None,
    *,
    out: str | Path,
    bands: Names | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Page:
    """Write one HTML file that shows `raster` and works offline. With `other`, it swipes between the two.

    Each is a file in any format that geogen reads or writes, a folder of bands, or an xarray object.
    `bands` names the bands of `raster`, where its file does not.
    A large raster is reduced, and the page says so.
    """
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"The result is a web page. Give {Path(out).name} the ending .html.")
    given = [raster] if other is None else [raster, other]
    path = check_output(out, overwrite=overwrite, inputs=given)
    layers, notes = [], []
    with ExitStack() as stack:
        opened = [_open(each, names, stack) for each, names in zip(given, (bands, None), strict=False)]
        parts = shown_parts([each.grid for each in opened], [each.name for each in opened])
        for each, part in zip(opened, parts, strict=True):
            layer = read_layer(each, part, min(PAGE_PIXELS / len(given), MOST_PIXELS), progress)
            layers.append(layer)
            if part[2:] != each.grid.shape.yx:
                notes.append(f"{each.name} is cropped to the ground around the other raster.")
            if layer.reduced.factor > 1:
                height, width = layer.reduced.grid.shape.yx
                notes.append(
                    f"{each.name} is reduced from {part.width:,} × {part.height:,} px "
                    f"to {width:,} × {height:,}, to keep the page small."
                )
            notes += filter(None, [layer.note])
    for note in notes:
        log.info(note)
    with new_file(path, overwrite=overwrite) as draft:
        draft.write_text(render_page(layers, notes, progress), encoding="utf-8", newline="")
    return Page(path, notes)


def _open(given: SceneInput, bands: Names | None, stack: ExitStack) -> Scene | TileArchive:
    if isinstance(given, str | PathLike) and "://" not in str(given) and format_of(Path(given)) == "PMTiles":
        return TileArchive(Path(given).expanduser())
    scene = open_scene(given, bands)
    stack.callback(scene.close)
    return scene
