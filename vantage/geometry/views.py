"""Parts of a frame, resized for a model."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vantage.errors import InputError
from vantage.geometry.camera import Floats, Size
from vantage.limits import MAX_VIEWED_PIXELS
from vantage.media.images import Pixels, resize

type Box = tuple[int, int, int, int]

_MOST_SCALE = 32
_GRID_PX = 32  # views start on the network's own grid, so that an object looks the same from each


@dataclass(frozen=True)
class View:
    """Boxes are left, top, right, bottom.

    Attributes:
        region: the part of the frame that it shows.
        size: the width and height that this is resized to.
        core: the part of the region that it answers for, where views overlap.
        told: the bytes of what a detector is told of it, if anything.
    """

    region: Box
    size: Size
    core: Box
    told: bytes = b""

    @property
    def scales(self) -> Floats:
        """Its pixels for each of the frame's, across and down."""
        return np.divide(self.size, np.subtract(self.region[2:], self.region[:2]))

    def cut(self, image: Pixels, antialias: bool = True) -> Pixels:
        left, top, right, bottom = self.region
        return resize(image[top:bottom, left:right], *self.size, antialias)

    def to_frame(self, boxes: ArrayLike) -> Floats:
        return np.asarray(boxes) / np.tile(self.scales, 2) + np.tile(self.region[:2], 2)

    def from_frame(self, boxes: ArrayLike) -> Floats:
        return (np.asarray(boxes) - np.tile(self.region[:2], 2)) * np.tile(self.scales, 2)


def require_scale(scale: float | None) -> float | None:
    """One that the user states."""
    if scale is not None and not 1 / _MOST_SCALE <= scale <= _MOST_SCALE:
        raise InputError(f"The scale is {scale:g}, but must be from 1/{_MOST_SCALE} to {_MOST_SCALE}.")
    return scale


def scaled_size(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def whole_view(size: Size, scale: float) -> View:
    return View((0, 0, *size), scaled_size(size, scale), (0, 0, *size))


def tiled_views(size: Size, scale: float, most: Size, overlap: int, rows: tuple[int, int] | None = None) -> list[View]:
    """As few as cover a frame at that scale, all of one size. Their cores hold each pixel once.

    Args:
        most, overlap: the largest that a view may be, and the least that neighbours share, in the views' pixels.
        rows: the first row to cover and the one after the last, if not all are wanted.
    """
    if math.prod(size) * scale**2 > MAX_VIEWED_PIXELS:
        raise InputError(f"At a scale of {scale:.3g}, a frame is over {MAX_VIEWED_PIXELS // 10**6:,} megapixels.")
    across = _spans((0, size[0]), size[0], scale, most[0], overlap)
    down = _spans(rows or (0, size[1]), size[1], scale, most[1], overlap)
    return [
        View((x.start, y.start, x.end, y.end), (x.length, y.length), (x.first, y.first, x.last, y.last))
        for y, x in itertools.product(down, across)
    ]


@dataclass(frozen=True)
class _Span:
    start: int
    end: int
    length: int  # once resized
    first: int  # of the core
    last: int


def _spans(core: tuple[int, int], frame: int, scale: float, most: int, overlap: int) -> list[_Span]:
    margin = math.ceil(overlap / 2 / scale)
    low, high = max(0, core[0] - margin), min(frame, core[1] + margin)
    if (length := max(1, round((high - low) * scale))) <= most:
        return [_Span(low, high, length, *core)]
    grid = _GRID_PX if most >= 8 * _GRID_PX else 1
    overlap = grid * math.ceil(min(overlap, most / 2) / grid)
    count = math.ceil((length - overlap) / ((most - overlap) // grid * grid))
    step = grid * math.ceil((length - overlap) / count / grid)
    side = min(high - low, max(1, round((step + overlap) / scale)))
    starts = sorted({min(low + round(index * step / scale), high - side) for index in range(count - 1)} | {high - side})
    seams = [core[0], *((after + before + side) // 2 for before, after in itertools.pairwise(starts)), core[1]]
    return [_Span(start, start + side, step + overlap, *seams[i : i + 2]) for i, start in enumerate(starts)]
