"""What a dry run reports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geogen.mosaic.job import Raster
from geogen.mosaic.result import summarise


@dataclass(frozen=True)
class Plan:
    """What a run would write, and how long it might take. Printed, it is the text of `--dry-run`."""

    rasters: Sequence[Raster]
    outputs: Sequence[Path]
    seconds: float
    """A rough guess for this machine's processor, without downloads."""

    @property
    def bytes(self) -> int:
        """Of the pixels, before overviews and compression."""
        return sum(math.prod(r.grid.shape) * len(r.bands) * np.dtype(r.dtype).itemsize for r in self.rasters)

    def summary(self) -> dict[str, Any]:
        figures = {"dry_run": True, "bytes": self.bytes, "seconds": round(self.seconds, 1)}
        return summarise(self.rasters[0], self.outputs) | figures

    def __str__(self) -> str:
        raster = self.rasters[0]
        grid, facts = raster.grid, summarise(raster, self.outputs)
        a, b, _, d, e, _ = grid.affine[:6]
        units = f" {grid.crs.units[0]}".replace("degrees_north", "degrees") if grid.crs else ""
        pixel = f"{math.hypot(a, d):g} × {math.hypot(b, e):g}{units}"
        lines = {
            "Grid": f"{grid.width:,} × {grid.height:,} px of {pixel}",
            "CRS": facts["crs"] or "none",
            "Bounds": ", ".join(f"{edge:.10g}" for edge in facts["bounds"]),
            "Size": f"{len(raster.bands)} × {raster.dtype}, {self.bytes / 1e6:,.1f} MB before compression",
            "Time": f"roughly {duration(self.seconds)} on this machine's CPU",
            "Output": ", ".join(facts["outputs"]) or "in memory",
        }
        return "\n".join(f"{name + ':':8}{text}" for name, text in lines.items())


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
