"""The bytes of a Cloud-Optimized GeoTIFF: its header, and its compressed tiles.

GDAL writes a COG only by copying a whole finished raster, compressing it on the way. Here GDAL encodes the
georeferencing and metadata for one pixel, and those tags go in front of tiles that are already compressed.
"""

import struct
import warnings
from collections.abc import Mapping, Sequence
from html import escape
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile

from geogen.errors import OutputError
from geogen.mosaic.job import Raster

TILE = 256
FRAME = 8
"""Bytes around each tile: its length before it, and its last four bytes again after it."""
CLASSIC_LIMIT = 2**32
"""A larger file must be a BigTIFF."""

_SUBFILE, _WIDTH, _HEIGHT, _OFFSETS, _COUNTS, _XMP = 254, 256, 257, 324, 325, 700
_REDUCED, _MASK = 1, 4
# Bits, compression, photometry, samples, interleaving, predictor, palette, tile size, extra samples, format,
# nodata.
_OVERVIEW_TAGS = (258, 259, 262, 277, 284, 317, 320, 322, 323, 338, 339, 42113)
_MASK_SHORTS = {258: 1, 259: 8, 262: 4, 277: 1, 284: 1, 322: TILE, 323: TILE}
_BYTE, _ASCII, _SHORT, _LONG, _RATIONAL, _DOUBLE, _LONG8 = 1, 2, 3, 4, 5, 12, 16
_SIZES = {_BYTE: 1, _ASCII: 1, _SHORT: 2, _LONG: 4, _RATIONAL: 8, _DOUBLE: 8, _LONG8: 8}
_LAYOUT = (
    "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    "BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
_XMP_PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">'
    "<Iptc4xmpExt:DigitalSourceType>{}</Iptc4xmpExt:DigitalSourceType></rdf:Description></rdf:RDF></x:xmpmeta>"
)


class Field(NamedTuple):
    kind: int
    data: bytes


type Directory = dict[int, Field]


class Level(NamedTuple):
    """The full resolution, or an overview."""

    height: int
    width: int
    sizes: NDArray[np.int64]
    """Of the framed tiles: (rows, columns, planes). The second plane, if any, is the mask."""


def pixel_tile(pixels: NDArray[Any]) -> bytes:
    """One framed tile from (bands, height, width), each side at most `TILE`."""
    bands, height, width = pixels.shape
    tile = np.zeros((TILE, TILE, bands), pixels.dtype.newbyteorder(">" if pixels.dtype.kind == "f" else "<"))
    for index, band in enumerate(pixels):
        tile[:height, :width, index] = band
    if pixels.dtype.kind == "f":  # its predictor takes each row's bytes in order of significance
        planes = tile.view(np.uint8).reshape(TILE, -1, pixels.itemsize).transpose(0, 2, 1)
        tile = planes.reshape(TILE, -1, bands)
    differences = np.empty(tile.shape, tile.dtype)
    differences[:, 0] = tile[:, 0]
    np.subtract(tile[:, 1:], tile[:, :-1], out=differences[:, 1:])
    return _framed(differences)


def mask_tile(valid: NDArray[np.bool_]) -> bytes:
    tile = np.zeros((TILE, TILE), bool)
    tile[: valid.shape[0], : valid.shape[1]] = valid
    return _framed(np.packbits(tile))


def _framed(tile: NDArray[Any]) -> bytes:
    # Every reader has DEFLATE, and ISA-L matches zlib's first level for size at several times the speed.
    data = isal_zlib.compress(tile.data, 1)
    return b"".join((struct.pack("<I", len(data)), data, data[-4:]))


def describe(raster: Raster) -> Directory:
    """The tags that GDAL gives such a raster."""
    template = _template(raster)
    (start,) = struct.unpack_from("<I", template, 4)
    (entries,) = struct.unpack_from("<H", template, start)
    directory = {}
    for entry in range(start + 2, start + 2 + 12 * entries, 12):
        tag, kind, count, offset = struct.unpack_from("<HHII", template, entry)
        size = count * _SIZES[kind]
        directory[tag] = Field(kind, template[offset if size > 4 else entry + 8 :][:size])
    if packet := xmp_packet(raster.tags):
        directory[_XMP] = Field(_BYTE, packet)
    return directory


def xmp_packet(tags: Mapping[str, str]) -> bytes:
    """IPTC's mark of a generated picture, or nothing for any other."""
    source_type = tags.get("DIGITAL_SOURCE_TYPE")
    return _XMP_PACKET.format(escape(source_type)).encode() if source_type else b""


def _template(raster: Raster) -> bytes:
    bands, crs = raster.bands, raster.grid.crs
    colours = [band.colour.replace("palette", "undefined") for band in bands]
    # TIFF has one colour table, for a lone band with at most one more. A sidecar holds any others.
    indexed = bands[0].palette and len(bands) <= 2 and raster.dtype in ("uint8", "uint16")
    photometry = "PALETTE" if indexed else "RGB" if colours[:3] == ["red", "green", "blue"] else "MINISBLACK"
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            width=1,
            height=1,
            count=len(bands),
            dtype=raster.dtype,
            nodata=raster.nodata,
            crs=crs and str(crs),
            transform=raster.grid.affine,
            tiled=True,
            blockxsize=TILE,
            blockysize=TILE,
            compress="deflate",
            predictor=3 if np.dtype(raster.dtype).kind == "f" else 2,
            interleave="pixel",
            endianness="little",
            photometric=photometry,
            alpha="YES" if colours[3:] == ["alpha"] else "UNSPECIFIED",
        ) as file:
            file.update_tags(**{**bands[0].class_tags(), **raster.tags, "AREA_OR_POINT": "Area"})
            file.scales = [band.scale for band in bands]
            file.offsets = [band.offset for band in bands]
            file.units = [band.units or "" for band in bands]
            file.descriptions = [band.name or "" for band in bands]
            if indexed:
                file.write_colormap(1, dict(enumerate(bands[0].colour_table())))
            elif set(colours) != {"undefined"}:
                file.colorinterp = [ColorInterp[colour] for colour in colours]
            for index, band in enumerate(bands, 1):
                file.update_tags(index, **{**band.tags, **band.class_tags()})
        template = bytes(memory.getbuffer())
        # GDAL puts a CRS that GeoTIFF cannot hold in a sidecar, which this copy lacks.
        with MemoryFile(template) as copy, copy.open() as file:
            if crs and not file.crs:
                raise OutputError("A GeoTIFF cannot hold this CRS. Use another, such as the local UTM zone.")
    return template


def header(tags: Directory, levels: Sequence[Level]) -> bytes:
    """All that precedes the tiles, which follow row by row from the smallest level to the largest."""
    tiles = sum(int(level.sizes.sum()) for level in levels)
    big = len(_header(tags, levels, 0, big=False)) + tiles >= CLASSIC_LIMIT
    return _header(tags, levels, len(_header(tags, levels, 0, big)), big)


def _header(tags: Directory, levels: Sequence[Level], start: int, big: bool) -> bytes:
    images: list[Directory] = []
    masks: list[Directory] = []
    end = start + sum(int(level.sizes.sum()) for level in levels)
    for depth, (height, width, sizes) in enumerate(levels):
        end -= int(sizes.sum())
        offsets = end + sizes.cumsum().reshape(sizes.shape) - sizes + FRAME // 2
        for plane in range(sizes.shape[-1]):
            if plane:
                directory = {tag: _field(_SHORT, value) for tag, value in _MASK_SHORTS.items()}
            else:
                directory = {tag: field for tag, field in tags.items() if not depth or tag in _OVERVIEW_TAGS}
            if subfile := _REDUCED * bool(depth) + _MASK * plane:
                directory[_SUBFILE] = _field(_LONG, subfile)
            directory[_WIDTH], directory[_HEIGHT] = _field(_LONG, width), _field(_LONG, height)
            directory[_OFFSETS] = _field(_LONG8 if big else _LONG, offsets[..., plane])
            directory[_COUNTS] = _field(_LONG, sizes[..., plane] - FRAME)
            (masks if plane else images).append(directory)
    layout = _LAYOUT + ("MASK_INTERLEAVED_WITH_IMAGERY=YES\n" if masks else "")
    notice = f"GDAL_STRUCTURAL_METADATA_SIZE={len(layout):06} bytes\n{layout}".encode()
    return _serialise(notice, images[:1] + masks[:1] + images[1:] + masks[1:], big)


def _field(kind: int, values: NDArray[Any] | int) -> Field:
    return Field(kind, np.asarray(values).astype(f"<u{_SIZES[kind]}").tobytes())


def _serialise(notice: bytes, directories: list[Directory], big: bool) -> bytes:
    """The signature, GDAL's notice of the layout, every directory, then the values too long for an entry."""
    signature = b"II+\0\x08\0\0\0" if big else b"II*\0"
    count, pointer = (struct.Struct("<Q"),) * 2 if big else (struct.Struct("<H"), struct.Struct("<I"))
    first = len(signature) + pointer.size + len(_even(notice))
    lengths = (count.size + len(entries) * (4 + 2 * pointer.size) + pointer.size for entries in directories)
    *starts, end = accumulate(lengths, initial=first)
    # Shortest first, so that a reader's first request gets the metadata and not the tile index.
    values = sorted(
        (len(data), index, tag, _even(data))
        for index, entries in enumerate(directories)
        for tag, (_, data) in entries.items()
        if len(data) > pointer.size
    )
    places = {}
    for _, index, tag, data in values:
        places[index, tag] = pointer.pack(end)
        end += len(data)
    parts = [signature, pointer.pack(first), _even(notice)]
    for index, (entries, following) in enumerate(zip(directories, [*starts[1:], 0], strict=True)):
        parts.append(count.pack(len(entries)))
        for tag, (kind, data) in sorted(entries.items()):
            value = places.get((index, tag)) or data.ljust(pointer.size, b"\0")
            parts += [struct.pack("<HH", tag, kind), pointer.pack(len(data) // _SIZES[kind]), value]
        parts.append(pointer.pack(following))
    return b"".join(parts + [data for *_, data in values])


def _even(data: bytes) -> bytes:
    return data + b"\0" * (len(data) % 2)
