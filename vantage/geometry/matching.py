"""Points that two pictures of the ground share, whichever way each is turned."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.geometry.camera import Floats
from vantage.media.images import Pixels, resize

_SIDE_PX = 800
_POINTS, _CELLS = 1000, 6  # they are shared out among so many cells on a side
_RATIO = 0.85
_SLACK = 0.006  # of the longer side: what may stand above the ground and still count as on it
_LEAST_SHARED = 12


def small_grey(image: Pixels, side_px: int) -> Pixels:
    """No longer than that."""
    scale = min(1, side_px / max(image.shape[:2]))
    grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
    return resize(grey, max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))


def spread_of(pairs: Floats, most: int) -> Floats:
    """Some of (2, K, 2) pairs of points, from all across the first picture."""
    count = pairs.shape[1]
    return pairs[:, np.argsort(pairs[0, :, 0])[np.linspace(0, count - 1, min(most, count)).astype(int)]]


@dataclass(frozen=True)
class Features:
    """ORB's, with (N, 2) points in the full picture's pixels."""

    points: NDArray[np.float32]
    descriptors: NDArray[np.uint8]
    side_px: int

    @classmethod
    def of(cls, image: Pixels) -> Self:
        grey = small_grey(image, _SIDE_PX)
        orb = cv2.ORB.create(5 * _POINTS, 1.3, 3, 16, scoreType=cv2.ORB_FAST_SCORE, fastThreshold=8)
        found = orb.detect(grey, None) if min(grey.shape) > 64 else ()
        if not found:
            return cls(np.empty((0, 2), np.float32), np.empty((0, 32), np.uint8), 1)
        # Trees have the strongest corners, and would take them all.
        column, row = (np.asarray(cv2.KeyPoint.convert(found)) * _CELLS // grey.shape[::-1]).T
        order = np.lexsort(([-point.response for point in found], cells := row * _CELLS + column))
        rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        kept, descriptors = orb.compute(grey, [found[i] for i in order[np.argsort(rank, kind="stable")[:_POINTS]]])
        points = (np.asarray(cv2.KeyPoint.convert(kept)) + 0.5) * np.divide(image.shape[1::-1], grey.shape[::-1])
        return cls(points.astype(np.float32), np.asarray(descriptors, np.uint8), max(image.shape))

    def shared_with(self, other: Features) -> Floats | None:
        """(2, K, 2): the points of one plane in this picture and in the other, if there are enough."""
        if min(len(self.points), len(other.points)) < _LEAST_SHARED:
            return None
        ours, theirs = (np.unpackbits(one.descriptors, axis=1).astype(np.float32) - 0.5 for one in (self, other))
        likeness = ours @ theirs.T  # the bits that differ are 128 less twice this
        rows, nearest = np.arange(len(ours)), likeness.argmax(axis=1)
        best, likeness[rows, nearest] = likeness[rows, nearest], -64
        rows = rows[64 - best < _RATIO * (64 - likeness.max(axis=1))]
        rows = rows[np.argsort(-best[rows], kind="stable")]
        rows = rows[np.sort(np.unique(nearest[rows], return_index=True)[1])]
        if len(rows) < _LEAST_SHARED:
            return None
        pairs = np.array([self.points[rows], other.points[nearest[rows]]], float)
        _, fits = cv2.findHomography(pairs[0], pairs[1], cv2.USAC_PROSAC, _SLACK * other.side_px, maxIters=2000)
        return pairs[:, fits.ravel() > 0] if fits is not None and fits.sum() >= _LEAST_SHARED else None
