"""Build the plugin's private environment, with the geogen that the plugin carries."""

import shutil
import tempfile
import threading
from pathlib import Path
from typing import List

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from .about import FOLDER, VERSION
from .locate import SETTING_PLACE, private_environment, program_in
from .process import run, stop_if_cancelled
from .uv import check_computer, download_uv

PYTHON = "3.14"

_busy = threading.Lock()


def carried_package() -> Path:
    """The zip's wheel, or the checkout that the plugin is part of. The name on PyPI is someone else's."""
    for wheel in FOLDER.glob(f"geogen-{VERSION}-*.whl"):
        return wheel
    if (FOLDER.parent / "pyproject.toml").is_file() and (FOLDER.parent / "geogen").is_dir():
        return FOLDER.parent
    raise QgsProcessingException(
        "This copy of the plugin carries no geogen to install. Install the plugin from its zip, "
        f"or give the path of your own geogen under {SETTING_PLACE}."
    )


def update(feedback: QgsProcessingFeedback) -> None:
    """Replace an environment that another version of the plugin made. If that fails, the old one stays."""
    feedback.pushInfo(f"Updating the plugin's own geogen to {VERSION}. This takes some minutes, once.")
    torch = [
        found.name for found in private_environment().glob("[Ll]ib/**/site-packages/torch-*+*.dist-info")
    ]
    try:
        install(any("+cpu" not in build for build in torch), feedback)
    except QgsProcessingException as error:
        stop_if_cancelled(feedback)
        feedback.pushWarning(f"geogen was not updated. {error}")


def install(gpu: bool, feedback: QgsProcessingFeedback) -> Path:
    """The installed command. An earlier environment stays until the new one works."""
    check_computer()
    package = carried_package()
    environment = private_environment()
    if not _busy.acquire(blocking=False):
        raise QgsProcessingException("Another task is installing geogen. Wait until it has finished.")
    try:
        environment.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=environment.parent))
        try:
            built = _build(package, gpu, scratch, feedback)
            if environment.exists():
                environment.rename(scratch / "replaced")
            built.rename(environment)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise QgsProcessingException(
            f"Cannot write to {environment.parent}: {error.strerror}. "
            "Check the free space, let any running geogen job finish, and try again."
        ) from None
    finally:
        _busy.release()
    for fetched in environment.parent.glob("python/cpython-*"):
        if not fetched.name.startswith(f"cpython-{PYTHON}"):  # only the replaced environment used it
            shutil.rmtree(fetched, ignore_errors=True)
    feedback.setProgress(100)
    return program_in(environment, "geogen")


def _build(package: Path, gpu: bool, scratch: Path, feedback: QgsProcessingFeedback) -> Path:
    built = scratch / "env"
    variables = {
        "UV_CACHE_DIR": str(scratch / "cache"),
        "UV_PYTHON_INSTALL_DIR": str(scratch.parent / "python"),
        "UV_SYSTEM_CERTS": "true",
    }

    def step(title: str, percent: int, *arguments: object) -> None:
        feedback.setProgressText(title)
        feedback.setProgress(percent)
        remarks: List[str] = []

        def on_remark(line: str) -> None:
            remarks.append(line)
            feedback.pushConsoleInfo(line)

        code, _ = run([str(argument) for argument in arguments], feedback, on_remark, variables)
        if code:
            advice = "Nothing was changed. Check the connection and the free space, and try again."
            raise QgsProcessingException("\n".join([f"{title} failed:", *remarks[-6:], advice]))

    feedback.setProgressText("Downloading uv")
    uv = [download_uv(scratch, feedback), "--directory", scratch]
    step("Getting Python", 10, *uv, "venv", "--no-project", "--relocatable", f"--python={PYTHON}", built)
    options = [f"--python={built}", f"--torch-backend={'auto' if gpu else 'cpu'}", "--compile-bytecode"]
    # Nothing may need a compiler: where a release has no wheel for this system, an earlier one is taken.
    options += ["--only-binary=:all:", *(["--no-binary=geogen"] if package.is_dir() else [])]
    step("Installing packages", 20, *uv, "pip", "install", *options, f"geogen[all] @ {package.as_uri()}")
    step("Starting geogen", 90, program_in(built, "geogen"), "models")
    return built
