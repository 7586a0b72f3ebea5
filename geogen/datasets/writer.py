"""Making a dataset folder appear: whole, with its footprints and contact sheet, or not at all."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from affine import Affine
from odc.geo.geobox import GeoBox
from shapely import orient_polygons, set_precision
from shapely.geometry import mapping
import numpy as np

from geogen.datasets.folder import MANIFEST_FILE, Chip, ChipRecord, Dataset, chip_path
from geogen.datasets.contact import CONTACT_FILE, contact_sheet
from geogen.imagery.reference_sheets import footprint
from geogen.mosaic.output import check_output, new_folder

FOOTPRINTS_FILE = "footprints.geojson"


def check_dataset_output(out: str | Path, overwrite: bool, inputs: Iterable[str | Path]) -> Path:
    """Many folders hold a manifest.json; only one with footprints too is ours to replace."""
    check_output(out, overwrite=overwrite, inputs=inputs, marker=FOOTPRINTS_FILE)
    return check_output(out, overwrite=overwrite, marker=MANIFEST_FILE)


@contextmanager
def new_dataset(out: Path, overwrite: bool, fingerprint: str | None = None) -> Iterator[Path]:
    with new_folder(out, marker=FOOTPRINTS_FILE, overwrite=overwrite, fingerprint=fingerprint) as draft:
        yield draft


def describe_folder(dataset: Dataset) -> None:
    """Write all that goes beside the chips, the manifest last."""
    features = [_feature(dataset, record) for record in dataset.chips if record.crs and record.transform]
    collection = {"type": "FeatureCollection", "features": features}
    (dataset.path / FOOTPRINTS_FILE).write_text(json.dumps(collection), encoding="utf-8")
    contact_sheet(dataset).save(dataset.path / CONTACT_FILE, compress_level=1)
    dataset.save_manifest()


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
