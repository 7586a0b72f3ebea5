"""The dataset folder: `manifest.json` and one `.npz` a chip. Reading one needs no geospatial package."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geogen.core.landcover import Layout
from geogen.errors import InputError
from geogen.networks.interface import Metadata, Task

FORMAT = 1
MANIFEST_FILE = "manifest.json"
TILE = 112
"""The side of the squares that are scored."""
MAP_MARGIN = 64
"""A synth chip's maps reach this many pixels beyond its image on every side."""
_LAYOUT_TABLES = ("covers", "keys", "areas", "headings")

type Split = Literal["train", "val"]


@dataclass(frozen=True)
class ChipRecord:
    id: str
    split: Split
    source: str
    """The set of imagery that it came from. Sets are sampled, and scored, one by one."""
    bands: list[str] = field(default_factory=lambda: ["red", "green", "blue"])
    """Names from `SLOTS`."""
    crs: str | None = None
    transform: list[float] | None = None
    metadata: Metadata = field(default_factory=Metadata)
    label: str | None = None
    """The scene's class, where one is known."""


@dataclass(frozen=True)
class Chip:
    image: NDArray[np.uint8] | NDArray[np.uint16]
    """(height, width, bands) reference imagery; uint8 has white at 255, and uint16 at 10,000."""
    valid: NDArray[np.bool_]
    """(height, width): where the image may be trained and scored on."""
    layout: Layout | None = None
    """synth: the map as regions. Imported picture pairs have none, nor has imagery with no map."""
    map: NDArray[np.uint8] | None = None
    """synth: the (height, width, 3) map in the `carto` style."""
    low: NDArray[np.uint8] | NDArray[np.uint16] | None = None
    """superres: the true low-resolution image, scaled like `image`; without it the sensor is simulated."""

    @property
    def has_map(self) -> bool:
        return self.layout is not None or self.map is not None


@dataclass(frozen=True)
class Dataset:
    """A dataset on disk. `records` lists the chips of a split, and `read` loads one."""

    path: Path
    name: str
    task: Task
    res: float
    """Ground metres a pixel of the reference imagery."""
    chips: list[ChipRecord]
    credits: list[str] = field(default_factory=list)
    build: dict[str, Any] = field(default_factory=dict)
    """How it was made: settings, sources, and what was dropped."""

    def records(self, split: Split) -> list[ChipRecord]:
        return [record for record in self.chips if record.split == split]

    def read(self, record: ChipRecord) -> Chip:
        return read_chip(chip_path(self.path, record))

    def save_manifest(self) -> None:
        fields = {"format": FORMAT, **asdict(self)}
        del fields["path"]
        partial = self.path / f"{MANIFEST_FILE}.part"
        partial.write_text(json.dumps(fields, ensure_ascii=False, indent=1), encoding="utf-8")
        partial.replace(self.path / MANIFEST_FILE)


def open_dataset(path: str | Path) -> Dataset:
    """Open a folder that `dataset` wrote, in this release or an earlier one."""
    manifest = Path(path) / MANIFEST_FILE
    try:
        fields = json.loads(manifest.read_bytes())
        if fields.pop("format") > FORMAT:
            raise InputError(f"The dataset in {path} was made by a newer geogen. Upgrade geogen to use it.")
        chips = [
            ChipRecord(**chip | {"metadata": Metadata(**chip["metadata"])}) for chip in fields.pop("chips")
        ]
        return Dataset(Path(path), chips=chips, **fields)
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"{path} is not a finished dataset. Build one with `geogen dataset`.") from None
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{manifest} is damaged ({error}). Build the dataset again.") from error


def chip_path(folder: Path, record: ChipRecord) -> Path:
    return folder / record.split / f"{record.id}.npz"


def write_chip(path: Path, chip: Chip, jpeg_quality: int | None = None) -> None:
    """Lossless unless a JPEG quality is given, which then applies to 8-bit imagery."""
    arrays: dict[str, Any] = {"valid": chip.valid, "map": chip.map, "low": chip.low}
    if jpeg_quality and chip.image.dtype == np.uint8:
        arrays["jpeg_rgb"] = _encode(chip.image[..., :3], jpeg_quality)
        if chip.image.shape[2] > 3:
            arrays["jpeg_nir"] = _encode(chip.image[..., 3], jpeg_quality)
    else:
        arrays["image"] = chip.image
    if chip.layout is not None:
        narrow = np.min_scalar_type(len(chip.layout.covers))
        arrays |= {name: getattr(chip.layout, name) for name in _LAYOUT_TABLES}
        arrays["regions"] = chip.layout.regions.astype(narrow)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".part")
    with partial.open("wb") as file:
        np.savez_compressed(file, **{name: array for name, array in arrays.items() if array is not None})
    partial.replace(path)


def read_chip(path: Path) -> Chip:
    try:
        with np.load(path) as stored:
            arrays = dict(stored)
        if "image" not in arrays:
            parts = [arrays[name] for name in ("jpeg_rgb", "jpeg_nir") if name in arrays]
            arrays["image"] = np.dstack([np.asarray(Image.open(io.BytesIO(part))) for part in parts])
        layout = None
        if "regions" in arrays:
            tables = [arrays[name] for name in _LAYOUT_TABLES]
            layout = Layout(arrays["regions"].astype(np.int32), *tables)
        return Chip(arrays["image"], arrays["valid"], layout, arrays.get("map"), arrays.get("low"))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"The chip {path} is missing or damaged ({error}). Build the dataset again."
        ) from error


def unit_range(image: NDArray[np.uint8] | NDArray[np.uint16]) -> NDArray[np.float32]:
    """A chip's imagery with white at 1."""
    return np.divide(image, 255 if image.dtype == np.uint8 else 10_000, dtype=np.float32)


def _encode(pixels: NDArray[Any], quality: int) -> NDArray[np.uint8]:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality, subsampling=0, optimize=True)
    return np.frombuffer(buffer.getvalue(), np.uint8)


def whole_tiles(valid: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which squares of `TILE` pixels, counted from the corner, are valid all over."""
    rows, columns = (side // TILE for side in valid.shape)
    return valid[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE).all((1, 3))
