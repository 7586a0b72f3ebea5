"""What is compared with what. Each case returns rows of the table."""

import json
import math
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from benchmarks.measure import ROOT, Command, Row, measure, take_turns
from benchmarks.peer import peer_python
from benchmarks.scene import write_scene, write_stack
from benchmarks.town import SOUTH, WEST, area_of, side_of, write_town

HOME = ROOT / "runs" / "benchmarks"
WORK = HOME / "work"
PROGRAMS = Path(__file__).parent / "programs"
GEOGEN = (sys.executable, "-m", "geogen_cli")
TO_FILE = ("--device=cpu", "--out=out.tif")
PEER_BATCHES = (1, 16)
"""That of its SEN2SR example, and its default. The quicker one counts."""


@dataclass(frozen=True)
class Settings:
    rounds: int
    scale: float
    """On the area of every made-up input."""
    scene: Path | None
    town: list[str] | None
    """The options that name the user's own map and area."""
    pairs: list[Path]
    peer_weights: Path | None

    def side(self, pixels: int) -> int:
        return round(pixels * math.sqrt(self.scale))

    def turns(self, commands: Mapping[str, Command], rounds: int | None = None) -> list[Row]:
        return [Row.of(*item) for item in take_turns(commands, WORK, rounds or self.rounds).items()]


def made(name: str, write: Callable[[Path, Any], None], size: object) -> Path:
    path = HOME / "inputs" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path.with_name(f"part-{name}"), size)
        path.with_name(f"part-{name}").replace(path)
    return path


def scene(side: int) -> Path:
    return made(f"scene-{side}.tif", write_scene, side)


def town(km2: float) -> list[str]:
    return [*area_of(km2), f"--osm={made(f'town-{km2:g}.osm.pbf', write_town, km2)}"]


def superres_job(side: int) -> dict[str, Command]:
    return {f"superres, {side} px": [*GEOGEN, "superres", scene(side), *TO_FILE]}


def synth_job(km2: float) -> dict[str, Command]:
    return {f"synth, {km2:g} km²": [*GEOGEN, "synth", *town(km2), *TO_FILE]}


def superres_and_peer(source: Path, settings: Settings, batches: Sequence[int]) -> dict[str, Command]:
    ours = [*GEOGEN, "superres", source, *TO_FILE]
    theirs = [peer_python(HOME / "peer"), PROGRAMS / "sen2sr_lite.py", source, "out.tif"]
    weights = [settings.peer_weights] if settings.peer_weights else []
    peers = {f"SEN2SR-Lite, batch {batch}": [*theirs, batch, *weights] for batch in batches}
    return {"superres": ours, "superres --steps 1": [*ours, "--steps=1"], **peers}


def superres(settings: Settings) -> list[Row]:
    """1536 px of four bands, against SEN2SR-Lite; then eight samples, and twelve bands."""
    source = settings.scene or scene(settings.side(1536))
    with rasterio.open(source) as file:
        size = f"{file.width} × {file.height} px"
    stack = made(f"twelve-{source.stem}.tif", write_stack, source)
    commands = superres_and_peer(source, settings, PEER_BATCHES)
    commands["superres --samples 8"] = [*commands["superres"], "--samples=8"]
    commands["superres, 12 bands"] = [*GEOGEN, "superres", stack, *TO_FILE]
    default, one_step, *peers, sampled, twelve = rows = settings.turns(commands)
    default.name += f", {size}"
    for row in (default, one_step):
        row.note = f"{min(peer.seconds for peer in peers) / row.seconds:.2f}× the quicker peer's speed"
    for row in peers:
        row.note = f"{'trained' if settings.peer_weights else 'random'} weights; no compression or overviews"
    for row in (sampled, twelve):
        row.note = f"{row.seconds / default.seconds:.2f}× the default's time"
    return rows


def true_pairs(settings: Settings) -> list[Row]:
    """Scores on real scenes beside SEN2SR-Lite's. It needs --pair and --peer-weights."""
    if not (settings.pairs and settings.peer_weights):
        return []
    from benchmarks.true_pairs import TruePair, against_bicubic, read  # it loads torch

    pairs = [TruePair(path, WORK / "scenes") for path in settings.pairs]
    timings, images = defaultdict(list), defaultdict(list)
    for pair in pairs:
        for name, command in superres_and_peer(pair.scene, settings, PEER_BATCHES[:1]).items():
            timings[name] += take_turns({name: command}, WORK / "run", 1)[name]
            images[name].append(read(WORK / "run" / "out.tif"))
    rows = [Row.of(f"{name}, on {len(pairs)} true pairs", runs) for name, runs in timings.items()]
    for row, made_images in zip(rows, images.values(), strict=True):
        row.note = against_bicubic(pairs, made_images)
    return rows


def pixels_of(command: Command) -> int:
    plan = json.loads(measure([*command, "--dry-run", "--json"], WORK).printed)
    return int(plan["width"] * plan["height"])


def synth(settings: Settings) -> list[Row]:
    """25 km² of town, against the bare network; then with labels, and with a scene."""
    km2 = 25 * settings.scale
    command = [*GEOGEN, "synth", *(settings.town or town(km2)), *TO_FILE]
    pixels = pixels_of(command)
    commands: dict[str, Command] = {
        f"synth, {pixels / 1e6:.3g} km²": command,
        "its bare network": [sys.executable, PROGRAMS / "bare_network.py", pixels],
        "synth --labels": [*command, "--labels=labels.tif"],
    }
    if not settings.town:
        corner = (WEST - 500, SOUTH + side_of(km2) + 500)
        over_town = made(f"town-{km2:g}.tif", partial(write_scene, corner=corner), side_of(km2) // 10 + 100)
        commands["synth --scene"] = [*command, f"--scene={over_town}"]
    timings = take_turns(commands, WORK, settings.rounds)
    ours, bare, *others = rows = [Row.of(*item) for item in timings.items()]
    bare.runs = [float(timing.printed) for timing in timings[bare.name]]
    bare.note = "the layers only, without start-up"
    ours.note = f"{ours.seconds / bare.seconds:.2f}× the bare network's time"
    for row in others:
        row.note = f"{row.seconds / ours.seconds - 1:+.0%}"
    return rows


def recipe(settings: Settings) -> list[Row]:
    """The synth paper's recipe on as many pixels. It runs only when named."""
    timing = measure([sys.executable, PROGRAMS / "paper_recipe.py", round(25e6 * settings.scale)], WORK)
    note = "an estimate: one step in diffusers, with random weights, scaled"
    return [Row("the paper's recipe", [float(timing.printed)], timing.peak_mib, note)]


def growth(settings: Settings) -> list[Row]:
    """Each job on an area, and on ten times that area."""
    rows = []
    for jobs in (
        superres_job(settings.side(1152)) | superres_job(settings.side(3643)),
        synth_job(5 * settings.scale) | synth_job(50 * settings.scale),
    ):
        base, tenfold = settings.turns(jobs, rounds=1)
        time, memory = tenfold.seconds / base.seconds, tenfold.peak_mib / base.peak_mib
        tenfold.note = f"10× the area: {time:.1f}× the time, {memory:.2f}× the memory"
        rows += [base, tenfold]
    return rows


def resume(settings: Settings) -> list[Row]:
    """Each job killed at 60% of a whole run's time, and run again."""
    rows = []
    for job in (superres_job(settings.side(2304)), synth_job(25 * settings.scale)):
        [whole], [command] = settings.turns(job, rounds=1), job.values()
        again = WORK / "again"
        measure(command, again, kill_after=0.6 * whole.seconds)
        if (again / "out.tif").exists():
            sys.exit(f"{whole.name}: an output exists after the kill.")
        rerun = Row.of("the same, after a kill at 60%", [measure(command, again)])
        difference = largest_difference(WORK / "out.tif", again / "out.tif")
        rerun.note = f"{rerun.seconds / whole.seconds:.0%} of a whole run; pixels within {difference:g} DN"
        rows += [whole, rerun]
    return rows


def largest_difference(first: Path, second: Path) -> float:
    with rasterio.open(first) as one, rasterio.open(second) as other:
        return max(
            float(np.abs(one.read(window=window, out_dtype="int32") - other.read(window=window)).max())
            for _, window in one.block_windows()
        )


def small(settings: Settings) -> list[Row]:
    """Start-up, small inputs, render and the Python interface."""
    sample = {"aoi": str(ROOT / "sample_aoi/area.geojson"), "osm": str(ROOT / "sample_aoi/map.geojson")}
    options = [f"--{name}={path}" for name, path in sample.items()]
    km2 = 25 * settings.scale

    def python(call: str) -> Command:
        return [sys.executable, "-c", f"import geogen; geogen.{call}.load()"]

    return settings.turns(
        {
            "--help": [*GEOGEN, "--help"],
            "models": [*GEOGEN, "models"],
            "render, the 1 km² sample": [*GEOGEN, "render", *options, "--out=out.tif"],
            f"render, {km2:g} km²": [*GEOGEN, "render", *town(km2), "--out=out.tif"],
            "synth, the 1 km² sample": [*GEOGEN, "synth", *options, *TO_FILE],
            "geogen.synth, the same to an array": python(f"synth(**{sample!r}, device='cpu')"),
            **superres_job(256),
            "geogen.superres, the same to an array": python(f"superres({str(scene(256))!r}, device='cpu')"),
        }
    )


def tile(settings: Settings) -> list[Row]:
    """A whole 10,980 px Sentinel-2 tile. It needs about 30 GB of disk, and runs only when named."""
    [row] = settings.turns(superres_job(settings.side(10_980)), rounds=1)
    row.note = f"writes {(WORK / 'out.tif').stat().st_size / 1e9:.1f} GB"
    return [row]


CASES = {case.__name__: case for case in (superres, true_pairs, synth, growth, resume, small, recipe, tile)}


def run_case(name: str, settings: Settings) -> list[Row]:
    try:
        return CASES[name](settings)
    finally:
        shutil.rmtree(WORK, ignore_errors=True)
