"""Find the `geogen` command, and notice when it is not the version that the plugin was made for."""

import os
import shutil
import sys
from pathlib import Path
from typing import Optional

from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback, QgsSettings

from .about import VERSION
from .process import clean_environment, run

SETTING = "GEOGEN_EXECUTABLE"
"""The name of both the Processing setting and the environment variable."""
SETTING_PLACE = "Settings > Options > Processing > Providers > geogen"


def private_environment() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath()).absolute() / "geogen" / "env"


def program_in(environment: Path, name: str) -> Path:
    return environment / (f"Scripts/{name}.exe" if sys.platform == "win32" else f"bin/{name}")


def find_command() -> str:
    chosen = {
        f"the setting under {SETTING_PLACE}": QgsSettings().value(f"Processing/Configuration/{SETTING}"),
        f"the environment variable {SETTING}": os.environ.get(SETTING),
    }
    for origin, text in chosen.items():
        name = text.strip().strip('"') if text else ""  # Windows copies paths with quotes
        if name:
            found = _which(Path(name).expanduser())
            if not found:
                raise QgsProcessingException(
                    f"There is no program at {name}, which {origin} gives as the geogen command. "
                    'Correct it, or clear it and run "Install geogen".'
                )
            return found
    found = _which(program_in(private_environment(), "geogen")) or _which(Path("geogen"))
    if not found:
        raise QgsProcessingException(
            'The geogen command is not installed. Run "Install geogen" from the Processing Toolbox '
            f"(geogen:install), or give the path of your own copy under {SETTING_PLACE} or in {SETTING}."
        )
    return found


def _which(name: Path) -> Optional[str]:
    return shutil.which(str(name), path=clean_environment().get("PATH"))


def version_mismatch(command: str, feedback: QgsProcessingFeedback) -> Optional[str]:
    """The explanation, unless `command` is the plugin's own version of geogen."""
    _, answer = run([command, "--version"], feedback, feedback.pushConsoleInfo)
    if answer == f"geogen {VERSION}":
        return None
    found = f"is {answer}" if answer.startswith("geogen ") else "does not report a geogen version"
    return (
        f"This plugin was made for geogen {VERSION}, but {command} {found}, so their options may differ. "
        f'Run "Install geogen" to get the matching version, and clear any other path under {SETTING_PLACE} '
        f"or in {SETTING}."
    )
