"""What QGIS loads: the provider everywhere, and in the desktop a setting and the offer to install."""

from typing import Any, Optional

from qgis.core import QgsApplication

from .provider import GeogenProvider


class GeogenPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Optional[GeogenProvider] = None
        self.desktop: Any = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = GeogenProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        from .desktop import Desktop  # qgis_process has no widgets

        self.initProcessing()
        self.desktop = Desktop(self.iface)

    def unload(self) -> None:
        if self.desktop is not None:
            self.desktop.remove()
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = self.desktop = None
