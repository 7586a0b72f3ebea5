"""A small copy of a dataset, to carry to a training host."""

import shutil
from dataclasses import replace
from pathlib import Path

from geogen.core.progress import Progress, silent
from geogen.datasets.build.chips import copy_chips
from geogen.datasets.build.writer import FOOTPRINTS_FILE, check_dataset_output, new_dataset
from geogen.datasets.folder import Chip, ChipRecord, Dataset, open_dataset
from geogen.errors import InputError


def pack(
    dataset: str | Path | Dataset,
    *,
    out: str | Path,
    quality: int = 95,
    keep_maps: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Dataset:
    """Copy a dataset with its 8-bit training imagery as JPEG. Validation imagery stays exact.

    The `carto` maps, which only the `sd21` preset reads, are left out unless `keep_maps` is set.
    """
    if not 1 <= quality <= 100:
        raise InputError(f"A JPEG quality of {quality} is out of range. Give --quality from 1 to 100.")
    original = dataset if isinstance(dataset, Dataset) else open_dataset(dataset)
    path = check_dataset_output(out, overwrite, [original.path])

    def read(record: ChipRecord) -> Chip:
        chip = original.read(record)
        return chip if keep_maps or chip.layout is None else replace(chip, map=None)

    with new_dataset(path, overwrite) as draft:
        copy_chips(original.chips, read, draft, progress, quality)
        shutil.copyfile(original.path / FOOTPRINTS_FILE, draft / FOOTPRINTS_FILE)
        packed = replace(original, path=draft, build=original.build | {"jpeg_quality": quality})
        packed.save_manifest()
    return replace(packed, path=path)
