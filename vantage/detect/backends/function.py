"""A Python function that returns supervision's detections."""

from collections.abc import Callable, Sequence

import numpy as np
import supervision as sv
from numpy.typing import ArrayLike, NDArray

from vantage.detect.detector import Found
from vantage.detect.spec import ModelSpec
from vantage.errors import InputError
from vantage.geometry.telling import Told
from vantage.media.images import Pixels

type Function = Callable[[Pixels], sv.Detections]

_MOST_CLASSES = 100_000


class FunctionDetector:
    """It is called with one (H, W, 3) RGB array at a time.

    Args:
        classes: the names that its `class_id` index. Without them, each class takes its `class_name`, or its number,
            when it is first seen.
    """

    def __init__(self, function: Function, classes: Sequence[str] = ()) -> None:
        self._function, self._classes, self._are_stated = function, list(classes), bool(classes)
        self.spec = ModelSpec(self._classes, scale=1.0)

    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        return Found.padded([self._detect(image) for image in images])

    def _detect(self, image: Pixels) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        if not isinstance(found := self._function(image), sv.Detections):
            raise InputError(f"The detector must return supervision's Detections, not {type(found).__name__}.")
        names = found.data.get("class_name")
        labels = found.class_id
        if labels is None:
            labels = np.array(
                [self._label(str(name)) for name in names] if names is not None else [0] * len(found), int
            )
        labels = labels.astype(np.int64)
        if len(labels) and not 0 <= labels.min() <= labels.max() < (
            len(self._classes) * self._are_stated or _MOST_CLASSES
        ):
            raise InputError(f"The detector gives class_id {labels.max()}, but has {len(self._classes)} classes.")
        if not self._are_stated:
            self._classes += map(str, range(len(self._classes), labels.max(initial=-1) + 1))
            for label, name in zip(labels, () if names is None else names, strict=False):
                self._classes[label] = str(name)
        return found.xyxy, np.ones(len(found)) if found.confidence is None else found.confidence, labels

    def _label(self, name: str) -> int:
        if name not in self._classes:
            if self._are_stated:
                raise InputError(f"The detector gives the class '{name}', which is not among the stated ones.")
            self._classes.append(name)
        return self._classes.index(name)
