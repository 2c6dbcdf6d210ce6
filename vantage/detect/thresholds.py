"""The score from which a box counts, for each class."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vantage.detect.spec import ModelSpec


@dataclass(frozen=True)
class Thresholds:
    """`usual` is for the labels beyond `by_label`."""

    usual: float = 0.5
    by_label: tuple[float, ...] = ()

    @classmethod
    def of(cls, stated: float | Thresholds | None, spec: ModelSpec | None = None) -> Thresholds:
        """Unless one is stated, those that are stored with the model."""
        if stated is not None:
            return stated if isinstance(stated, Thresholds) else cls(stated)
        return cls(by_label=tuple(spec.thresholds.get(name, cls.usual) for name in spec.classes) if spec else ())

    def __call__(self, labels: ArrayLike | None) -> NDArray[np.float64]:
        return np.array([*self.by_label, self.usual])[np.minimum(np.asarray(labels, np.int64), len(self.by_label))]
