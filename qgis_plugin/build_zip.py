"""Build the plugin's zip, with geogen's wheel inside: python qgis_plugin/build_zip.py [FOLDER]"""

import argparse
import runpy
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
VERSION = runpy.run_path(str(FOLDER / "about.py"))["VERSION"]
SIZE_LIMIT = 25_000_000  # of the QGIS plugin repository


def build_zip(folder: Path) -> Path:
    target = folder / f"geogen-qgis-{VERSION}.zip"
    sources = [path for kind in ("*.py", "*.txt", "*.svg") for path in sorted(FOLDER.glob(kind))]
    sources.remove(Path(__file__).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        # By way of an sdist, so that nothing stale in build/ gets into the wheel.
        build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch, str(FOLDER.parent)]
        built = subprocess.run(build, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if built.returncode:
            sys.exit(f"The wheel did not build:\n{built.stdout.decode(errors='replace')}")
        [wheel] = Path(scratch).glob("*.whl")
        if not wheel.name.startswith(f"geogen-{VERSION}-"):
            sys.exit(f"metadata.txt says {VERSION}, but the wheel is {wheel.name}. Make the versions agree.")
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in (*sources, FOLDER.parent / "LICENSE", wheel):
                # Not "geogen", which would hide the real package from QGIS's Python console.
                archive.write(path, f"geogen_qgis/{path.name}")
    size = target.stat().st_size
    if size > SIZE_LIMIT:
        target.unlink()
        sys.exit(f"The zip would be {size / 1e6:.1f} MB, over the repository's 25 MB. Shrink the weights.")
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=FOLDER.parent / "dist")
    print(build_zip(parser.parse_args().folder))
