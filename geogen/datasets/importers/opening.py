"""The papers' own data layouts, which have no georeferencing and so are taken picture by picture."""

from pathlib import Path

from geogen.datasets.importers.fmow import open_fmow
from geogen.datasets.importers.layout import Import
from geogen.datasets.importers.pix2pix import open_pix2pix
from geogen.errors import InputError
from geogen.networks.interface import Task


def open_import(
    folder: Path, task: Task, res: float | None = None, scene: Path | None = None
) -> Import | None:
    """Pix2Pix's maps or fMoW, where `folder` holds one of them; None for ordinary imagery.

    `scene` is a folder of fMoW-Sentinel, which turns fMoW into true pairs.
    """
    if not folder.is_dir():
        return None
    files = sorted(path for path in folder.rglob("*") if not _hidden(path.relative_to(folder)))
    if found := open_fmow(folder, files, scene):
        suits, problem = "superres", "holds fMoW images, which have no maps"
        if res:
            raise InputError("Each fMoW image is resized to 512 pixels, whatever it covers. Leave out --res.")
    elif found := open_pix2pix(folder, files, res):
        suits, problem = "synth", "holds Pix2Pix pictures, half of each being a map"
    if found and task != suits:
        raise InputError(f"{folder} {problem}. Use `geogen dataset {suits}` for it.")
    return found


def _hidden(path: Path) -> bool:
    """Archives made on macOS carry a `._` twin of every file."""
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
