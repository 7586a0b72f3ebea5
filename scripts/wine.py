"""Install the wheel into a Windows Python under Wine, and run each command: python -m scripts.wine FOLDER

It needs Debian's wine, wine64 and binutils, and micromamba. FOLDER takes 3 GB, and is used again next time.
Name commands after it to run only those.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import osmium

from tests.support.command_line import ROOT, SAMPLE_MAP
from tests.support.stac_server import stac_server

PYTHON = (ROOT / ".python-version").read_text().strip()
BOX = "--bbox=15.004,50.015,15.010,50.019"
SHARE = r"\\nas\gis"


def call(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True)


def install(folder: Path) -> Path:
    """The Windows Python, with this checkout's wheel and all its extras."""
    python = folder / "python"
    if not python.exists():
        conda = ["--channel=conda-forge", "--platform=win-64", f"--prefix={python}"]
        call("micromamba", "create", "--quiet", "--yes", *conda, f"python={PYTHON}")
    # Wine 8 lacks this library, whose one function Rust and Python use for random numbers.
    (folder / "prng.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    call(
        "ld", "-mi386pep", "--shared", "--entry=0", "-o", python / "bcryptprimitives.dll", folder / "prng.def"
    )
    # It also lacks a function that this module calls. `platform` manages without it.
    (python / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)
    uv = [sys.executable, "-m", "uv", "--quiet", "--system-certs"]
    call(*uv, "build", "--no-build-isolation", "--clear", "--out-dir", folder / "dist", ROOT)
    [wheel] = (folder / "dist").glob("*.whl")
    windows = [
        "--python-platform=x86_64-pc-windows-msvc",
        f"--python-version={PYTHON}",
        "--only-binary=:all:",
    ]
    site = ["--target", python / "Lib" / "site-packages", "--reinstall-package=geogen"]
    call(*uv, "pip", "install", *windows, *site, f"geogen[all] @ {wheel.as_uri()}")
    return python / "python.exe"


def commands(catalog: str) -> list[list[str]]:
    """In order, since each may read what an earlier one wrote."""
    village, on_share = "--osm=carte d'été.geojson", rf"--osm={SHARE}\Köln\Žďár 1.osm.pbf"
    fetched = ["--bbox=500200,4999500,500600,4999900", "--bbox-crs=EPSG:32633", "--date=2024"]
    return [
        ["models"],
        ["render", BOX, village, "--style=carto", "--out=Köln map.tif"],
        ["render", BOX, on_share, "--zoom=16", rf"--out={SHARE}\Köln\Žďár map.mbtiles"],
        ["render", BOX, r"--osm=Köln\Žďár 1.osm.pbf", "--out=Žďár map.pmtiles"],
        ["synth", BOX, village, "--labels=Žďár labels.gpkg", "--out=Žďár imagery.tif"],
        ["synth", BOX, village, "--scene=Köln map.tif", "--labels=Žďár covers.png", "--out=Žďár true.jpg"],
        ["edit", "Köln map.tif", village, "--add=building=plan é.geojson", "--out=Žďár after.tif"],
        ["view", "Köln map.tif", "Žďár after.tif", "--out=Žďár page.html"],
        ["fetch", *fetched, f"--catalog={catalog}", "--out=Žďár scène.tif"],
        ["superres", "Žďár scène.tif", "--samples=2"],
        ["superres", "Žďár scène.tif", "--out=Žďár sharp.nc"],
        ["superres", "Žďár sharp.nc", "--out=Žďár sharper.zarr"],
        ["dataset", "synth", "--imagery=Köln map.tif", village, "--out=Žďár pairs"],
        ["train", "Žďár pairs", "--steps=2", "--batch=1", "--out=Žďár modèle"],
        ["eval", "Žďár pairs", "--model=Žďár modèle", "--quick", "--out=Žďár report"],
    ]


def write_inputs(work: Path) -> None:
    (work / "Köln").mkdir(parents=True)
    shutil.copy(SAMPLE_MAP, work / "carte d'été.geojson")
    corners = [(15.005, 50.016), (15.0053, 50.016), (15.0053, 50.0162), (15.005, 50.0162)]
    ring = [list(corner) for corner in (*corners, corners[0])]
    (work / "plan é.geojson").write_text(f'{{"type": "Polygon", "coordinates": [{ring}]}}')
    with osmium.SimpleWriter(work / "Köln" / "Žďár 1.osm.pbf") as writer:
        for number, corner in enumerate(corners, 1):
            writer.add_node(osmium.osm.mutable.Node(id=number, location=corner))
        writer.add_way(osmium.osm.mutable.Way(id=1, nodes=[1, 2, 3, 4, 1], tags={"building": "yes"}))


def main(folder: Path, only: list[str]) -> int:
    python, work, prefix = install(folder), folder / "données d'été", folder / "wine"
    if not work.exists():
        write_inputs(work)
    os.environ.update(
        WINEPREFIX=str(prefix),
        WINEDEBUG="-all",
        WINEDLLOVERRIDES="ucrtbase=n,b;winedbg.exe=d",  # with the debugger, a crash exits with 0
        KMP_AFFINITY="disabled",
        LC_ALL="C.UTF-8",
        GEOGEN_CACHE=rf"{SHARE}\Köln\cache é",
        HF_HOME=os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
    )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    share = prefix / "dosdevices" / "unc" / "nas" / "gis"
    if not share.exists():
        call("wineboot", "--init")
        call("winecfg", "-v", "win10")
        share.parent.mkdir(parents=True)
        share.symlink_to(work)
    failures = 0
    with stac_server() as stac:
        stac.add()
        for words in commands(stac.url):
            if words[0] in only or not only:
                options = ["--json"] if words == ["models"] else ["--json", "--overwrite"]
                command = ["wine", python, "-m", "geogen_cli", *words, *options]
                ran = subprocess.run(command, cwd=work, input=b"", capture_output=True)
                outs = [
                    word[6:].replace(f"{SHARE}\\", "").replace("\\", "/")
                    for word in words
                    if "--out=" in word
                ]
                passed = (
                    not ran.returncode
                    and b'"output"' in ran.stdout
                    and all((work / out).exists() for out in outs)
                )
                print("ok    " if passed else "FAILED", *words, flush=True)
                if not passed:
                    failures += 1
                    print(ran.stderr.decode("cp1252", "replace")[-3000:], flush=True)
    subprocess.run(["wineserver", "--kill"])  # it fails if the server has already gone
    return failures


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute(), sys.argv[2:]) if sys.argv[1:] else __doc__)
