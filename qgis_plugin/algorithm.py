"""The Processing algorithm that runs any of the commands."""

import re
import tempfile
from pathlib import Path
from typing import Any, Dict, List, Optional

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingOutputRasterLayer,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterDestination,
)

from .catalogue import Command
from .command import run_geogen
from .options import Run, Text
from .styling import style_when_loaded


class CommandAlgorithm(QgsProcessingAlgorithm):
    def __init__(self, command: Command) -> None:
        super().__init__()
        self.command = command

    def name(self) -> str:
        return self.command.name

    def displayName(self) -> str:
        return self.command.title

    def group(self) -> str:
        return "Imagery" if self.command.raster else "Models"

    def groupId(self) -> str:
        return self.group().lower()

    def tags(self) -> List[str]:
        return ["geogen", self.command.name]

    def shortHelpString(self) -> str:
        return self.command.help

    def createInstance(self) -> "CommandAlgorithm":
        return CommandAlgorithm(self.command)

    def initAlgorithm(self, configuration: Optional[Dict[str, Any]] = None) -> None:
        for option in self.command.options:
            self.addParameter(option.definition())
        raster = self.command.raster
        destination = (
            QgsProcessingParameterRasterDestination if raster else QgsProcessingParameterFolderDestination
        )
        self.addParameter(destination("OUTPUT", self.command.output))
        if self.name() == "superres":
            self.addOutput(QgsProcessingOutputRasterLayer("SPREAD", "Spread between the samples"))
        if self.name() == "eval":
            self.addOutput(QgsProcessingOutputHtml("REPORT", "Report"))
            self.addOutput(QgsProcessingOutputFile("METRICS", "Scores"))

    def processAlgorithm(
        self, parameters: Dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Dict[str, Any]:
        resolve = self.parameterAsOutputLayer if self.command.raster else self.parameterAsFileOutput
        out = resolve(parameters, "OUTPUT", context)
        results = {"OUTPUT": out}
        if self.name() == "superres" and self.parameterAsInt(parameters, "SAMPLES", context) > 1:
            results["SPREAD"] = str(Path(out).with_name(f"{Path(out).stem}_spread{Path(out).suffix}"))
        with tempfile.TemporaryDirectory(prefix="geogen-") as scratch:
            words = [self.name(), *self._arguments(Run(parameters, context, feedback, Path(scratch)))]
            try:
                summary = run_geogen(words, [Path(path) for path in results.values()], feedback)
            except QgsProcessingException as error:
                raise QgsProcessingException(self._with_labels(str(error))) from None

        if self.command.raster:
            style_when_loaded(out, summary, context)
        if self.name() == "eval":
            results.update(REPORT=str(Path(out, "report.html")), METRICS=str(Path(out, "metrics.json")))
        return results

    def _arguments(self, run: Run) -> List[str]:
        words: List[str] = []
        given: Dict[Optional[str], Text] = {}
        for option in self.command.options:
            arguments = option.arguments(run)
            if arguments and given.setdefault(option.flag, option) is not option:
                raise QgsProcessingException(
                    f"Fill in either '{given[option.flag].label}' or '{option.label}'."
                )
            words += arguments
        return words

    def _with_labels(self, message: str) -> str:
        """The command's message, then what the dialog calls each flag in it."""
        mentioned = re.findall(r"--[a-z-]+", message)
        lines = [
            f"In QGIS, {option.flag} is '{option.label}' ({option.name})."
            for option in self.command.options
            if option.flag in mentioned
        ]
        return "\n".join([message, *lines])
