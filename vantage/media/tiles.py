"""Cut a large frame into overlapping tiles."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vantage.media.images import Pixels

type Box = tuple[int, int, int, int]

_GRID_PX = 32  # tiles start on the network's own grid, so that an object looks the same from each


@dataclass(frozen=True)
class Tile:
    """Both are left, top, right, bottom in the frame. The cores share the frame out, each pixel to one."""

    box: Box
    core: Box

    def cut(self, image: Pixels) -> Pixels:
        return image[self.box[1] : self.box[3], self.box[0] : self.box[2]]


def tiles(size: Sequence[int], side: int, overlap: int) -> list[Tile]:
    """As few as cover a frame of that width and height, none much longer than `side`."""
    columns, rows = (_spans(length, side, overlap) for length in size)
    return [Tile((x[0], y[0], x[1], y[1]), (x[2], y[2], x[3], y[3])) for y, x in itertools.product(rows, columns)]


def _spans(length: int, side: int, overlap: int) -> list[Box]:
    count = max(1, math.ceil((length - overlap) / (side - overlap)))
    margin = _GRID_PX * math.ceil(overlap / 2 / _GRID_PX)
    seams = [_GRID_PX * round(seam / _GRID_PX) for seam in np.linspace(0, length, count + 1)[:-1].tolist()] + [length]
    return [(max(0, low - margin), min(length, high + margin), low, high) for low, high in itertools.pairwise(seams)]
