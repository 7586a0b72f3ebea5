"""Turn QGIS's layers and CRSs into something that a program outside QGIS can open."""

from pathlib import Path
from typing import Sequence

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureSource,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsVectorFileWriter,
)

from .process import stop_if_cancelled


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    if crs.authid().startswith("EPSG:"):
        return crs.authid()
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)


def raster_source(layer: QgsRasterLayer) -> str:
    """The path or URL behind a layer."""
    save = "Save the part that you need with Export > Save As, as a GeoTIFF of raw data, and choose that."
    if layer.providerType() != "gdal" or layer.source().startswith("/vsimem/"):
        raise QgsProcessingException(
            f"The layer '{layer.name()}' is not a file: it comes from a web service or from memory. {save}"
        )
    if layer.crs().isValid() and layer.crs() != layer.dataProvider().crs():
        raise QgsProcessingException(
            f"The CRS of the layer '{layer.name()}' was set in QGIS, and is not its file's. {save}"
        )
    return layer.source()[len("/vsicurl/") :] if layer.source().startswith("/vsicurl/") else layer.source()


def save_features(
    sources: Sequence[QgsFeatureSource],
    path: Path,
    context: QgsProcessingContext,
    feedback: QgsProcessingFeedback,
) -> None:
    """Write a GeoPackage of what QGIS shows, with its filters, selections and unsaved edits."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "GPKG"
    options.layerOptions = ["FID=geogen_fid"]  # a layer's own `fid` need not be unique
    for number, source in enumerate(sources):
        if not source.sourceCrs().isValid():
            raise QgsProcessingException(
                f"The layer '{source.sourceName()}' has no CRS. Set one in the layer's properties."
            )
        options.layerName = f"layer{number}"
        writer = QgsVectorFileWriter.create(
            str(path),
            source.fields(),
            source.wkbType(),
            source.sourceCrs(),
            context.transformContext(),
            options,
        )
        for feature in source.getFeatures():
            stop_if_cancelled(feedback)
            if writer.errorMessage() or not writer.addFeature(feature):
                raise QgsProcessingException(
                    f"Cannot copy the layer '{source.sourceName()}' for geogen: {writer.errorMessage()}"
                )
        del writer  # which closes the file
        options.actionOnExistingFile = QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
