"""How large each class is on the ground, and lower scores for boxes that could hardly be that large."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vantage.geometry.camera import Camera, Floats
from vantage.geometry.ranging import Ranging

_LEAST_BOXES = 10
_LEAST_SPREAD = 0.25  # in octaves
_STRENGTH = 0.04
_ANY_SIZE = (1.0, np.inf)


@dataclass(frozen=True)
class Sizes:
    """A size is a box's mean side as the usual camera would show it, which is metres up to one factor.

    Attributes:
        by_class: for each name, the median size in pixels, and the spread of the sizes in octaves.
    """

    usual: Ranging
    by_class: Mapping[str, tuple[float, float]]

    @classmethod
    def fitted(cls, usual: Ranging, frames: Sequence[tuple[Camera, Floats]], classes: Sequence[str]) -> Self:
        """From each frame's camera, and its true boxes as rows of left, top, right, bottom and label."""
        known = [(camera, rows) for camera, rows in frames if usual.knows(camera)]
        octaves = np.concatenate([[], *(_octaves(usual, camera, rows) for camera, rows in known)])
        labels = np.concatenate([[], *(rows[:, -1] for _, rows in known)])
        own = {name: octaves[labels == label] for label, name in enumerate(classes)}
        return cls(
            usual,
            {
                name: (round(2 ** float(np.median(one)), 2), round(max(float(one.std()), _LEAST_SPREAD), 3))
                for name, one in own.items()
                if len(one) >= _LEAST_BOXES
            },
        )

    def plausibility(self, camera: Camera, rows: Floats, classes: Sequence[str], factor: float = 1.0) -> Floats:
        """From 0 to 1, for rows as above. It is 1 within one spread of the median, and wherever nothing is known."""
        if not self.usual.knows(camera):
            return np.ones(len(rows))
        table = np.array([*(self.by_class.get(name, _ANY_SIZE) for name in classes), _ANY_SIZE])
        median, spread = table[rows[:, -1].astype(int).clip(max=len(classes))].T
        off = abs(_octaves(self.usual, camera, rows) + np.log2(factor / median)) / spread
        return np.exp(-_STRENGTH * np.maximum(off - 1, 0) ** 2)


def _octaves(usual: Ranging, camera: Camera, rows: Floats) -> Floats:
    sides = np.sqrt((rows[:, 2:4] - rows[:, :2]).prod(axis=1).clip(1))
    return np.log2(sides * usual.lens(camera) * usual.distance(camera, (rows[:, :2] + rows[:, 2:4]) / 2))
