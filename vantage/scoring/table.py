"""Match detections to ground truth, once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vantage.scoring.boxes import BoxTable, Flags, Floats, Ints, Truth, overlap, pairs, ranks
from vantage.scoring.protocols import Protocol

HIT, FALSE_ALARM, EXCUSED = 1, 0, -1


@dataclass(frozen=True)
class MatchTable:
    """
    Attributes:
        detections: those that the protocol scores, by class and then by falling score.
        outcomes: (thresholds, detections), each HIT, FALSE_ALARM or EXCUSED.
        objects: (frames, classes), how many there are to find.
        targets: those objects.
        found_with: for each, the score of the detection that hits it at the first threshold, or -inf.
    """

    protocol: Protocol
    detections: BoxTable
    outcomes: NDArray[np.int8]
    objects: Ints
    targets: BoxTable
    found_with: Floats

    def best_threshold(self) -> float:
        """The lowest score to keep for the best F1, at the first IoU threshold."""
        order = np.argsort(-self.detections.score, kind="stable")
        scores, outcomes = self.detections.score[order], self.outcomes[0, order]
        f1 = (outcomes == HIT).cumsum() / np.maximum((outcomes != EXCUSED).cumsum() + len(self.targets), 1)
        return float(scores[(f1 * (np.diff(scores, append=-np.inf) < 0)).argmax()]) if len(scores) else 1.0

    def found(self, threshold: float) -> Flags:
        return self.found_with >= threshold

    def false_alarms(self, threshold: float) -> BoxTable:
        return self.detections[(self.outcomes[0] == FALSE_ALARM) & (self.detections.score >= threshold)]

    def curves(self, label: int, frame_weights: Ints, levels: Sequence[int] = ()) -> list[tuple[Floats, Floats]]:
        """At each threshold, the recall and the precision envelope at each of a class's hits.

        Args:
            frame_weights: how many times each frame counts: 0 or 1 for a subset, more in a resample.
            levels: only these thresholds.
        """
        first, last = np.searchsorted(self.detections.label, [label, label + 1])
        rows = np.repeat(np.arange(first, last), frame_weights[self.detections.frame[first:last]])
        total = frame_weights @ self.objects[:, label]
        curves = []
        for level in levels or range(len(self.outcomes)):
            outcomes = self.outcomes[level][rows]
            places = np.flatnonzero(outcomes[outcomes != EXCUSED]) + 1
            hits = np.arange(1, len(places) + 1)
            curves.append((hits / total, np.maximum.accumulate((hits / places)[::-1])[::-1]))
        return curves


def match(truth: Truth, detections: BoxTable, protocol: Protocol) -> MatchTable:
    """Equal scores rank by frame, and then in the order given."""
    truth, detections = protocol.select(truth, detections)
    detections = detections[np.lexsort((-detections.score, detections.label, detections.frame))]
    thresholds = np.array(protocol.thresholds)[:, None]

    def cell(boxes: BoxTable) -> Ints:
        return boxes.frame * truth.classes + boxes.label

    cover = np.zeros(len(detections))
    for keys, crowds, crowd_keys in (
        (cell(detections), truth.crowds, cell(truth.crowds)),
        (detections.frame, truth.regions, truth.regions.frame),
    ):
        for rows, others in pairs(keys, crowd_keys):
            np.maximum.at(cover, rows, overlap(detections.xywh[rows], crowds.xywh[others], of_first=True))
    outcomes = np.where(cover >= thresholds, np.int8(EXCUSED), np.int8(FALSE_ALARM))
    hits, found_with = _greedy_hits(detections, cell(detections), truth.objects, cell(truth.objects), thresholds)
    outcomes[hits] = HIT

    objects = np.bincount(cell(truth.objects), minlength=truth.frames * truth.classes).reshape(-1, truth.classes)
    order = np.lexsort((-detections.score, detections.label))
    return MatchTable(protocol, detections[order], outcomes.take(order, axis=1), objects, truth.objects, found_with)


def _greedy_hits(
    detections: BoxTable, cells: Ints, objects: BoxTable, object_cells: Ints, thresholds: Floats
) -> tuple[Flags, Floats]:
    """In order of score, each detection takes the free object of its cell that it overlaps most.

    A cell is a frame and a class. Cells do not interact, so round k settles the k-th contender of
    every cell at every threshold at once.
    """
    candidates = []
    for rows, others in pairs(cells, object_cells):
        iou = overlap(detections.xywh[rows], objects.xywh[others])
        close = iou >= thresholds.min()
        candidates.append((rows[close], others[close], iou[close]))
    rows, others, iou = map(np.concatenate, zip(*candidates, strict=True))

    contenders, contender = np.unique(rows, return_inverse=True)
    rounds = ranks(cells[contenders])[contender]
    order = np.lexsort((-others, -iou, rows, rounds))  # of two equal overlaps pycocotools takes the later object
    hits = np.zeros((len(thresholds), len(detections)), bool)
    taken = np.zeros((len(thresholds), len(objects)), bool)
    found_with = np.full(len(objects), -np.inf)
    for chosen in np.split(order, np.flatnonzero(np.diff(rounds[order])) + 1):
        level, free = np.nonzero((iou[chosen] >= thresholds) & ~taken[:, others[chosen]])
        first = ranks(level * len(detections) + rows[chosen[free]]) == 0
        level, won = level[first], chosen[free[first]]
        hits[level, rows[won]] = taken[level, others[won]] = True
        found_with[others[won[level == 0]]] = detections.score[rows[won[level == 0]]]
    return hits, found_with
