"""The installer as an algorithm, which gives it a dialog, a log, a cancel button and `qgis_process`."""

from typing import Any, Dict, Optional

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingParameterBoolean,
)

from . import compat
from .installer import install
from .locate import SETTING, SETTING_PLACE, find_command


class Install(QgsProcessingAlgorithm):
    def name(self) -> str:
        return "install"

    def displayName(self) -> str:
        return "Install geogen"

    def shortHelpString(self) -> str:
        return (
            "Sets up the program that the other algorithms run, in a private folder of your QGIS profile. "
            "You need no Python of your own, and nothing else on the computer changes.\n"
            "It downloads Python, PyTorch and other packages, which take about 2 GB on disk, "
            "or several more for a graphics card. Apple GPUs work without that option.\n"
            "After the plugin is updated, the first run updates this by itself."
        )

    def flags(self) -> Any:
        return super().flags() | compat.NOT_IN_MODELS

    def createInstance(self) -> "Install":
        return Install()

    def initAlgorithm(self, configuration: Optional[Dict[str, Any]] = None) -> None:
        self.addParameter(QgsProcessingParameterBoolean("GPU", "Use the graphics card", defaultValue=False))
        self.addOutput(QgsProcessingOutputFile("EXECUTABLE", "The geogen command"))

    def processAlgorithm(
        self, parameters: Dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Dict[str, Any]:
        command = str(install(self.parameterAsBoolean(parameters, "GPU", context), feedback))
        feedback.pushInfo("geogen is installed.")
        if find_command() != command:
            feedback.pushWarning(f"To use it, clear the other path under {SETTING_PLACE} or in {SETTING}.")
        return {"EXECUTABLE": command}
