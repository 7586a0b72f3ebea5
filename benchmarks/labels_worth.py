"""What generated labels are worth: the small segmenter, trained on generated imagery alone and on real.

    python -m benchmarks.labels_worth DATASET MAP

DATASET is a synth dataset, and MAP the map that it was built from. `synth --labels` draws some of its
training ground from the map alone, with a new seed for each chip. Both segmenters are scored on the real
validation chips.
"""

import argparse
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

import geogen
from geogen.core.progress import silent
from geogen.datasets.folder import Dataset, open_dataset, unit_range
from geogen.evaluation import segmenter as segmenters
from geogen.evaluation.segmenter import BUILDING, CLASS_OF_COVER, ROAD, UNSURE, Segmenter, map_classes

type Example = tuple[NDArray[np.uint8], NDArray[np.uint8]]


def generated(dataset: Dataset, options: argparse.Namespace, folder: Path) -> Iterator[Example]:
    """On chips taken evenly from the training ground."""
    records = dataset.records("train")
    chosen = [records[index] for index in np.linspace(0, len(records) - 1, options.chips).astype(int)]
    for seed, (record, style) in enumerate(zip(chosen, cycle(options.styles))):
        assert record.transform
        grid = GeoBox(dataset.read(record).valid.shape, Affine(*record.transform[:6]), record.crs)
        made = geogen.synth(
            like=grid,
            osm=options.map,
            model=options.model,
            seed=seed,
            style=style,
            allow_empty=True,
            labels=folder / f"{seed}.tif",
            as_array=False,
        )
        image, covers = made.array(0), made.array(1).values[0]
        classes = np.where(image.valid, CLASS_OF_COVER.take(covers, mode="clip"), np.uint8(UNSURE))
        yield image.values.transpose(1, 2, 0), classes


def intersection_over_union(segmenter: Segmenter, dataset: Dataset) -> NDArray[np.float64]:
    """Of buildings and of roads, on the real validation ground."""
    counts = np.zeros((2, 2))
    for chip in map(dataset.read, dataset.records("val")):
        assert chip.layout is not None
        mapped = map_classes(chip.layout)
        scored = chip.valid & (mapped != UNSURE)
        seen, mapped = segmenter.classes(unit_range(chip.image[..., :3]))[scored], mapped[scored]
        for row, kind in enumerate((BUILDING, ROAD)):
            counts[row] += (
                ((seen == kind) & (mapped == kind)).sum(),
                ((seen == kind) | (mapped == kind)).sum(),
            )
    return counts[:, 0] / counts[:, 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=open_dataset)
    parser.add_argument("map", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--chips", type=int, default=48)
    parser.add_argument("--styles", nargs="+", default=["pardubice", "pardubice", "chateaugiron", "kvarnbyn"])
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        examples = list(generated(options.dataset, options, Path(folder)))
    real = segmenters.segmenter_for(options.dataset)
    assert real is not None
    ours, theirs = (
        intersection_over_union(each, options.dataset)
        for each in (segmenters.trained_on(examples, segmenters.STEPS, silent), real)
    )
    km2 = sum(classes.size for _, classes in examples) * options.dataset.res**2 / 1e6
    print("| Trained on | Building IoU | Road IoU |\n|---|--:|--:|")
    print(f"| real imagery | {theirs[0]:.3f} | {theirs[1]:.3f} |")
    print(f"| {km2:.1f} km² of generated imagery | {ours[0]:.3f} | {ours[1]:.3f} |")
    print(f"| generated, as a share of real | {ours[0] / theirs[0]:.0%} | {ours[1] / theirs[1]:.0%} |")


if __name__ == "__main__":
    main()
