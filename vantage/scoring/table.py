"""Match detections to ground truth, once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vantage.scoring.boxes import BoxTable, Flags, Floats, Ints, Truth, overlap, pairs, ranks
from vantage.scoring.protocols import Protocol

HIT, FALSE_ALARM, EXCUSED = 1, 0, -1
_LEAST_OBJECTS = 20
_USUAL_THRESHOLD = 0.5
_THRESHOLDS = np.concatenate([np.arange(1, 10) / 1000, np.arange(1, 100) / 100])


@dataclass(frozen=True)
class MatchTable:
    """
    Attributes:
        detections: those that the protocol scores, by class and then by falling score.
        outcomes: (thresholds, detections), each HIT, FALSE_ALARM or EXCUSED.
        objects: (frames, classes), how many there are to find.
        targets: those objects.
        found_by: for each, the detection that hits it at the first threshold, or -1.
    """

    protocol: Protocol
    detections: BoxTable
    outcomes: NDArray[np.int8]
    objects: Ints
    targets: BoxTable
    found_by: Ints

    def best_thresholds(self) -> Floats:
        """For each class, the lowest score to keep for the best F1, at the first IoU threshold.

        A class with few objects gets the one that is best for all the classes together.
        """
        shared, counts = (
            self._best_threshold(np.ones(len(self.detections), bool), len(self.targets)),
            self.objects.sum(axis=0),
        )
        own = (
            n >= _LEAST_OBJECTS and self._best_threshold(self.detections.label == label, n)
            for label, n in enumerate(counts)
        )
        return np.array([one or shared or _USUAL_THRESHOLD for one in own])

    def _best_threshold(self, chosen: Flags, objects: int) -> float | None:
        """The middle one of the round numbers that do equally well."""
        scores, outcomes = self.detections.score[chosen], self.outcomes[0, chosen]
        hits, false = (
            len(own) - np.searchsorted(own, _THRESHOLDS)
            for own in (np.sort(scores[outcomes == kind]) for kind in (HIT, FALSE_ALARM))
        )
        f1 = hits / np.maximum(hits + false + objects, 1)
        best = _THRESHOLDS[f1 == f1.max()]
        return float(best[np.abs(best - best[[0, -1]].mean()).argmin()]) if hits.any() else None

    def kept(self, thresholds: Floats) -> Flags:
        """Which detections reach their class's threshold."""
        return self.detections.score >= thresholds[self.detections.label]

    def found(self, thresholds: Floats) -> Flags:
        return np.append(self.kept(thresholds), False)[self.found_by]

    def false_alarms(self, thresholds: Floats) -> BoxTable:
        return self.detections[(self.outcomes[0] == FALSE_ALARM) & self.kept(thresholds)]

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
            curves.append(curve(outcomes[outcomes != EXCUSED] == HIT, total))
        return curves


def curve(is_hit: Flags, objects: int) -> tuple[Floats, Floats]:
    """The recall and the precision envelope at each hit, for detections in falling order."""
    places = np.flatnonzero(is_hit) + 1
    hits = np.arange(1, len(places) + 1)
    return hits / objects, np.maximum.accumulate((hits / places)[::-1])[::-1]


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
    hits, found_by = _greedy_hits(detections, cell(detections), truth.objects, cell(truth.objects), thresholds)
    outcomes[hits] = HIT

    objects = np.bincount(cell(truth.objects), minlength=truth.frames * truth.classes).reshape(-1, truth.classes)
    order = np.lexsort((-detections.score, detections.label))
    found_by = np.append(np.argsort(order), -1)[found_by]
    return MatchTable(protocol, detections[order], outcomes.take(order, axis=1), objects, truth.objects, found_by)


def _greedy_hits(
    detections: BoxTable, cells: Ints, objects: BoxTable, object_cells: Ints, thresholds: Floats
) -> tuple[Flags, Ints]:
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
    found_by = np.full(len(objects), -1)
    for chosen in np.split(order, np.flatnonzero(np.diff(rounds[order])) + 1):
        level, free = np.nonzero((iou[chosen] >= thresholds) & ~taken[:, others[chosen]])
        first = ranks(level * len(detections) + rows[chosen[free]]) == 0
        level, won = level[first], chosen[free[first]]
        hits[level, rows[won]] = taken[level, others[won]] = True
        found_by[others[won[level == 0]]] = rows[won[level == 0]]
    return hits, found_by
