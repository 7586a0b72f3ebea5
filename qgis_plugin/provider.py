"""The `geogen` branch of the Processing Toolbox."""

from typing import List

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .about import ICON, VERSION
from .algorithm import CommandAlgorithm
from .catalogue import COMMANDS
from .install_algorithm import Install
from .models_algorithm import ListModels


class GeogenProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "geogen"

    def name(self) -> str:
        return "geogen"

    def versionInfo(self) -> str:
        return VERSION

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def supportedOutputRasterLayerExtensions(self) -> List[str]:
        return ["tif", "tiff", "png", "jpg", "jpeg", "mbtiles", "pmtiles", "nc", "zarr"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(Install())
        self.addAlgorithm(ListModels())
        for command in COMMANDS:
            self.addAlgorithm(CommandAlgorithm(command))
