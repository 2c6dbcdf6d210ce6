"""How high a camera can fly and still find a class.

The chance of finding an object is fitted, as a logistic curve, to the height and to the pixels that it would have from
one metre up. Moving all the objects to one height then gives the recall there, for the same mix of angles and lenses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from vantage.data.dataset import Record
from vantage.scoring.boxes import BoxTable, Flags, Floats
from vantage.scoring.intervals import MIN_GROUPS, resample_groups

_LEAST_OBJECTS, _LEAST_SPAN = 50, 1.3
_BEYOND = 1.25  # how far above the highest frame it is followed
_BIN, _HEIGHTS, _TURNS = 0.08, 60, 12


@dataclass(frozen=True)
class RecallByHeight:
    """
    Attributes:
        heights_m: ascending, from the lowest frame's to a little above the highest's.
        recalls: (1 + resamples, heights), first on the frames as they are. There are no resamples of too few groups.
    """

    heights_m: Floats
    recalls: Floats

    @classmethod
    def of(cls, records: Sequence[Record], objects: BoxTable, is_found: Flags) -> Self | None:
        """For one class's objects. None if they are too few, or all from about one height."""
        heights = condition(records, "altitude_m")[objects.frame]
        sizes = objects.sizes
        usable = (heights > 1) & (sizes > 0)
        if usable.sum() < _LEAST_OBJECTS or np.ptp(np.log(heights := heights[usable])) < np.log(_LEAST_SPAN):
            return None
        terms = np.log(np.column_stack([heights, heights * sizes[usable]]))
        middle, (frames, frame) = terms.mean(axis=0), np.unique(objects.frame[usable], return_inverse=True)
        bins, cell = np.unique(np.round((terms - middle) / _BIN), axis=0, return_inverse=True)
        groups, drawn = resample_groups([records[one] for one in frames.tolist()])
        drawn = np.vstack([np.ones(drawn.shape[1]), drawn[: len(drawn) * (drawn.shape[1] >= MIN_GROUPS)]])
        totals, found = (
            drawn @ csr_array((counts, (groups[frame], cell)), (drawn.shape[1], len(bins)))
            for counts in (np.ones(len(cell)), is_found[usable].astype(float))
        )
        weights = _fitted(np.column_stack([np.ones(len(bins)), bins * _BIN]), totals, found)
        grid, by_size = (
            np.geomspace(heights.min(), _BEYOND * heights.max(), _HEIGHTS),
            weights[:, 2:] * bins[:, 1] * _BIN,
        )
        chances = (expit(weights[:, :1] + weights[:, 1:2] * height + by_size) for height in np.log(grid) - middle[0])
        return cls(grid, np.column_stack([(one * totals).sum(axis=1) / totals.sum(axis=1) for one in chances]))

    @property
    def rises(self) -> bool:
        """As it can where low frames show objects too large, or other places than the high ones."""
        return bool(self.recalls[0, -1] > self.recalls[0, 0] + 0.01)

    def ceilings(self, recall: float) -> Floats:
        """The height at which each row first falls below it: 0 if it starts below, and infinite if it never does."""
        is_below = self.recalls < recall
        first = is_below.argmax(axis=1)
        return np.where(is_below.any(axis=1), np.where(first, self.heights_m[first - 1], 0), np.inf)


def condition(records: Sequence[Record], column: str) -> Floats:
    """Each frame's number, or NaN."""
    values = (record["conditions"].get(column) for record in records)
    return np.array([value if isinstance(value, int | float) else np.nan for value in values], float)


def _fitted(terms: Floats, totals: Floats, found: Floats) -> Floats:
    """Each row's logistic regression, by Newton's method. A slight pull to zero keeps a perfect record finite."""
    weights, pull = np.zeros((len(totals), terms.shape[1])), np.diag([0.01, 0.3, 0.3])
    products = (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)
    for _ in range(_TURNS):
        chances = expit(weights @ terms.T)
        curvature = ((totals * chances * (1 - chances)) @ products).reshape(-1, *pull.shape) + pull
        weights += np.linalg.solve(curvature, ((found - totals * chances) @ terms - weights @ pull)[..., None])[..., 0]
    return weights
