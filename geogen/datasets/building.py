"""From cells to finished chips: cut them all, choose the split, then clear what training must not see."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from geogen.datasets.cells import SMALLEST_CHIP, Cell
from geogen.datasets.cutting import Cut, Cutter
from geogen.datasets.folder import ChipRecord, chip_path, read_chip, write_chip
from geogen.datasets.maps import chip_covers
from geogen.datasets.split import Candidate, ValidationGround, hold_out
from geogen.errors import InputError
from geogen.landcover import COVER_INDEX
from geogen.progress import Progress

log = logging.getLogger("geogen")
Item = TypeVar("Item")
Result = TypeVar("Result")

EMPTY_MAP = "with a nearly empty map"


def build_chips(
    cutter: Cutter, cells: Sequence[Cell], val_share: float, staging: Path, folder: Path, progress: Progress
) -> tuple[list[ChipRecord], dict[str, float]]:
    """Write the chips into `folder`. Returns their records, and the km² left out by reason."""
    staging.mkdir(exist_ok=True)
    cuts = list(in_threads(lambda cell: cutter.stage(cell, staging), cells, "Cutting chips", progress))
    dropped: Counter[str] = Counter()
    kept = []
    for cell, cut in zip(cells, cuts, strict=True):
        dropped.update(cut.dropped)
        if cut.box and cutter.task == "synth" and cut.label is None and cell.split != "val":
            dropped[EMPTY_MAP] += cut.valid
        elif cut.box:
            kept.append((cell, cut))
    _check_left(any(cell.split != "val" for cell, _ in kept), "The imagery", dropped)
    if any(cell.split == "val" for cell in cells):
        _check_left(any(cell.split == "val" for cell, _ in kept), "The validation imagery", dropped)
    elif val_share:
        chosen = hold_out(
            [Candidate(cut.grid(cell), cut.valid, cut.tokens, cut.texture) for cell, cut in kept], val_share
        )
        kept = [
            (replace(cell, split="val") if index in chosen else cell, cut)
            for index, (cell, cut) in enumerate(kept)
        ]
    ground = ValidationGround([cut.grid(cell) for cell, cut in kept if cell.split == "val"])

    def finish(item: tuple[Cell, Cut]) -> tuple[ChipRecord | None, dict[str, int]]:
        record = cutter.record(*item)
        return _finish(record, *item, ground, staging / f"{record.id}.npz", chip_path(folder, record))

    records = []
    for record, cleared in in_threads(finish, kept, "Splitting", progress):
        records += [record] if record else []
        dropped.update(cleared)
    _check_left(any(record.split == "train" for record in records), "The imagery", dropped)
    return records, {
        reason: round(count * cutter.res**2 / 1e6, 4) for reason, count in dropped.items() if count
    }


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], stage: str, progress: Progress
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        for done, result in enumerate(pool.map(work, items), 1):
            progress(stage, done, len(items))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)


def _finish(
    record: ChipRecord, cell: Cell, cut: Cut, ground: ValidationGround, staged: Path, path: Path
) -> tuple[ChipRecord | None, dict[str, int]]:
    cleared = {}
    if record.split == "train":
        chip = read_chip(staged)
        masks = {"beside validation ground": ground.near(cut.grid(cell))}
        if chip.layout:
            masks["unmapped"] = chip_covers(chip.layout) == COVER_INDEX["unmapped"]
        for reason, mask in masks.items():
            cleared[reason] = int((chip.valid & mask).sum())
            chip.valid[mask] = False
        if chip.valid.sum() < SMALLEST_CHIP**2:
            return None, cleared
        if any(cleared.values()):
            write_chip(path, chip)
            return record, cleared
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(staged.read_bytes())
    return record, cleared


def _check_left(any_left: bool, subject: str, dropped: Counter[str]) -> None:
    if any_left:
        return
    advice = {
        "outside the map": "lies outside the map. Give an OSM file that covers it",
        EMPTY_MAP: "has a nearly empty map, which teaches a model nothing. Choose ground that OSM maps well",
        "unmapped": "has a nearly empty map, which teaches a model nothing. Choose ground that OSM maps well",
        "beside validation ground": "lies on or beside the validation ground. Give imagery of other ground",
        "under cloud": "is under cloud or missing in the Sentinel-2 scene. Choose another scene or date",
        "changed": "does not look like the Sentinel-2 scene. Choose a scene from nearer the imagery's date",
    }
    reason = max(advice, key=lambda reason: dropped[reason])
    if dropped[reason]:
        raise InputError(f"{subject} {advice[reason]}.")
    raise InputError(
        f"{subject} has no valid patch of {SMALLEST_CHIP} × {SMALLEST_CHIP} pixels in the area. "
        "Check its nodata and mask, or give more ground."
    )
