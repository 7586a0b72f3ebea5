"""Runs in QGIS's own Python: loads the plugin, then answers the calls of `qgis_host.Qgis`."""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path
from unittest import mock

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor

PLUGIN = Path(sys.argv[1])


def module(name):
    return importlib.import_module(f"{PLUGIN.name}.{name}")


class Feedback(QgsProcessingFeedback):
    def __init__(self, cancel_at):
        super().__init__()
        self.log, self.warnings, self.percents = [], [], []

        def on_progress(percent):
            self.percents.append(percent)
            if cancel_at is not None and percent >= cancel_at:
                self.cancel()

        self.progressChanged.connect(on_progress)

    def pushInfo(self, text):
        self.log.append(text)

    def pushWarning(self, text):
        self.warnings.append(text)


def value_of(given):
    """Layers are described as dictionaries, and come into the project."""
    if isinstance(given, list):
        return [value_of(item) for item in given]
    if not isinstance(given, dict):
        return given
    if "load" in given:
        return QgsProcessingOutputLayerDefinition(given["load"], QgsProject.instance())
    if "memory" in given:
        layer = QgsVectorLayer(given["memory"], given.get("name", "scratch")).materialize(QgsFeatureRequest())
    else:
        layer = QgsRasterLayer(given["raster"], "backdrop", given.get("provider", "gdal"))
    assert layer.isValid()
    if "crs" in given:
        layer.setCrs(QgsCoordinateReferenceSystem(given["crs"]))
    QgsProject.instance().addMapLayer(layer)
    if "select" in given:
        layer.selectByExpression(given["select"])
        return QgsProcessingFeatureSourceDefinition(layer.id(), True)
    return layer.id()


def run(name, parameters, variables=None, setting="", cancel_at=None):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"geogen:{name}")
    QgsSettings().setValue("Processing/Configuration/GEOGEN_EXECUTABLE", setting)
    context, feedback = QgsProcessingContext(), Feedback(cancel_at)
    context.setProject(QgsProject.instance())
    values = {key: value_of(given) for key, given in parameters.items()}
    results, error = {}, None
    with mock.patch.dict(os.environ, variables or {}):
        try:
            results, _ = algorithm.run(values, context, feedback, {}, False)
        except QgsProcessingException as failure:
            error = str(failure)
    outcome = {"results": results, "error": error, "log": feedback.log, "warnings": feedback.warnings}
    outcome["percents"] = feedback.percents
    outcome["loaded"] = sorted(context.layersToLoadOnCompletion())
    for path, details in context.layersToLoadOnCompletion().items():
        if error is None and details.postProcessor():
            layer = QgsRasterLayer(path)
            details.postProcessor().postProcessLayer(layer, context, feedback)
            outcome["layer"] = appearance(layer)
    return outcome


def styled(path, bands):
    layer = QgsRasterLayer(path)
    module("styling").draw(layer, bands)
    return appearance(layer)


def opened(address):
    """A raster as QGIS shows it unaided, with its extent and its legend."""
    layer = QgsRasterLayer(address)
    assert layer.isValid(), address
    box, legend = layer.extent(), [label for label, _ in layer.legendSymbologyItems()]
    bounds = [box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()]
    return {**appearance(layer), "bounds": bounds, "legend": legend}


def appearance(layer):
    """The layer's metadata, and 8 × 8 pixels of it on a magenta canvas."""
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setExtent(layer.extent())
    settings.setOutputSize(QSize(8, 8))
    settings.setBackgroundColor(QColor("magenta"))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    image, metadata = job.renderedImage(), layer.metadata()
    return {
        "pixels": [[image.pixelColor(x, y).getRgb()[:3] for x in range(8)] for y in range(8)],
        "crs": layer.crs().authid(),
        "centre": [layer.extent().center().x(), layer.extent().center().y()],
        "abstract": metadata.abstract(),
        "rights": metadata.rights(),
    }


def install(server, python, sha256=None, parameters=None, name="install", mac=None, **keywords):
    """With uv from a test's server, and the pinned checksum unless another is given."""
    uv = module("uv")
    wheels = {system: (folder, tag, sha256 or pinned) for system, (folder, tag, pinned) in uv.WHEELS.items()}
    changes = {"SERVER": server, "WHEELS": wheels}
    if mac:
        changes["sys"] = mock.Mock(platform="darwin")
        changes["platform"] = mock.Mock(
            version=lambda: mac[0], release=lambda: mac[1], machine=lambda: "x86_64"
        )
    with mock.patch.multiple(uv, **changes), mock.patch.object(module("installer"), "PYTHON", python):
        return run(name, parameters or {}, **keywords)


def private_environment():
    return str(module("locate").private_environment())


def flags():
    commands = module("catalogue").COMMANDS
    return {command.name: [option.flag for option in command.options if option.flag] for command in commands}


def serve():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever QGIS prints must not pass for a reply
    application = QgsApplication([], False, os.environ["QGIS_CUSTOM_CONFIG_PATH"])
    application.initQgis()
    sys.path.insert(0, str(PLUGIN.parent))
    plugin = importlib.import_module(PLUGIN.name).classFactory(None)
    plugin.initProcessing()
    for line in sys.stdin:
        function, arguments, keywords = json.loads(line)
        try:
            reply = {"value": globals()[function](*arguments, **keywords)}
        except Exception:
            reply = {"crash": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    serve()
