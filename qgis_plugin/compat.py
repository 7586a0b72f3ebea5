"""The Processing enums, which moved to `Qgis` in 3.36."""

from qgis.core import (
    Qgis,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
)

if Qgis.QGIS_VERSION_INT >= 33600:
    ADVANCED = Qgis.ProcessingParameterFlag.Advanced
    INTEGER = Qgis.ProcessingNumberParameterType.Integer
    DOUBLE = Qgis.ProcessingNumberParameterType.Double
    FOLDER = Qgis.ProcessingFileParameterBehavior.Folder
    POLYGONS = Qgis.ProcessingSourceType.VectorPolygon
    ANY_GEOMETRY = Qgis.ProcessingSourceType.VectorAnyGeometry
    NOT_IN_MODELS = Qgis.ProcessingAlgorithmFlag.HideFromModeler
else:
    ADVANCED = QgsProcessingParameterDefinition.FlagAdvanced
    INTEGER = QgsProcessingParameterNumber.Integer
    DOUBLE = QgsProcessingParameterNumber.Double
    FOLDER = QgsProcessingParameterFile.Folder
    POLYGONS = QgsProcessing.TypeVectorPolygon
    ANY_GEOMETRY = QgsProcessing.TypeVectorAnyGeometry
    NOT_IN_MODELS = QgsProcessingAlgorithm.FlagHideFromModeler
