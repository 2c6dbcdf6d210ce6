"""Scores overall and for each class of each nuisance, in the shape of the paper's Table 4."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vantage.data.dataset import Record
from vantage.data.nuisances import Nuisance
from vantage.scoring.boxes import BoxTable, Floats, Ints, Truth
from vantage.scoring.protocols import METRICS, Protocol
from vantage.scoring.subsets import Subset, by_condition, nest
from vantage.scoring.table import MatchTable, match
from vantage.terminal import figure, print_table, print_warnings

COLUMNS = ("AP", "AP50", "AP70")


@dataclass(frozen=True)
class Scored:
    """One model's detections on one split. The last subset is all of it."""

    records: Sequence[Record]
    classes: Sequence[str]
    table: MatchTable
    subsets: list[Subset]

    @property
    def overall(self) -> Subset:
        return self.subsets[-1]

    def results(self) -> dict[str, Any]:
        """Percentages, or None where there is nothing to find."""
        return {"protocol": self.table.protocol.name} | nest(self.subsets)


def score(
    records: Sequence[Record],
    detections: BoxTable,
    classes: Sequence[str],
    nuisances: Sequence[Nuisance],
    protocol: Protocol,
) -> Scored:
    table = match(Truth.from_records(records, len(classes)), detections, protocol)
    return Scored(
        records, classes, table, by_condition(records, nuisances, lambda chosen: reduce(table, chosen, classes))
    )


def reduce(table: MatchTable, frame_weights: Ints, classes: Sequence[str]) -> dict[str, Any]:
    """The scores of the frames that have a weight, as if the others did not exist."""
    protocol, boxes = table.protocol, frame_weights @ table.objects
    areas = np.zeros((len(classes), len(protocol.thresholds)))
    for label in np.flatnonzero(boxes):
        areas[label] = [protocol.integrate(*curve) for curve in table.curves(int(label), frame_weights)]
    weights = frame_weights @ (table.objects > 0) if protocol.weights_by_images else boxes > 0
    mean = np.average(areas, axis=0, weights=weights) if boxes.any() else None
    return _named(mean, protocol) | {
        "images": int(frame_weights.sum()),
        "boxes": int(boxes.sum()),
        "classes": {
            name: _named(area if count else None, protocol) | {"boxes": int(count)}
            for name, area, count in zip(classes, areas, boxes, strict=True)
        },
    }


def print_scores(title: str, results: dict[str, Any]) -> None:
    def row(name: str, scores: dict[str, Any]) -> list[str]:
        return [name, *(figure(scores[key]) for key in COLUMNS), str(scores.get("images", "")), str(scores["boxes"])]

    sections = [
        [row(f"{nuisance}: {name}", scores) for name, scores in subsets.items()]
        for nuisance, subsets in results["conditions"].items()
    ]
    sections.append([row("overall", results["overall"])])
    if len(classes := results["overall"]["classes"]) > 1:
        sections.append([row(name, scores) for name, scores in classes.items()])
    print_table(f"{title} ({results['protocol']} protocol)", ["", *COLUMNS, "images", "boxes"], sections)
    print_warnings(results.get("warnings", ()))


def _named(areas: Floats | None, protocol: Protocol) -> dict[str, Any]:
    return {name: None if areas is None else 100 * float(areas[protocol.levels(name)].mean()) for name in METRICS}
