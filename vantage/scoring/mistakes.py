"""What kind each error is, and how much AP50 each kind costs, by the rules of TIDE (Bolya et al., arXiv 2008.08115)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vantage.scoring.boxes import Flags, Floats, Ints, overlap, pairs
from vantage.scoring.table import FALSE_ALARM, HIT, MatchTable, curve

KINDS = ("missed", "background", "wrong class", "loose box", "both", "duplicate")
MISSED, BACKGROUND, WRONG_CLASS, LOOSE_BOX, BOTH, DUPLICATE = range(len(KINDS))
SIZES_PX = (8, 16, 32, 96)  # between which objects are grouped, by the root of their area
_ON, _NEAR = 0.5, 0.1


@dataclass(frozen=True)
class Mistakes:
    """
    Attributes:
        kinds: each detection's, or -1 for a hit.
        meant: the object that it would hit if its class or its box were mended, or -1.
        mends: whether it is the surest to mean an object that nothing has hit.
        order: the detections by falling score.
    """

    table: MatchTable
    kinds: Ints
    meant: Ints
    mends: Flags
    order: Ints

    @classmethod
    def of(cls, table: MatchTable) -> Self:
        wrong, count = np.flatnonzero(table.outcomes[0] != HIT), len(table.detections)
        (same, other), (same_object, other_object) = _nearest(table, wrong)
        rules = (same >= _NEAR) & (same <= _ON), other >= _ON, same >= _ON, np.maximum(same, other) <= _NEAR
        kinds, meant, mends = np.full(count, -1), np.full(count, -1), np.zeros(count, bool)
        kinds[wrong] = np.select(rules, [LOOSE_BOX, WRONG_CLASS, DUPLICATE, BACKGROUND], BOTH)
        meant[wrong] = np.select(rules[:2], [same_object, other_object], -1)
        order = np.argsort(-table.detections.score, kind="stable")
        hopeful = order[np.append(table.found_by < 0, False)[meant[order]]]
        mends[hopeful[np.unique(meant[hopeful], return_index=True)[1]]] = True
        return cls(table, kinds, meant, mends, order)

    def costs(self, members: Ints) -> dict[str, float] | None:
        """On those frames, the AP50 that mending each kind alone would add. None if they hold no object."""
        table, targets = self.table, self.table.targets
        rows, objects = self.order[members[table.detections.frame[self.order]] > 0], members @ table.objects
        if not objects.any():
            return None
        labels, outcomes, kinds = table.detections.label[rows], table.outcomes[0, rows], self.kinds[rows]
        is_hit, is_false, mends = outcomes == HIT, outcomes == FALSE_ALARM, self.mends[rows]
        is_lost = (table.found_by < 0) & (members[targets.frame] > 0)
        is_lost[self.meant[self.meant >= 0]] = False
        present, costs = self._mean_ap(labels, is_hit, is_false, objects), {}
        for kind, name in enumerate(KINDS):
            mended, own = mends & (kinds == kind), labels.copy()
            own[mended] = targets.label[self.meant[rows[mended]]]
            left = objects - (kind == MISSED) * np.bincount(targets.label[is_lost], minlength=len(objects))
            costs[name] = max(
                0.0, self._mean_ap(own, is_hit | mended, is_false & (kinds != kind), left, objects > 0) - present
            )
        return costs

    def by_size(self) -> list[tuple[float | None, int]]:
        """AP50 and the number of objects, in each group of SIZES_PX. A false alarm counts in that of its own box."""
        table, rows = self.table, self.order
        own, groups = (np.digitize(one.sizes, SIZES_PX) for one in (table.detections, table.targets))
        own[table.found_by[table.found_by >= 0]] = groups[table.found_by >= 0]
        scores: list[tuple[float | None, int]] = []
        for group in range(len(SIZES_PX) + 1):
            objects, chosen = (
                np.bincount(table.targets.label[groups == group], minlength=table.objects.shape[1]),
                rows[own[rows] == group],
            )
            labels, outcomes = table.detections.label[chosen], table.outcomes[0, chosen]
            score = self._mean_ap(labels, outcomes == HIT, outcomes == FALSE_ALARM, objects) if objects.any() else None
            scores.append((score, int(objects.sum())))
        return scores

    def confusion(self, thresholds: Floats) -> Ints:
        """True classes by detected ones. The last row is nothing there, and the last column nothing found."""
        table, nothing = self.table, len(thresholds)
        kept, is_found, labels = table.kept(thresholds), table.found(thresholds), table.detections.label
        said = np.where(is_found, table.targets.label, nothing)
        is_false = kept & (table.outcomes[0] == FALSE_ALARM)
        taken = self.order[
            (is_false & (self.kinds == WRONG_CLASS) & np.append(~is_found, False)[self.meant])[self.order]
        ]
        taken = taken[np.unique(self.meant[taken], return_index=True)[1]]
        said[self.meant[taken]], is_false[taken] = labels[taken], False
        counts = np.zeros((nothing + 1, nothing + 1), np.int64)
        np.add.at(counts, (table.targets.label, said), 1)
        np.add.at(counts, (nothing, labels[is_false]), 1)
        return counts

    def _mean_ap(self, labels: Ints, is_hit: Flags, is_false: Flags, objects: Ints, held: Flags | None = None) -> float:
        """Of detections in falling order. A class that is `held` and has no object left to find is perfect."""
        areas = []
        for label in np.flatnonzero(objects if held is None else held):
            own = is_hit[(labels == label) & (is_hit | is_false)]
            areas.append(self.table.protocol.integrate(*curve(own, objects[label])) if objects[label] else 1)
        return 100 * float(np.mean(areas))


def _nearest(table: MatchTable, rows: Ints) -> tuple[Floats, Ints]:
    """(2, rows): each one's highest IoU with an object of its class and with one of another; and those objects."""
    found, targets = table.detections[rows], table.targets
    highest, nearest = np.zeros((2, len(rows))), np.full((2, len(rows)), -1)
    for own, others in pairs(found.frame, targets.frame):
        iou = overlap(found.xywh[own], targets.xywh[others])
        order = np.flatnonzero(iou)
        places = (found.label[own[order]] != targets.label[others[order]]).astype(np.intp), own[order]
        np.maximum.at(highest, places, iou[order])
        is_best = iou[order] == highest[places]
        nearest[places[0][is_best], places[1][is_best]] = others[order[is_best]]
    return highest, nearest
