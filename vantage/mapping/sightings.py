"""What is kept of each frame's objects until its clip or its survey is whole."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import cv2
import numpy as np
import supervision as sv
from numpy.typing import NDArray

from vantage.geometry.camera import Floats
from vantage.media.images import Pixels, resize

type Ints = NDArray[np.int64]

_PICTURE_PX = 72
_GRID = np.linspace(0.3, 0.7, 4)


@dataclass(frozen=True)
class Sightings:
    """One row a box. `frames` count from 0, and `colours` are RGB. One that `is_cut` touches the frame's edge."""

    frames: Ints
    tracks: Ints
    corners: Floats
    scores: Floats
    labels: Ints
    colours: Floats
    is_cut: NDArray[np.bool_]
    thresholds: Floats

    @classmethod
    def of(cls, found: sv.Detections, image: Pixels, thresholds: Floats | float = 0.0) -> Self:
        """In frame 0, and each a track of its own."""
        corners, scores, labels = (
            found.xyxy.astype(float),
            np.asarray(found.confidence, float),
            np.asarray(found.class_id),
        )
        is_cut, tracks = (
            ((corners[:, :2] < 2) | (corners[:, 2:] > np.subtract(image.shape[1::-1], 2))).any(axis=1),
            np.arange(len(found)),
        )
        return cls(
            0 * tracks, tracks, corners, scores, labels, _colours(corners, image), is_cut, 0 * scores + thresholds
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def is_strong(self) -> NDArray[np.bool_]:
        return self.scores >= self.thresholds

    @property
    def qualities(self) -> Floats:
        """How well each shows its object."""
        return self.scores * np.where(self.is_cut, 0.05, 1)


@dataclass(frozen=True, order=True)
class Picture:
    """A small JPEG of an object. The better of two is the greater."""

    quality: float = 0.0
    jpeg: bytes = b""

    @classmethod
    def of(cls, corners: Floats, quality: float, image: Pixels) -> Self:
        middle, half = (corners[:2] + corners[2:]) / 2, max(8, 0.65 * (corners[2:] - corners[:2]).max())
        (left, top), (right, bottom) = np.clip([middle - half, middle + half], 0, image.shape[1::-1]).astype(int)
        if not (part := image[top:bottom, left:right]).size:
            return cls()
        scale = min(1, _PICTURE_PX / max(part.shape))
        small = resize(part, max(1, round(part.shape[1] * scale)), max(1, round(part.shape[0] * scale)))
        return cls(quality, cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())


def _colours(corners: Floats, image: Pixels) -> Floats:
    """The mean of each box's middle."""
    x, y = (
        (corners[:, axis, None] + _GRID * (corners[:, axis + 2] - corners[:, axis])[:, None])
        .clip(0, side - 1)
        .astype(int)
        for axis, side in enumerate(image.shape[1::-1])
    )
    return image[y[:, :, None], x[:, None]].mean(axis=(1, 2))


def rows_by(keys: Ints) -> list[NDArray[np.intp]]:
    """The rows of each key, in order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
