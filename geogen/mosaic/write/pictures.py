"""PNG and JPEG, encoded by GDAL a row at a time, with the tags in the file and the place beside it."""

import io
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import rasterio.shutil
from PIL.PngImagePlugin import PngInfo, putchunk
from rasterio.io import DatasetReader

from geogen.core.progress import Progress
from geogen.mosaic.colours import BRIGHTEST_REFLECTANCE, colours_of, display_of, palette_colours, scaled
from geogen.mosaic.job import RGB, Band, Display, Patch, Raster, Window
from geogen.mosaic.write.drafts import Draft
from geogen.mosaic.write.sidecars import write_sidecars
from geogen.mosaic.write.tiff import TILE, xmp_packet

LONGEST_SIDES = {"PNG": 1_000_000, "JPEG": 65_500}
"""Those of libpng and libjpeg."""
JPEG_QUALITY = 92

_PNG_HEAD, _PNG_END = 33, b"IEND\xaeB`\x82"
_JPEG_HEAD, _JPEG_END = 20, b"\xff\xd9"
_APP1, _COMMENT, _SEGMENT_BYTES = b"\xff\xe1", b"\xff\xfe", 65_533
_UNIT_TAGS = ("OFFSET", "QUANTIFICATION", "SCALE_FACTOR")


def picture_of(draft: Draft, folder: Path, progress: Progress, *, masked: bool, alpha: bool = False) -> Draft:
    """Its colours, with the gaps in a mask or an alpha band, or else black."""
    source, display = draft.raster, _display(draft)
    numbers = [index + 1 for index in display.bands]
    tags = {key: value for key, value in source.tags.items() if not any(map(key.upper().count, _UNIT_TAGS))}
    first = source.bands[display.bands[0]]
    indexed = len(numbers) == 1 and first.palette
    bands = (*RGB, Band("alpha", colour="alpha")) if alpha else RGB

    def read(file: DatasetReader, part: Window) -> list[Patch]:
        values = file.read(numbers, window=part.ranges)
        valid = (file.read_masks(numbers, window=part.ranges).astype(bool) & np.isfinite(values)).any(0)
        colours = (palette_colours(values[0], first) if indexed else colours_of(values, display)) * valid
        return [Patch(np.concatenate([colours, valid[None] * np.uint8(255)]) if alpha else colours, valid)]

    picture = Raster(source.grid, "uint8", bands, masked=masked, tags=tags)
    return draft.rewritten([picture], read, folder, progress)[0]


def _display(draft: Draft) -> Display:
    """A photo that uses all of its 16 bits is told from digital numbers by its brightness."""
    display = display_of(draft.raster)
    if not (display.reflectance and draft.raster.dtype == "uint16"):
        return display
    with rasterio.open(draft.path) as file:
        sample = file.read([index + 1 for index in display.bands], out_shape=(64, 64), masked=True)
    too_bright = (scaled(sample.data, display) > BRIGHTEST_REFLECTANCE)[~np.ma.getmaskarray(sample)]
    if too_bright.sum() <= too_bright.size / 2:
        return display
    count = len(display.bands)
    return Display(display.bands, (1 / 65535,) * count, (0.0,) * count, reflectance=False)


def write_png(draft: Draft, path: Path, progress: Progress) -> None:
    """One 8-bit band of classes keeps its values, and anything else becomes colours."""
    bands = draft.raster.bands
    if not (len(bands) == 1 and bands[0].categorical and draft.raster.dtype == "uint8"):
        draft = picture_of(draft, path.parent, progress, masked=False, alpha=draft.has_gaps())
    tags = {**draft.raster.tags, **draft.raster.bands[0].class_tags()}
    info, chunks = PngInfo(), io.BytesIO()
    for key, value in tags.items():
        if key.isascii() and len(key) < 80:
            info.add_text(key, value) if value.isascii() else info.add_itxt(key, value)
    if packet := xmp_packet(tags):
        info.add_itxt("XML:com.adobe.xmp", packet.decode())
    for kind, data, _ in info.chunks:
        putchunk(chunks, kind, data)
    _encode(draft, path, driver="PNG", zlevel=3)
    _insert(path, _PNG_HEAD, chunks.getvalue(), _PNG_END)


def write_jpeg(draft: Draft, path: Path, progress: Progress) -> None:
    draft = picture_of(draft, path.parent, progress, masked=draft.has_gaps())
    _encode(draft, path, driver="JPEG", quality=JPEG_QUALITY, internal_mask=False)
    _insert(path, _JPEG_HEAD, _jpeg_segments(draft.raster.tags), _JPEG_END)


def _jpeg_segments(tags: Mapping[str, str]) -> bytes:
    segments = {_COMMENT: json.dumps(dict(tags), indent=0).encode()[:_SEGMENT_BYTES]}
    if packet := xmp_packet(tags):
        segments = {_APP1: b"http://ns.adobe.com/xap/1.0/\0" + packet, **segments}
    return b"".join(marker + (len(data) + 2).to_bytes(2) + data for marker, data in segments.items())


def _encode(draft: Draft, path: Path, **options: object) -> None:
    # A row of pixels crosses a whole row of tiles, which must stay decoded until its last row.
    row_of_tiles = 2 * TILE * (draft.raster.grid.width + TILE) * (len(draft.raster.bands) + 1)
    with rasterio.Env(GDAL_PAM_ENABLED=False, GDAL_CACHEMAX=row_of_tiles):
        rasterio.shutil.copy(draft.path, path, **options)
    write_sidecars(draft.raster, path)


def _insert(path: Path, offset: int, data: bytes, ending: bytes) -> None:
    """GDAL writes no XMP to these formats, and may not notice that a full disk cut the file short."""
    bare = path.replace(path.with_name("untagged"))
    with bare.open("rb") as source, path.open("wb") as target:
        target.writelines([source.read(offset), data])
        shutil.copyfileobj(source, target)
        source.seek(-len(ending), os.SEEK_END)
        if source.read() != ending:
            raise rasterio.errors.RasterioIOError("the file was cut short")
