"""mIoU and pixel accuracy, for each pose and class, from one count of each frame's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.data.dataset import Record
from vantage.data.nuisances import Nuisance
from vantage.masks.pictures import UNLABELLED, Mask
from vantage.scoring.intervals import resample_groups
from vantage.scoring.subsets import Members, Subset, by_condition
from vantage.terminal import figure, print_table, print_warnings

type Counts = NDArray[np.int64]

COLUMNS = ("mIoU", "pixel_accuracy", "images")
_MAX_POSES = 40


def count_pixels(predicted: Mask, truth: Mask, classes: int) -> Counts:
    """(3, classes): those that are right, those in the truth and those predicted, where the truth has a label."""
    pairs = np.bincount(truth.ravel().astype(np.intp) << 8 | predicted.ravel(), minlength=1 << 16).reshape(256, 256)
    known = pairs[:UNLABELLED]
    return np.array([known.diagonal()[:classes], known.sum(axis=1)[:classes], known.sum(axis=0)[:classes]])


def class_iou(counts: NDArray[np.number]) -> NDArray[np.float64]:
    """From (..., 3, classes) to percentages; NaN for a class that the truth does not hold."""
    right, wanted, predicted = np.moveaxis(counts.astype(np.float64), -2, 0)
    return np.where(wanted > 0, 100 * right / np.maximum(wanted + predicted - right, 1), np.nan)


def reduce(counts: Counts, members: Members, classes: Sequence[str]) -> dict[str, Any]:
    total = np.tensordot(members, counts, 1)
    iou, has_labels = class_iou(total), total[1].any()
    return {
        "mIoU": float(np.nanmean(iou)) if has_labels else None,
        "pixel_accuracy": float(100 * total[0].sum() / total[1].sum()) if has_labels else None,
        "images": int(members.sum()),
        "classes": {
            name: {"IoU": float(value) if pixels else None, "pixels": int(pixels)}
            for name, value, pixels in zip(classes, iou, total[1], strict=True)
        },
    }


@dataclass(frozen=True)
class Scored:
    """`counts` holds each frame's `count_pixels`. The last subset is the whole split."""

    records: Sequence[Record]
    classes: Sequence[str]
    counts: Counts
    subsets: list[Subset]

    def resampled(self, members: Members) -> tuple[NDArray[np.float64], int]:
        """The subset's mIoU in each resample of its groups, and their number."""
        frames = np.flatnonzero(members * self.counts[:, 1].any(axis=1))
        groups, drawn = resample_groups([self.records[frame] for frame in frames.tolist()])
        totals = np.zeros((drawn.shape[1], *self.counts.shape[1:]))
        np.add.at(totals, groups, self.counts[frames])
        return np.nanmean(class_iou(np.tensordot(drawn, totals, 1)), axis=1), len(totals)


def score(records: Sequence[Record], counts: Counts, classes: Sequence[str], nuisances: Sequence[Nuisance]) -> Scored:
    if "pose" not in (nuisance.name for nuisance in nuisances):
        nuisances = [_poses(records), *nuisances]
    return Scored(records, classes, counts, by_condition(records, nuisances, lambda one: reduce(counts, one, classes)))


def print_scores(title: str, results: dict[str, Any]) -> None:
    def row(name: str, scores: dict[str, Any]) -> list[str]:
        return [name, *(figure(scores[key]) for key in COLUMNS)]

    sections = [
        [row(f"{nuisance}: {name}", scores) for name, scores in subsets.items()]
        for nuisance, subsets in results["conditions"].items()
    ]
    classes = [
        [name, figure(one["IoU"]), "", ""] for name, one in results["overall"]["classes"].items() if one["pixels"]
    ]
    print_table(
        title, ["", "mIoU", "pixel accuracy", "images"], [*sections, [row("overall", results["overall"])], classes]
    )
    print_warnings(results.get("warnings", ()))


def _poses(records: Sequence[Record]) -> Nuisance:
    """A class for each whole pose, while they are few."""
    values = (record["conditions"].get("pose") for record in records)
    poses = sorted({round(value) for value in values if isinstance(value, int | float)})
    if not 1 < len(poses) <= _MAX_POSES:
        return Nuisance("pose", "pose")
    return Nuisance("pose", "pose", tuple(map(str, poses)), tuple(pose - 0.5 for pose in poses[1:]))
