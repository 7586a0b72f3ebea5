"""One square kilometre from a large .osm.pbf, beside `osmium extract`: python -m benchmarks.large_pbf"""

import argparse
import resource
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import osmium
import rasterio

from benchmarks.measure import ROOT, Command, measure
from geogen.core.landcover import COVER_INDEX, COVERS

HOME = ROOT / "runs" / "benchmarks"
WEST, SOUTH, EAST, NORTH = 14.0, 54.0, 15.0, 54.6
BLOCK = np.array([0.003, 0.0018])
"""Degrees between a village's streets: about 200 m."""
FIRST = "14.5,54.3,14.5154,54.309"
SECOND = "14.2,54.1,14.2154,54.109"
AT_SEA = "14.5,54.58,14.5154,54.589"
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
ELL = np.array([(-1, -1), (1, -1), (1, 0.2), (0.2, 0.2), (0.2, 1), (-1, 1)])

type Way = tuple[str, np.ndarray, bool]
"""Its tags in osmium's OPL, its corners, and whether it is closed."""


def write_province(path: Path, nodes: int) -> None:
    """Villages in one great forest, with the sea to the north."""
    text = path.with_suffix(".opl")
    ways: list[str] = []
    with text.open("w") as file:
        first = 1
        for tags, points, closed in _ways(np.random.default_rng(0)):
            numbers = range(first, first + len(points))
            file.writelines(f"n{n} x{x:.7f} y{y:.7f}\n" for n, (x, y) in enumerate(points.tolist(), first))
            refs = ",".join(f"n{n}" for n in (*numbers, *[first] * closed))
            ways.append(f"w{len(ways) + 1} T{tags} N{refs}\n")
            if (first := numbers.stop) > nodes:
                break
        file.writelines([*ways, "r1 Ttype=multipolygon,landuse=forest Mw1@outer,w2@outer\n"])
    header = osmium.io.Header().add_box(osmium.osm.Box(WEST, SOUTH, EAST, NORTH))
    with osmium.SimpleWriter(path, header=header, overwrite=True) as writer:
        osmium.apply(text, writer)
    text.unlink()


def _ways(rng: np.random.Generator) -> Iterator[Way]:
    wood = np.array([(WEST, SOUTH), (EAST, SOUTH), (EAST, 54.5), (WEST, 54.5), (WEST, SOUTH)])
    yield "", wood[:3], False
    yield "", wood[2:], False
    x = np.linspace(EAST, WEST, 20_000)
    yield "natural=coastline", np.c_[x, 54.53 + 0.01 * np.sin(40 * x)], False
    villages = [np.array(box.split(",")[:2], float) for box in (FIRST, SECOND)]
    along = np.linspace(0, 1, 9)[:, None]
    while True:
        village = villages.pop() if villages else rng.uniform((WEST, SOUTH), (EAST - 0.02, 54.49))
        for corner in village + BLOCK * np.indices((4, 4)).reshape(2, -1).T:
            for step in np.diag(BLOCK):
                yield f"highway=residential,name=Street{rng.integers(999)}", corner + along * step, False
            yield "landuse=residential", corner + BLOCK * (0.5 + 0.48 * SQUARE), True
            for number, plot in enumerate((np.indices((6, 6)).reshape(2, -1).T + 0.5) / 6):
                shape = (ELL if number % 2 else SQUARE) * rng.uniform(0.02, 0.045, 2)
                yield f"building=house,addr:housenumber={number}", corner + BLOCK * (plot + shape), True


def timed(command: Command, folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and MiB."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    timing = measure(command, folder)
    return timing.seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, timing.peak_mib


def share(path: Path, cover: str) -> float:
    with rasterio.open(path) as file:
        return (COVERS[COVER_INDEX[cover]].colour == file.read().T).all(axis=-1).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    settings = parser.parse_args()
    path, work = HOME / "inputs" / f"province-{settings.nodes}.osm.pbf", HOME / "large-pbf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_province(draft := path.with_name(f"part-{path.name}"), settings.nodes)
        draft.replace(path)

    def render(box: str, out: str) -> Command:
        return [
            sys.executable,
            "-m",
            "geogen_cli",
            "render",
            f"--bbox={box}",
            f"--osm={path}",
            f"--out={out}",
        ]

    commands = {
        "osmium extract": ["osmium", "extract", f"--bbox={FIRST}", path, "--output=cut.osm.pbf"],
        "render, first use": render(FIRST, "first.tif"),
        "render, again": render(FIRST, "again.tif"),
        "render, another village": render(SECOND, "second.tif"),
        "render, open sea": render(AT_SEA, "sea.tif"),
    }
    rounds = []
    for _ in range(settings.rounds):
        shutil.rmtree(work, ignore_errors=True)
        rounds.append([timed(command, work) for command in commands.values()])
    print("| Command | Seconds | CPU seconds | Peak MiB |\n|---|---|---|---|")
    for name, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        seconds, cpu, mib = map(median, zip(*runs, strict=True))
        print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {mib:.0f} |")
    forest, sea = share(work / "first.tif", "forest"), share(work / "sea.tif", "sea")
    print(
        f"\nThe enclosing forest fills {forest:.0%} of the first picture, and the sea {sea:.0%} of the last."
    )


if __name__ == "__main__":
    main()
