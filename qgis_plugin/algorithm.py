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
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterDestination,
)

from .catalogue import Command
from .command import run_geogen
from .options import Run, Text
from .styling import load_with_style

DESTINATIONS = {
    "raster": QgsProcessingParameterRasterDestination,
    "folder": QgsProcessingParameterFolderDestination,
    "page": lambda name, label: QgsProcessingParameterFileDestination(name, label, "HTML files (*.html)"),
}


class CommandAlgorithm(QgsProcessingAlgorithm):
    def __init__(self, command: Command) -> None:
        super().__init__()
        self.command = command

    def name(self) -> str:
        return self.command.name

    def displayName(self) -> str:
        return self.command.title

    def group(self) -> str:
        return "Models" if self.command.writes == "folder" else "Imagery"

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
        self.addParameter(DESTINATIONS[self.command.writes]("OUTPUT", self.command.output))
        if self.name() == "superres":
            self.addOutput(QgsProcessingOutputRasterLayer("SPREAD", "Spread between the samples"))
        if self.name() == "eval":
            self.addOutput(QgsProcessingOutputHtml("REPORT", "Report"))
            self.addOutput(QgsProcessingOutputFile("METRICS", "Scores"))

    def processAlgorithm(
        self, parameters: Dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Dict[str, Any]:
        is_raster = self.command.writes == "raster"
        resolve = self.parameterAsOutputLayer if is_raster else self.parameterAsFileOutput
        out = resolve(parameters, "OUTPUT", context)
        results = {"OUTPUT": out}
        if self.name() == "superres" and self.parameterAsInt(parameters, "SAMPLES", context) > 1:
            results["SPREAD"] = str(Path(out).with_name(f"{Path(out).stem}_spread{Path(out).suffix}"))
        with tempfile.TemporaryDirectory(prefix="geogen-") as scratch:
            run = Run(parameters, context, feedback, Path(scratch), results)
            words = [self.name(), *self._arguments(run), f"--out={out}"]
            try:
                summary = run_geogen(words, [Path(path) for path in results.values()], feedback)
            except QgsProcessingException as error:
                raise QgsProcessingException(self._with_labels(str(error))) from None

        if is_raster:
            load_with_style(out, results.get("LABELS"), summary, context, feedback)
        if self.name() == "eval":
            results.update(REPORT=str(Path(out, "report.html")), METRICS=str(Path(out, "metrics.json")))
        return results

    def _arguments(self, run: Run) -> List[str]:
        words: List[str] = []
        given: Dict[Optional[str], Text] = {}
        for option in self.command.options:
            arguments = option.arguments(run)
            if arguments and not option.repeatable and given.setdefault(option.flag, option) is not option:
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
