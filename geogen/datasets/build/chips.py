"""From cells to finished chips: cut them all, choose the split, then clear what training must not see."""

import logging
import os
import shutil
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from rasterio.errors import NotGeoreferencedWarning

from geogen.core.landcover import COVER_INDEX
from geogen.core.progress import Progress
from geogen.datasets.build.cells import SMALLEST_CHIP, Cell
from geogen.datasets.build.cutting import Cut, Cutter
from geogen.datasets.build.dropped import EMPTY_MAP, NEAR_VALIDATION, UNMAPPED, nothing_left
from geogen.datasets.build.maps import chip_covers
from geogen.datasets.build.split import Candidate, ValidationGround, hold_out
from geogen.datasets.build.writer import STAGING
from geogen.datasets.folder import Chip, ChipRecord, chip_path, read_chip, write_chip

log = logging.getLogger("geogen")


def build_chips(
    cutter: Cutter, cells: Sequence[Cell], val_share: float, draft: Path, progress: Progress
) -> tuple[list[ChipRecord], dict[str, Any]]:
    """Write the chips into `draft`. Returns their records, and an account of the ground for the manifest."""
    cuts = in_threads(lambda cell: cutter.stage(cell, draft / STAGING), cells, "Cutting chips", progress)
    dropped: Counter[str] = Counter()
    kept = []
    for cell, cut in zip(cells, cuts, strict=True):
        dropped.update(cut.dropped)
        if cut.box and cutter.task == "synth" and cutter.maps and cut.label is None and cell.split != "val":
            dropped[EMPTY_MAP] += cut.valid
        elif cut.box:
            kept.append((cell, cut))
    needed = 2 if +dropped and cells[0].split is None else 1
    if sum(cell.split != "val" or val_share == 1 for cell, _ in kept) < needed:
        raise nothing_left("The imagery", dropped)
    if {cell.split for cell in cells} != {cell.split for cell, _ in kept}:
        raise nothing_left("The validation imagery", dropped)
    if cells[0].split is None:
        kept = _split(kept, val_share)
    ground = ValidationGround([cut.grid(cell) for cell, cut in kept if cell.split == "val"])

    records = []
    shifts: dict[str, list[float]] = {}
    used: Counter[str] = Counter()
    finished = in_threads(lambda pair: _finish(cutter, *pair, ground, draft), kept, "Splitting", progress)
    for (_, cut), (record, cleared) in zip(kept, finished, strict=True):
        dropped.update(cleared)
        if record:
            records.append(record)
            used[record.split] += cut.valid - sum(cleared.values())
            shifts |= {record.id: cut.shift} if cut.shift else {}
    if not used["train"] and val_share < 1:
        raise nothing_left("The imagery", dropped)

    used_km2, dropped_km2 = (
        {key: round(pixels * cutter.res**2 / 1e6, 6) for key, pixels in counts.items() if pixels}
        for counts in (used, dropped)
    )
    for reason, km2 in dropped_km2.items():
        log.info("Left out: %.3g km² %s.", km2, reason)
    return records, {"km2": used_km2, "dropped_km2": dropped_km2, "shifts": shifts or None}


def copy_chips(
    records: Sequence[ChipRecord],
    read: Callable[[ChipRecord], Chip],
    draft: Path,
    progress: Progress,
    jpeg_quality: int | None = None,
) -> None:
    """Write ready-made chips into `draft`, but for those that are there. Validation imagery stays exact."""

    def copy(record: ChipRecord) -> None:
        if not (path := chip_path(draft, record)).exists():
            write_chip(path, read(record), jpeg_quality if record.split == "train" else None)

    in_threads(copy, records, "Copying chips", progress)


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], stage: str, progress: Progress
) -> list[Result]:
    pool, results = ThreadPoolExecutor(min(8, os.cpu_count() or 1)), []
    # rasterio hides this warning around its own in-memory rasters, in a way that threads undo for each other.
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        try:
            for result in pool.map(work, items):
                results.append(result)
                progress(stage, len(results), len(items))
        finally:
            pool.shutdown(cancel_futures=True)
    return results


def _split(kept: list[tuple[Cell, Cut]], share: float) -> list[tuple[Cell, Cut]]:
    chosen = hold_out(
        [Candidate(cut.grid(cell), cut.valid, cut.tokens, cut.texture) for cell, cut in kept], share
    )
    return [
        (replace(cell, split="val" if index in chosen else "train"), cut)
        for index, (cell, cut) in enumerate(kept)
    ]


def _finish(
    cutter: Cutter, cell: Cell, cut: Cut, ground: ValidationGround, draft: Path
) -> tuple[ChipRecord | None, dict[str, int]]:
    """The record, unless too little of the chip is left; and the pixels that were cleared, by reason."""
    record, cleared = cutter.record(cell, cut), {}
    staged, path = draft / STAGING / f"{cell.id}.npz", chip_path(draft, record)
    if record.split == "train":
        chip = read_chip(staged)
        masks = {NEAR_VALIDATION: ground.near(cut.grid(cell))}
        if chip.layout:
            masks[UNMAPPED] = chip_covers(chip.layout) == COVER_INDEX["unmapped"]
        for reason, mask in masks.items():
            cleared[reason] = int((chip.valid & mask).sum())
            chip.valid[mask] = False
        if chip.valid.sum() < SMALLEST_CHIP**2:
            return None, cleared
        if any(cleared.values()):
            write_chip(path, chip)
            return record, cleared
    path.parent.mkdir(exist_ok=True)
    shutil.copyfile(staged, path)
    return record, cleared
