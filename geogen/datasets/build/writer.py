"""Making a dataset folder appear: whole, with its footprints and contact sheet, or not at all."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from shapely import orient_polygons, set_precision
from shapely.geometry import mapping

from geogen import __version__
from geogen.core.files import check_output, new_folder
from geogen.datasets.build.contact_sheet import CONTACT_FILE, contact_sheet
from geogen.datasets.folder import MANIFEST_FILE, ChipRecord, Dataset, chip_path
from geogen.errors import GeogenError, InputError
from geogen.imagery.reference.sheets import footprint

STAGING = "unfinished"
"""The part of a draft that serves only to resume it."""
FOOTPRINTS_FILE = "footprints.geojson"


def check_dataset_output(out: str | Path, overwrite: bool, inputs: Iterable[object]) -> Path:
    """Many folders hold a manifest.json; only one with footprints too is ours to replace."""
    check_output(out, overwrite=True, inputs=inputs, marker=FOOTPRINTS_FILE)
    return check_output(out, overwrite=overwrite, marker=MANIFEST_FILE)


@contextmanager
def new_dataset(out: Path, overwrite: bool, fingerprint: str | None = None) -> Iterator[Path]:
    """A hidden draft that becomes `out`. An interruption or a server's failure leaves it to be resumed."""
    with new_folder(out, marker=FOOTPRINTS_FILE, overwrite=overwrite, fingerprint=fingerprint) as draft:
        try:
            yield draft
        except GeogenError as error:
            # Bad input would only fail again, and bare folders are nothing to resume.
            if isinstance(error, InputError) or not any(path.is_file() for path in draft.rglob("*")):
                shutil.rmtree(draft)
            raise


def finish(dataset: Dataset, draft: Path, build: dict[str, Any]) -> Dataset:
    """Write all that goes beside the chips in `draft`, the manifest last."""
    dataset = replace(
        dataset,
        build={"geogen": __version__} | {key: value for key, value in build.items() if value is not None},
    )
    drafted = replace(dataset, path=draft)
    features = [_feature(drafted, record) for record in dataset.chips if record.crs]
    collection = {"type": "FeatureCollection", "features": features}
    (draft / FOOTPRINTS_FILE).write_text(json.dumps(collection), encoding="utf-8")
    contact_sheet(drafted).save(draft / CONTACT_FILE, compress_level=1)
    drafted.save_manifest()
    if (draft / STAGING).exists():
        shutil.rmtree(draft / STAGING)
    return dataset


def _feature(dataset: Dataset, record: ChipRecord) -> dict[str, Any]:
    assert record.transform
    with np.load(chip_path(dataset.path, record)) as stored:
        valid = stored["valid"]
    outline = footprint(GeoBox(valid.shape, Affine(*record.transform), record.crs)).simplify(1e-7)
    properties = {
        "chip": record.id,
        "split": record.split,
        "source": record.source,
        "label": record.label,
        "year": record.metadata.year,
        "valid_share": round(float(valid.mean()), 3),
    }
    geometry = mapping(orient_polygons(set_precision(outline, 1e-7)))
    return {"type": "Feature", "properties": properties, "geometry": geometry}
