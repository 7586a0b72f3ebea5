"""The kinds of option: each is a Processing parameter, and the arguments that its value becomes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameters,
    QgsProcessingParameterString,
)
from qgis.core import QgsProcessingParameterDefinition as Definition

from . import compat
from .layers import crs_text, raster_source, save_features


@dataclass(frozen=True)
class Run:
    parameters: Dict[str, Any]
    context: QgsProcessingContext
    feedback: QgsProcessingFeedback
    scratch: Path
    """For copies of layers; it goes when the run ends."""
    outputs: Dict[str, str]
    """The paths that the run will write, by the name of their parameter."""


@dataclass(frozen=True)
class Text:
    """An option of plain text, and the base of the other kinds. Left empty, the command's default applies."""

    name: str
    flag: Optional[str]
    """None for a positional argument."""
    label: str
    help: str = ""
    advanced: bool = False
    required: bool = False
    repeatable: bool = False
    """Whether another option may fill the same flag too."""
    passed_on: bool = True
    """False where another option reads this one's value."""

    def definition(self) -> Definition:
        definition = self.parameter()
        definition.setHelp(self.help)
        if self.advanced:
            definition.setFlags(definition.flags() | compat.ADVANCED)
        return definition

    def arguments(self, run: Run) -> List[str]:
        definition = self.parameter()
        is_empty = run.parameters.get(self.name) in (None, "", []) and definition.defaultValue() is None
        return self.spell(definition, run) if self.passed_on and not is_empty else []

    def parameter(self) -> Definition:
        return QgsProcessingParameterString(self.name, self.label, optional=not self.required)

    def spell(self, definition: Definition, run: Run) -> List[str]:
        return self.pair(self.text(definition, run))

    def text(self, definition: Definition, run: Run) -> str:
        return QgsProcessingParameters.parameterAsString(definition, run.parameters, run.context).strip()

    def pair(self, value: object) -> List[str]:
        """Spelled so that a value that starts with a dash cannot be taken for an option."""
        if value == "":
            return []
        if self.flag:
            return [f"{self.flag}={value}"]
        return [f"./{value}" if str(value).startswith("-") else str(value)]

    def unreadable(self) -> QgsProcessingException:
        return QgsProcessingException(f"QGIS cannot read the value of {self.name} ({self.label}). Check it.")


@dataclass(frozen=True)
class Number(Text):
    whole: bool = False

    def parameter(self) -> Definition:
        kind = compat.INTEGER if self.whole else compat.DOUBLE
        return QgsProcessingParameterNumber(self.name, self.label, kind, optional=True, minValue=0)

    def spell(self, definition: Definition, run: Run) -> List[str]:
        number = QgsProcessingParameters.parameterAsDouble(definition, run.parameters, run.context)
        return self.pair(int(number) if number.is_integer() else number)


class Switch(Text):
    def parameter(self) -> Definition:
        return QgsProcessingParameterBoolean(self.name, self.label, defaultValue=False)

    def spell(self, definition: Definition, run: Run) -> List[str]:
        on = QgsProcessingParameters.parameterAsBoolean(definition, run.parameters, run.context)
        return [str(self.flag)] if on else []


@dataclass(frozen=True)
class Choice(Text):
    choices: Sequence[str] = ()

    def parameter(self) -> Definition:
        return QgsProcessingParameterEnum(self.name, self.label, list(self.choices), defaultValue=0)

    def spell(self, definition: Definition, run: Run) -> List[str]:
        index = QgsProcessingParameters.parameterAsEnum(definition, run.parameters, run.context)
        return self.pair(self.choices[index])


@dataclass(frozen=True)
class File(Text):
    filter: str = ""

    def parameter(self) -> Definition:
        kinds = f"{self.filter};;All files (*.*)"
        return QgsProcessingParameterFile(self.name, self.label, optional=not self.required, fileFilter=kinds)


class Folder(Text):
    def parameter(self) -> Definition:
        return QgsProcessingParameterFile(self.name, self.label, compat.FOLDER, optional=not self.required)


class Labels(Text):
    def parameter(self) -> Definition:
        kinds = "GeoTIFF (*.tif);;GeoPackage (*.gpkg);;All files (*.*)"
        return QgsProcessingParameterFileDestination(
            self.name, self.label, kinds, optional=True, createByDefault=False
        )

    def text(self, definition: Definition, run: Run) -> str:
        # Kept, since a temporary output gets a new path each time that it is asked for.
        path = QgsProcessingParameters.parameterAsFileOutput(definition, run.parameters, run.context)
        if path:
            run.outputs[self.name] = path
        return path


class Crs(Text):
    def parameter(self) -> Definition:
        return QgsProcessingParameterCrs(self.name, self.label, optional=True)

    def spell(self, definition: Definition, run: Run) -> List[str]:
        crs = QgsProcessingParameters.parameterAsCrs(definition, run.parameters, run.context)
        if crs.isValid():
            return self.pair(crs_text(crs))
        return self.pair(self.text(definition, run))  # nothing from the dialog; else the command explains


class Extent(Text):
    def parameter(self) -> Definition:
        return QgsProcessingParameterExtent(self.name, self.label, optional=True)

    def spell(self, definition: Definition, run: Run) -> List[str]:
        box = QgsProcessingParameters.parameterAsExtent(definition, run.parameters, run.context)
        crs = QgsProcessingParameters.parameterAsExtentCrs(definition, run.parameters, run.context)
        if box.isNull():
            raise self.unreadable()
        edges = self.pair(f"{box.xMinimum()},{box.yMinimum()},{box.xMaximum()},{box.yMaximum()}")
        return [*edges, f"--bbox-crs={crs_text(crs)}"] if crs.isValid() else edges


class Raster(Text):
    def parameter(self) -> Definition:
        return QgsProcessingParameterRasterLayer(self.name, self.label, optional=not self.required)

    def spell(self, definition: Definition, run: Run) -> List[str]:
        layer = QgsProcessingParameters.parameterAsRasterLayer(definition, run.parameters, run.context)
        if layer is None:
            raise self.unreadable()
        return self.pair(raster_source(layer))


class Polygons(Text):
    def parameter(self) -> Definition:
        return QgsProcessingParameterFeatureSource(self.name, self.label, [compat.POLYGONS], optional=True)

    def sources(self, definition: Definition, run: Run) -> List[Any]:
        return [QgsProcessingParameters.parameterAsSource(definition, run.parameters, run.context)]

    def spell(self, definition: Definition, run: Run) -> List[str]:
        sources = self.sources(definition, run)
        if not sources or any(source is None for source in sources):
            raise self.unreadable()
        return self.copies(sources, run)

    def copies(self, sources: List[Any], run: Run) -> List[str]:
        path = run.scratch / f"{self.name.lower()}.gpkg"
        save_features(sources, path, run.context, run.feedback)
        return self.pair(path)


class VectorLayers(Polygons):
    def parameter(self) -> Definition:
        return QgsProcessingParameterMultipleLayers(self.name, self.label, compat.ANY_GEOMETRY, optional=True)

    def sources(self, definition: Definition, run: Run) -> List[Any]:
        return QgsProcessingParameters.parameterAsLayerList(definition, run.parameters, run.context)


class Added(VectorLayers):
    """Layers, each with its cover from the parameter `COVERS`."""

    COVERS = "COVER"

    def copies(self, sources: List[Any], run: Run) -> List[str]:
        named = Text(self.COVERS, None, "")
        covers = re.findall(r"[^,;\s][^,;]*", named.text(named.parameter(), run))
        covers = covers * len(sources) if len(covers) == 1 else covers or [each.name() for each in sources]
        if len(covers) != len(sources):
            raise QgsProcessingException(
                f"'{self.label}' has {len(sources)}, but {self.COVERS} names {len(covers)} covers. "
                "Name one for all the layers, or one for each."
            )
        words: List[str] = []
        for number, (cover, layer) in enumerate(zip(covers, sources), 1):
            path = run.scratch / f"added-layer-{number}.gpkg"
            save_features([layer], path, run.context, run.feedback)
            words += self.pair(f"{cover.strip()}={path}")
        return words
