"""`geogen models` as an algorithm, which writes the cards to its log."""

from typing import Any, Dict, Optional

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
)

from .command import run_geogen


class ListModels(QgsProcessingAlgorithm):
    def name(self) -> str:
        return "models"

    def displayName(self) -> str:
        return "List the models"

    def group(self) -> str:
        return "Models"

    def groupId(self) -> str:
        return "models"

    def shortHelpString(self) -> str:
        return "Writes each installed model to the log, with its landscapes, credits and limits."

    def createInstance(self) -> "ListModels":
        return ListModels()

    def initAlgorithm(self, configuration: Optional[Dict[str, Any]] = None) -> None:
        self.addOutput(QgsProcessingOutputString("MODELS", "Their names"))

    def processAlgorithm(
        self, parameters: Dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Dict[str, Any]:
        cards = run_geogen(["models"], [], feedback)["models"]
        for card in cards:
            feedback.pushInfo(f"{card['name']}: {card['task']} at {card['res']:g} m")
            for label, field in (("Landscapes", "styles"), ("Credits", "credits"), ("Limits", "limits")):
                if card[field]:
                    feedback.pushInfo(f"  {label}: {'; '.join(card[field])}")
        return {"MODELS": ", ".join(card["name"] for card in cards)}
