"""Download one known build of uv, the installer that also fetches a Python."""

import hashlib
import io
import platform
import sys
import zipfile
from pathlib import Path
from typing import Tuple

from qgis.core import QgsBlockingNetworkRequest, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from .locate import SETTING_PLACE
from .process import stop_if_cancelled

VERSION = "0.14.0"
DARWIN_OF_MACOS_14 = 23
SERVER = "https://files.pythonhosted.org/packages"
# uv's own wheels on PyPI: the folder, the platform tag and the SHA-256.
WHEELS = {
    "linux x86_64": (
        "82/2e/71128f4d8235d7d82560f0c9ab305f26880a2122e4402f464dff7aae14f1",
        "manylinux2014_x86_64.manylinux_2_17_x86_64",
        "db600d1278ae358b79cad74f956e1e147a9d234303dbf67c2749bb9f0446bb66",  # pragma: allowlist secret
    ),
    "linux aarch64": (
        "c3/9c/539451da25a0501c0512317f41678d73a97601e29693ea0737a4b3967c24",
        "manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64",
        "8e0f49f43a6b8dffa1101e53543e751f8ef2b89e2554b820dfd556bc4a4ae3c3",  # pragma: allowlist secret
    ),
    "darwin arm64": (
        "4f/b6/53273f03693939d28b735d44d37dadd578187efefab8f91e1b3fdfb5dbfe",
        "macosx_11_0_arm64",
        "facb765f1064d5831935155ff350e181a691aeb57671edac3df03e4fc19c43ee",  # pragma: allowlist secret
    ),
    "win32 amd64": (
        "bf/58/06a44d31faa6c149eb8ff52b5f8788a1a7ab49a99600d648c49c96d0f53d",
        "win_amd64",
        "bf2aa77b0798ddc74520593c4a89f37deca603761eec08a792587a934f42ecb3",  # pragma: allowlist secret
    ),
}


def this_platform() -> str:
    # Under emulation on an Arm computer, QGIS reports a processor that the wheels do not depend on.
    if sys.platform == "win32":
        return "win32 amd64"
    if sys.platform == "darwin" and "ARM64" in platform.version():
        return "darwin arm64"
    return f"{sys.platform} {platform.machine()}"


def check_computer() -> None:
    """Refuse one for which PyTorch has no build, before anything is downloaded."""
    if sys.platform == "darwin":
        needs = "geogen needs PyTorch, which is built only for Apple silicon with macOS 14 or newer."
        if this_platform() not in WHEELS:
            raise QgsProcessingException(f"This Mac has an Intel processor. {needs} Use another computer.")
        # By the kernel's number, since macOS tells programs built for older ones that it is 10.16.
        if int(platform.release().partition(".")[0]) < DARWIN_OF_MACOS_14:
            raise QgsProcessingException(f"This Mac's macOS is too old. {needs} Update macOS, and try again.")
    if this_platform() not in WHEELS:
        raise QgsProcessingException(
            f"PyTorch has no current build for this computer ({this_platform()}). "
            f"If you can install geogen yourself, give its path under {SETTING_PLACE}."
        )


def pinned_wheel() -> Tuple[str, str]:
    """The address and SHA-256 of the wheel for this computer."""
    folder, tag, sha256 = WHEELS[this_platform()]
    return f"{SERVER}/{folder}/uv-{VERSION}-py3-none-{tag}.whl", sha256


def download_uv(folder: Path, feedback: QgsProcessingFeedback) -> Path:
    """The program, unpacked into `folder` only once its checksum is right."""
    url, sha256 = pinned_wheel()
    request = QgsBlockingNetworkRequest()  # it knows the proxy and certificates set in QGIS
    request.get(QNetworkRequest(QUrl(url)), True, feedback)
    stop_if_cancelled(feedback)
    if request.errorMessage():
        raise QgsProcessingException(
            f"Cannot download uv: {request.errorMessage()}. "
            "Check the connection, and the proxy under Settings > Options > Network."
        )
    content = bytes(request.reply().content())
    if hashlib.sha256(content).hexdigest() != sha256:
        raise QgsProcessingException(
            "The download of uv does not match its checksum, so it was not run. "
            "A proxy or a login page may have replaced it: try again, or on another network."
        )
    program = folder / ("uv.exe" if sys.platform == "win32" else "uv")
    with zipfile.ZipFile(io.BytesIO(content)) as wheel:
        program.write_bytes(wheel.read(f"uv-{VERSION}.data/scripts/{program.name}"))
    program.chmod(0o700)
    return program
