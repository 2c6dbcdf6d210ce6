"""Scores overall and for each class of each nuisance, in the shape of the paper's Table 4."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ndft.scoring.boxes import BoxTable, Floats, Ints, Truth
from ndft.scoring.protocols import Protocol
from ndft.scoring.table import MatchTable, match
from vantage.data.dataset import Record
from vantage.data.nuisances import Nuisance
from vantage.terminal import print_table

_THRESHOLDS = {"AP50": 0.5, "AP70": 0.7, "AP75": 0.75}
_COLUMNS = ("AP", "AP50", "AP70")


def score(
    records: Sequence[Record],
    detections: BoxTable,
    classes: Sequence[str],
    nuisances: Sequence[Nuisance],
    protocol: Protocol,
) -> dict[str, Any]:
    """Percentages, or None where there is nothing to find. A nuisance that no frame has is left out."""
    table = match(Truth.from_records(records, len(classes)), detections, protocol)
    frames, conditions = [record["conditions"] for record in records], {}
    for nuisance in nuisances:
        nuisance = nuisance.fit(frames).including(frames)
        members = np.zeros((len(nuisance.classes), len(records)), np.int64)
        for index, frame in enumerate(frames):
            members[nuisance.members(frame), index] = 1
        if members.any():
            subsets = zip(nuisance.classes, members, strict=True)
            conditions[nuisance.name] = {name: reduce(table, chosen, classes) for name, chosen in subsets}
    overall = reduce(table, np.ones(len(records), np.int64), classes)
    return {"protocol": protocol.name, "overall": overall, "conditions": conditions}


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
        figures = ("-" if scores[key] is None else f"{scores[key]:.1f}" for key in _COLUMNS)
        return [name, *figures, str(scores.get("images", "")), str(scores["boxes"])]

    sections = [
        [row(f"{nuisance}: {name}", scores) for name, scores in subsets.items()]
        for nuisance, subsets in results["conditions"].items()
    ]
    sections.append([row("overall", results["overall"])])
    if len(classes := results["overall"]["classes"]) > 1:
        sections.append([row(name, scores) for name, scores in classes.items()])
    print_table(f"{title} ({results['protocol']} protocol)", ["", *_COLUMNS, "images", "boxes"], sections)


def _named(areas: Floats | None, protocol: Protocol) -> dict[str, Any]:
    if areas is None:
        return dict.fromkeys(("AP", *_THRESHOLDS))
    at = dict(zip(np.round(protocol.thresholds, 2).tolist(), areas.tolist(), strict=True))
    return {"AP": 100 * float(areas.mean())} | {name: 100 * at[iou] for name, iou in _THRESHOLDS.items()}
