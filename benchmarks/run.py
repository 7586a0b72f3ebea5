"""Time geogen and its baselines as whole processes, file to file. Prints a table, and saves it as JSON."""

import argparse
import json
import platform
import subprocess
import sys
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.cases import CASES, HOME, Settings, run_case
from benchmarks.measure import Row
from geogen.mosaic.workers import cores


def parse() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<12}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"cases:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default, all but recipe and tile")
    parser.add_argument(
        "--rounds", type=int, default=3, help="turns of each command in superres, synth and small"
    )
    parser.add_argument("--scale", type=float, default=1, help="a factor on the area of the made-up inputs")
    parser.add_argument("--scene", type=Path, help="your own four-band GeoTIFF, for the superres case")
    parser.add_argument(
        "--pair", type=Path, action="append", default=[], help="an N_s2.tif beside its N_ortho.tif"
    )
    parser.add_argument("--peer-weights", type=Path, help="the folder of SEN2SR-Lite's trained weights")
    parser.add_argument("--osm", type=Path, help="your own OSM file, for the synth case")
    parser.add_argument("--bbox", metavar="W,S,E,N", help="the area of --osm, in degrees")
    parser.add_argument("--json", type=Path, default=HOME / "results.json", help="where to save the results")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}: choose from {', '.join(CASES)}")
    if options.rounds < 1 or not options.scale > 0:
        parser.error("--rounds and --scale must be above 0")
    if bool(options.osm) != bool(options.bbox):
        parser.error("--osm and --bbox go together")
    for path in (options.scene, options.osm, *options.pair):
        if path and not path.is_file():
            parser.error(f"there is no file {path}")
    return options


def table_line(row: Row) -> str:
    digits = 2 if row.seconds < 100 else 0
    spread = f"{min(row.runs):.{digits}f}–{max(row.runs):.{digits}f}" if len(row.runs) > 1 else ""
    return f"| {row.name} | {row.seconds:,.{digits}f} | {spread} | {row.peak_mib:,.0f} | {row.note} |"


def main() -> None:
    options = parse()
    own_town = options.osm and [f"--bbox={options.bbox}", f"--osm={options.osm.absolute()}"]
    settings = Settings(
        options.rounds,
        options.scale,
        options.scene and options.scene.absolute(),
        own_town,
        [path.absolute() for path in options.pair],
        options.peer_weights and options.peer_weights.absolute(),
    )
    machine = f"{cores()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
    results: dict[str, object] = {"machine": machine, "torch": version("torch"), "geogen": version("geogen")}
    print(f"{machine}, torch {results['torch']}\n")
    print("| Run | Seconds | Range | Peak MiB | Result |\n|---|--:|--:|--:|---|", flush=True)
    for name in options.cases or [name for name in CASES if name not in ("recipe", "tile")]:
        try:
            rows = run_case(name, settings)
        except subprocess.CalledProcessError as error:
            sys.exit(f"{' '.join(error.cmd)} failed:\n{error.stderr[-2000:]}")
        print(*map(table_line, rows), sep="\n", flush=True)
        results[name] = [asdict(row) | {"seconds": row.seconds} for row in rows]
        options.json.write_text(json.dumps(results, indent=1), encoding="utf-8")
    print(f"\nThe same as JSON: {options.json}")


if __name__ == "__main__":
    main()
