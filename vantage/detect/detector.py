"""What the pipeline asks of a detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vantage.detect.spec import ModelSpec
from vantage.geometry.telling import Told

PADDING = -1
UNNAMED = "To choose or rename a function's classes, first state them: load_detector(function, classes=[...])."


@dataclass(frozen=True)
class Found:
    """A batch's detections, after the detector's own suppression, padded to one count.

    Attributes:
        boxes: (B, K, 4) left, top, right, bottom in the images' pixels.
        scores: (B, K).
        labels: (B, K) indices of the spec's classes, or PADDING. A higher one is of a class that nobody asked for.
    """

    boxes: NDArray[np.float32]
    scores: NDArray[np.float32]
    labels: NDArray[np.int64]

    @classmethod
    def padded(cls, images: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]]) -> Self:
        """From each image's boxes, scores and labels."""
        shape = len(images), max(np.size(scores) for _, scores, _ in images)
        found = cls(np.zeros((*shape, 4), np.float32), np.zeros(shape, np.float32), np.full(shape, PADDING))
        for row, (boxes, scores, labels) in enumerate(images):
            place = row, slice(np.size(scores))
            found.boxes[place], found.scores[place], found.labels[place] = np.reshape(boxes, (-1, 4)), scores, labels
        return found

    def rows(self) -> NDArray[np.float64]:
        """(B, K, 6): each box, its score and its label."""
        return np.dstack([self.boxes, self.scores, self.labels])


class Detector(Protocol):
    """A network with its own normalising, padding and decoding. It does not resize: the pipeline has."""

    spec: ModelSpec

    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        """For (B, H, W, 3) RGB views, every box that evaluation would score.

        Args:
            told: (B, bands, 4) what is known of each view's camera. Only a detector whose spec asks for it gets it.
        """
