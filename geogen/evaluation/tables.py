"""The scores as people read them: names, formats and meanings, for the report and the terminal."""

from collections.abc import Mapping
from typing import NamedTuple

type Rows = Mapping[str, Mapping[str, float | None]]


class Column(NamedTuple):
    title: str
    format: str
    meaning: str


COLUMNS = {
    "kernel_distance": Column(
        "Kernel distance ↓",
        ".1f",
        "How unlike real imagery the tiles look as a whole, to DINOv2. 0 is alike.",
    ),
    "perceptual_distance": Column(
        "Perceptual distance ↓", ".2f", "How unlike its true tile each one looks, as a share of bicubic's."
    ),
    "psnr": Column("PSNR ↑", ".2f", "Pixel error in dB, over red, green and blue. It rewards blur."),
    "ssim": Column("SSIM ↑", ".3f", "Local similarity to the real image. It too rewards blur."),
    "nir_psnr": Column("NIR PSNR ↑", ".2f", "PSNR of near infrared alone."),
    "nir_ssim": Column("NIR SSIM ↑", ".3f", "SSIM of near infrared alone."),
    "fid": Column("FID ↓", ".1f", "Fréchet distance of Inception features. Few chips inflate it."),
    "lpips": Column("LPIPS ↓", ".3f", "Learned perceptual distance, chip against true chip."),
    "reflectance_error": Column(
        "Reflectance error ↓", ".5f", "Between the input and the output's block means, with white at 1."
    ),
    "bilinear_reflectance_error": Column(
        "By bilinear ↓", ".5f", "The same with opensr-test's antialiased bilinear reduction."
    ),
    "spread_correlation": Column(
        "Spread against error ↑",
        ".2f",
        "Rank correlation of the model's error with its samples' spread; for bicubic, with local contrast.",
    ),
    "roads_found": Column(
        "Roads found ↑", ".0%", "Of the map's roads, by a segmenter trained on the real training imagery."
    ),
    "buildings_found": Column("Buildings found ↑", ".0%", "Of the map's buildings, by the same segmenter."),
    "buildings_invented": Column(
        "Invented a km² ↓", ".1f", "Buildings that the segmenter sees and the map lacks."
    ),
}

_METHODS = {
    "model": "Model",
    "one_step": "Model, one step",
    "scene": "Model, with a simulated scene",
    "bicubic_scene": "Baseline: that scene, bicubic",
    "flat_colours": "Baseline: flat class colours",
    "real": "Baseline: the real image",
    "bicubic": "Baseline: bicubic",
    "back_projection": "Baseline: back-projection",
}
_PLAIN = str.maketrans("–²", "-2", "↑↓")


def columns_of(scores: Rows) -> dict[str, Column]:
    return {name: column for name, column in COLUMNS.items() if any(name in row for row in scores.values())}


def as_text(scores: Rows) -> list[list[str]]:
    """A heading row, then a row for each method."""
    columns = columns_of(scores)
    rows = [["", *(column.title for column in columns.values())]]
    for method, row in scores.items():
        title = _METHODS.get(method) or "Map {}, wavelet {}".format(*method.split("_")[1:])
        values = ((row.get(name), column.format) for name, column in columns.items())
        rows.append([title, *("–" if value is None else format(value, spec) for value, spec in values)])
    return rows


def as_lines(scores: Rows) -> str:
    """The table for a terminal, in ASCII so that any code page shows it."""
    rows = [[cell.translate(_PLAIN).strip() for cell in row] for row in as_text(scores)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=False)]) for row in rows
    )
