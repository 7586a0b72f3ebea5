"""The peer's own environment, with the same build of torch as geogen's."""

import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

PEER = ("sen2sr==0.8.5", "opensr-utils==2.1.0")
# Their other requirements, torchvision and timm, are never imported here and would replace torch's build.
NEEDS = ("einops", "numpy", "pillow", "pytorch-lightning", "rasterio", "safetensors", "tqdm")


def peer_python(folder: Path) -> Path:
    python = Path(sysconfig.get_path("scripts", "venv", {"base": folder}), Path(sys.executable).name)
    torch = f"torch=={version('torch')}"
    ready = folder / " ".join([torch, *PEER])
    if not ready.exists():
        print(f"Installing the peer in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True, symlinks=sys.platform != "win32")
        for packages in ((torch, *NEEDS), ("--no-deps", *PEER)):
            if subprocess.run(
                [python, "-m", "pip", "install", "--quiet", *packages], stdout=sys.stderr
            ).returncode:
                sys.exit(
                    f"The peer did not install. For {torch}, set PIP_EXTRA_INDEX_URL to PyTorch's index."
                )
        ready.touch()
    return python
