"""Beyond AP: a threshold for each class, the kinds of error, and how high to fly."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from vantage.scoring.boxes import Flags, Floats, Ints
from vantage.scoring.ceilings import RecallByHeight
from vantage.scoring.mistakes import Mistakes
from vantage.scoring.summary import Scored

RECALLS = (90, 75, 50)


@dataclass(frozen=True)
class Ceiling:
    """`height_m` is 0 if the recall is not reached at any height, and infinite if it holds at all that were tried."""

    height_m: float
    interval_m: tuple[float, float] | None


@dataclass(frozen=True)
class Analysis:
    """
    Attributes:
        are_stored: the thresholds are the model's own, and not the best for these frames.
        costs: each subset's, as `Mistakes.costs`.
        by_height: for the classes that have enough objects and heights.
    """

    scored: Scored
    thresholds: Floats
    are_stored: bool
    is_found: Flags
    mistakes: Mistakes
    costs: list[dict[str, float] | None]
    by_height: dict[str, RecallByHeight]

    @classmethod
    def of(cls, scored: Scored, stored: Mapping[str, float] | None = None) -> Self:
        table, own = scored.table, {name.casefold(): value for name, value in (stored or {}).items()}
        best = zip(scored.classes, table.best_thresholds(), strict=True)
        thresholds, mistakes = np.array([own.get(name.casefold(), value) for name, value in best]), Mistakes.of(table)
        is_found, by_height = table.found(thresholds), {}
        for label, name in enumerate(scored.classes):
            is_own = table.targets.label == label
            if curve := RecallByHeight.of(scored.records, table.targets[is_own], is_found[is_own]):
                by_height[name] = curve
        costs = [mistakes.costs(subset.members) for subset in scored.subsets]
        return cls(scored, thresholds, bool(own), is_found, mistakes, costs, by_height)

    def precision_and_recall(self, members: Ints) -> Floats:
        """(2, classes) on those frames, in percent, or NaN."""
        table = self.scored.table
        found, false = (
            np.bincount(boxes.label, members[boxes.frame], len(self.thresholds))
            for boxes in (table.targets[self.is_found], table.false_alarms(self.thresholds))
        )
        with np.errstate(invalid="ignore"):
            return 100 * found / np.array([found + false, members @ table.objects])

    def ceiling(self, name: str, recall: int) -> Ceiling:
        height, *resampled = self.by_height[name].ceilings(recall / 100).tolist()
        if not resampled:
            return Ceiling(height, None)
        low, high = np.quantile(resampled, [0.025, 0.975], method="nearest").tolist()
        return Ceiling(height, (min(low, height), max(high, height)))

    def results(self) -> dict[str, Any]:
        """For results.json. A ceiling that lies outside the heights tried is None."""
        heights = {name: {str(one): self.ceiling(name, one).height_m for one in RECALLS} for name in self.by_height}
        return {
            "thresholds": dict(zip(self.scored.classes, self.thresholds.tolist(), strict=True)),
            "error_costs": self.costs[-1],
            "ceilings_m": {
                name: {recall: round(height, 1) if 0 < height < np.inf else None for recall, height in own.items()}
                for name, own in heights.items()
            },
        }
