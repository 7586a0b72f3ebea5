"""`geogen dataset`: training pairs from a region's own imagery."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import geogen
from geogen.datasets.building import build_chips
from geogen.datasets.cells import divide, find_sites
from geogen.datasets.cutting import Cutter
from geogen.datasets.folder import Dataset
from geogen.datasets.maps import open_maps
from geogen.datasets.split import VAL_SHARE
from geogen.datasets.writer import check_dataset_output, describe_folder, new_dataset
from geogen.imagery.reference import SheetReader
from geogen.imagery.reference_sheets import find_sheets
from geogen.models.interface import Task
from geogen.progress import Progress, silent

log = logging.getLogger("geogen")


def dataset(
    task: Task,
    *,
    imagery,
    out,
    osm=None,
    val=None,
    val_share=VAL_SHARE,
    name=None,
    credit=(),
    res=None,
    overwrite=False,
    progress: Progress = silent,
) -> Dataset:
    path = check_dataset_output(out, overwrite, [imagery])
    res = res or {"synth": 1.0, "superres": 2.5}[task]
    name = name or path.name
    parts = {"train" if val or not val_share else None: find_sheets(Path(imagery))}
    if val:
        parts["val"] = find_sheets(Path(val))
    sites = [
        site
        for split, sheets in parts.items()
        for site in find_sites(sheets, res, None, split, task == "superres")
    ]
    maps = open_maps(sites, res, osm, None, name) if task == "synth" or osm is not None else {}
    with new_dataset(path, overwrite) as draft, closing(SheetReader(sum(parts.values(), []))) as reader:
        cutter = Cutter(task, name, res, reader, None, maps)
        records, dropped = build_chips(cutter, divide(sites), val_share, draft / "cut", draft, progress)
        made = Dataset(
            draft,
            name,
            task,
            res,
            records,
            [credit, *{m.credit for m in maps.values()}],
            {"dropped_km2": dropped},
        )
        describe_folder(made)
        shutil.rmtree(draft / "cut")
    return replace(made, path=path)
