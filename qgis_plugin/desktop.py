"""The plugin's part of the QGIS window: its setting, its menu entry, and the offer to install."""

from typing import Any

from processing import createAlgorithmDialog
from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import Qgis, QgsProcessingException
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QPushButton

from .about import ICON
from .locate import SETTING, find_command

MENU = "&geogen"


class Desktop:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        label = "Path of the geogen command (empty: the installed one)"
        setting = Setting("geogen", SETTING, label, "", valuetype=Setting.FILE)
        setting.read()
        ProcessingConfig.addSetting(setting)
        ProcessingConfig.setGroupIcon("geogen", QIcon(ICON))

        self.action = QAction(QIcon(ICON), "Install geogen…", iface.mainWindow())
        self.action.triggered.connect(lambda: self.open_installer())
        iface.addPluginToMenu(MENU, self.action)
        try:
            find_command()
        except QgsProcessingException:
            self.offer_to_install()

    def remove(self) -> None:
        self.iface.removePluginMenu(MENU, self.action)
        ProcessingConfig.removeSetting(SETTING)

    def open_installer(self) -> Any:
        self.dialog = createAlgorithmDialog("geogen:install")
        self.dialog.show()
        return self.dialog

    def offer_to_install(self) -> None:
        bar = self.iface.messageBar()
        message = bar.createMessage("geogen", "One more step: its program needs about 2 GB of disk space.")
        button = QPushButton("Install geogen")

        def start() -> None:
            bar.popWidget(message)
            self.open_installer().runAlgorithm()

        button.clicked.connect(start)
        message.layout().addWidget(button)
        bar.pushWidget(message, Qgis.MessageLevel.Info, 0)
