"""Points that two pictures of the ground share, whichever way each is turned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.geometry.camera import Floats
from vantage.media.images import Pixels, resize

_SIDE_PX = 800
_POINTS, _CELLS = 1000, 6  # they are shared out among so many cells on a side
_PIXELS_A_POINT, _LEAST_PX = 400, 64
_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 88]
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
    """ORB's, which are quick, with (N, 2) points in the pixels of a picture of that `size`.

    Attributes:
        descriptors: bits, or unit vectors.
        jpeg: the picture, small and grey, from which `finer` ones can be found.
    """

    points: NDArray[np.float32]
    descriptors: NDArray[np.uint8] | NDArray[np.float32]
    size: tuple[int, int]
    jpeg: bytes = b""

    @classmethod
    def of(cls, image: Pixels) -> Self:
        grey = np.asarray(cv2.createCLAHE(4, (4, 4)).apply(small_grey(image, _SIDE_PX)), np.uint8)
        size = image.shape[1], image.shape[0]
        count = min(_POINTS, grey.size // _PIXELS_A_POINT)
        orb = cv2.ORB.create(4 * count, 1.3, 3, 16, scoreType=cv2.ORB_FAST_SCORE, fastThreshold=8)
        if min(grey.shape) <= _LEAST_PX:
            return cls._found((), None, grey, size)
        kept, descriptors = orb.compute(grey, _evenly(orb.detect(grey, None), grey, count))
        return replace(
            cls._found(kept, descriptors, grey, size), jpeg=cv2.imencode(".jpg", grey, _QUALITY)[1].tobytes()
        )

    def finer(self) -> Self:
        """SIFT's, which take several times as long and match where the texture is faint."""
        if not self.jpeg:
            return self
        grey = np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
        sift = cv2.SIFT.create(contrastThreshold=0.01)
        kept, descriptors = sift.compute(grey, _evenly(sift.detect(grey, None), grey, 2 * _POINTS))
        roots = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1)) if kept else None
        return self._found(kept, roots, grey, self.size)

    @classmethod
    def _found(cls, kept: Sequence[cv2.KeyPoint], descriptors: Any, grey: Pixels, size: tuple[int, int]) -> Self:
        points = (np.reshape([point.pt for point in kept], (-1, 2)) + 0.5) * np.divide(size, grey.shape[::-1])
        return cls(points.astype(np.float32), np.empty((0, 32), np.uint8) if descriptors is None else descriptors, size)

    def _vectors(self) -> NDArray[np.float32]:
        if self.descriptors.dtype != np.uint8:
            return np.asarray(self.descriptors, np.float32)
        return (np.unpackbits(np.asarray(self.descriptors, np.uint8), axis=1).astype(np.float32) - 0.5) / 8

    def shared_with(self, other: Features) -> Floats | None:
        """(2, K, 2): the points of one plane in this picture and in the other, if there are enough."""
        if min(len(self.points), len(other.points)) < _LEAST_SHARED:
            return None
        likeness = self._vectors() @ other._vectors().T
        rows, nearest = np.arange(len(likeness)), likeness.argmax(axis=1)
        best, likeness[rows, nearest] = likeness[rows, nearest], -1
        rows = rows[1 - best < _RATIO * (1 - likeness.max(axis=1))]
        rows = rows[np.argsort(-best[rows], kind="stable")]
        rows = rows[np.sort(np.unique(nearest[rows], return_index=True)[1])]
        if len(rows) < _LEAST_SHARED:
            return None
        pairs = np.array([self.points[rows], other.points[nearest[rows]]], float)
        _, fits = cv2.findHomography(pairs[0], pairs[1], cv2.USAC_PROSAC, _SLACK * max(other.size), maxIters=2000)
        return pairs[:, fits.ravel() > 0] if fits is not None and fits.sum() >= _LEAST_SHARED else None


def _evenly(found: Sequence[cv2.KeyPoint], grey: Pixels, count: int) -> list[cv2.KeyPoint]:
    """The strongest of each part of the picture. Trees have the strongest of all, and would take every place."""
    if not found:
        return []
    column, row = (np.asarray(cv2.KeyPoint.convert(found)) * _CELLS // grey.shape[::-1]).T
    order = np.lexsort(([-point.response for point in found], cells := row * _CELLS + column))
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return [found[index] for index in order[np.argsort(rank, kind="stable")[:count]].tolist()]
