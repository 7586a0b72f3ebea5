"""A Cloud-Optimized GeoTIFF, built from blocks that arrive in any order and from several threads.

A block is compressed once, with its first overviews, and stored. What is left of it, an eighth as wide,
joins its neighbours' remainders as a block of the next tier. The file is a header and those bytes in order.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from geogen.core.progress import Progress
from geogen.mosaic.job import Patch, Raster, Window
from geogen.mosaic.joins import paste
from geogen.mosaic.store import PieceStore
from geogen.mosaic.windows import Cell, cells_under, split
from geogen.mosaic.write import tiff
from geogen.mosaic.write.overviews import halve
from geogen.mosaic.write.tiff import TILE

_DEPTH = 3
"""Levels in a block: from 4 × 4 tiles down to one."""
_SIDE = 2 ** (_DEPTH - 1)
BLOCK = _SIDE * TILE


class CogWriter:
    def __init__(self, raster: Raster, store: PieceStore) -> None:
        self._raster, self._store = raster, store
        self.describe(raster)
        self._levels = [raster.whole]
        while max(self._levels[-1]) > TILE:
            self._levels.append(self._levels[-1].coarsened(2))
        # A stored block starts with its tiles' sizes, in this shape.
        self._index_shape = (_DEPTH, _SIDE, _SIDE, 1 + raster.masked)

    def describe(self, raster: Raster) -> None:
        """Set the file's tags, which may change until it is finished."""
        self._tags = tiff.describe(raster)

    def has(self, block: Cell) -> bool:
        remainder = len(self._levels) <= _DEPTH or _key("remainder", 0, block) in self._store
        return remainder and _key("tiles", 0, block) in self._store

    def put(self, block: Cell, patch: Patch, top: int = 0) -> None:
        """Store a block of the level `top`."""
        sizes, tiles = np.zeros(self._index_shape, np.int64), []
        for depth in range(min(_DEPTH, len(self._levels) - top)):
            whole = Window(0, 0, *patch.pixels.shape[1:])
            valid = np.ones(whole[2:], bool) if patch.valid is None else patch.valid
            for cell, part in split(whole, TILE).items():
                planes = [tiff.pixel_tile(patch.pixels[:, *part.within(whole)])]
                if self._raster.masked:
                    planes.append(tiff.mask_tile(valid[part.within(whole)]))
                sizes[depth, *cell] = [len(plane) for plane in planes]
                tiles += planes
            patch = halve(patch, self._raster)
        if top + _DEPTH < len(self._levels):
            self._store.save(_key("remainder", top, block), [patch])
        with self._store.create(_key("tiles", top, block)) as file:
            file.writelines([sizes.tobytes(), *tiles])

    def finish(self, pool: Executor, progress: Progress) -> Path:
        """Write the file on the store, once every block has been put."""
        tops = range(0, len(self._levels), _DEPTH)
        for top in tops[1:]:
            list(pool.map(partial(self._gather, top), split(self._levels[top], BLOCK).items()))
        indexes = [self._index(top) for top in tops]
        levels = [self._level(level, indexes[level // _DEPTH]) for level in range(len(self._levels))]
        total = sum(int(level.sizes.sum()) for level in levels)
        draft = self._store.folder / "draft"
        try:
            with draft.open("wb") as file:
                start = file.write(tiff.header(self._tags, levels))
                for level in reversed(range(len(levels))):
                    for row in range(len(levels[level].sizes)):
                        file.writelines(self._row(level, row, indexes[level // _DEPTH]))
                        progress("Writing", file.tell() - start, total)
        except BaseException:
            draft.unlink(missing_ok=True)  # on a full disk, this gives the room back
            raise
        return draft

    def _gather(self, top: int, item: tuple[Cell, Window]) -> None:
        block, region = item
        pieces = (
            (part, self._store.load(_key("remainder", top - _DEPTH, cell))[0])
            for cell, part in split(region, BLOCK >> _DEPTH).items()
        )
        self.put(block, paste(self._raster, region, pieces), top)

    def _index(self, top: int) -> NDArray[np.int64]:
        """The tile sizes of a tier: block row and column, then the shape of one block's."""
        sizes = np.zeros((*self._levels[top].coarsened(BLOCK)[2:], *self._index_shape), np.int64)
        for block in cells_under(self._levels[top], BLOCK):
            with self._store.open(_key("tiles", top, block)) as file:
                sizes[block].flat = np.frombuffer(file.read(sizes[block].nbytes), np.int64)
        return sizes

    def _level(self, level: int, index: NDArray[np.int64]) -> tiff.Level:
        depth, whole = level % _DEPTH, self._levels[level]
        side = _SIDE >> depth
        blocks = index[:, :, depth, :side, :side].transpose(0, 2, 1, 3, 4)
        sizes = blocks.reshape(len(index) * side, -1, index.shape[-1])
        _, _, rows, columns = whole.coarsened(TILE)
        return tiff.Level(whole.height, whole.width, sizes[:rows, :columns])

    def _row(self, level: int, row: int, index: NDArray[np.int64]) -> Iterator[bytes]:
        """A row of tiles, as one run of bytes from each block."""
        depth = level % _DEPTH
        block_row, tile_row = divmod(row, _SIDE >> depth)
        for column, sizes in enumerate(index[block_row]):
            with self._store.open(_key("tiles", level - depth, (block_row, column))) as file:
                file.seek(sizes.nbytes + sizes[:depth].sum() + sizes[depth, :tile_row].sum())
                yield file.read(sizes[depth, tile_row].sum())


def _key(kind: str, top: int, block: Cell) -> str:
    return f"{kind}.{top}.{block[0]}.{block[1]}"
