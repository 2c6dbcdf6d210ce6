"""Boxes for the frames in which the detector missed an object that it saw just before and just after."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from vantage.geometry.camera import Floats
from vantage.geometry.motion import Shift, warp
from vantage.mapping.sightings import Ints, rows_by

_LONGEST_S = 0.5


@dataclass(frozen=True)
class Rows:
    """A clip's tracked boxes, in the order of their frames. One that bridges a gap has a score of 0."""

    frames: Ints
    ids: Ints
    corners: Floats
    scores: Floats
    measures: Floats

    def bridged(self, shifts: Sequence[Shift | None], fps: float) -> Self:
        columns = [list(column) for column in zip(vars(self).values(), *self._bridges(shifts, fps), strict=True)]
        order = np.argsort(np.concatenate(columns[0]), kind="stable")
        return type(self)(*(np.concatenate(parts)[order] for parts in columns))

    def _bridges(self, shifts: Sequence[Shift | None], fps: float) -> Iterator[tuple[Floats | Ints, ...]]:
        """Each object moves steadily over the ground, while the ground moves in the picture."""
        for rows in rows_by(self.ids):
            missed = np.diff(self.frames[rows]) - 1
            for at in np.flatnonzero((missed > 0) & (missed <= _LONGEST_S * fps)):
                (first, last), ends = self.frames[rows[at : at + 2]].tolist(), rows[at : at + 2]
                if len(steps := [shift.step for shift in shifts[first + 1 : last + 1] if shift]) < last - first:
                    continue
                *between, whole = accumulate(steps, lambda so_far, step: step @ so_far)
                shares = np.arange(1, last - first)[:, None] / (last - first)
                weights, corners = np.hstack([1 - shares, shares]), self.corners[ends]
                start, end = (corners[:, :2] + corners[:, 2:]) / 2
                on_ground = weights @ [start, warp(np.linalg.inv(whole).astype(float), end)]
                middles = np.array(list(map(warp, between, on_ground, strict=True)))
                halves = weights @ (corners[:, 2:] - corners[:, :2]) / 2
                ids, boxes = np.full(len(shares), self.ids[ends[0]]), np.hstack([middles - halves, middles + halves])
                yield np.arange(first + 1, last), ids, boxes, np.zeros(len(ids)), weights @ self.measures[ends]
