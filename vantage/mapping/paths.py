"""A track on the ground: its smooth path, its speed, and whether it moves at all."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from vantage.geometry.camera import Floats
from vantage.mapping.sightings import Ints

_SMOOTHING_S = 0.3
_BOX_SHARE, _BOX_M = 0.06, 0.1  # how far a box's middle strays, as a share of its length and besides
_ANY_SPEED = 8.0  # metres a second; what is believed of a velocity that has not been seen
_CREEP = 0.25  # metres a second that the camera's own errors can give a still object,
_CREEP_SHARE = 0.1  # or this much of its length in a second,
_CREEP_S = 6.0  # for so long


@dataclass(frozen=True)
class Path:
    """One row a sighting.

    Attributes:
        places, velocities: (N, 2), in metres and seconds.
        doubts: (N,) the standard deviation of each velocity.
    """

    times: Floats
    places: Floats
    velocities: Floats
    doubts: Floats
    weights: Floats
    length_m: float

    @classmethod
    def of(
        cls, frames: Ints, times: Floats, places: Floats, weights: Floats, length_m: float, interval_s: float
    ) -> Self:
        """By a straight line through the neighbours of each sighting. `weights` are up to 1."""
        since, middle = (times - times[0])[:, None], np.average(places, axis=0, weights=weights)
        terms = np.zeros((frames[-1] - frames[0] + 1, 7))
        terms[frames - frames[0]] = weights[:, None] * np.hstack(
            [since**0, since, since**2, places - middle, (places - middle) * since]
        )
        width = max(1, _SMOOTHING_S / interval_s)
        sums = gaussian_filter1d(terms, width, axis=0, mode="constant")[frames - frames[0]] * width * (2 * np.pi) ** 0.5
        count, (when, square, where, product) = sums[:, :1], np.hsplit(sums[:, 1:] / sums[:, :1], [1, 2, 4])
        noise = _stray(length_m) ** 2 / count
        spread = square - when**2 + noise / _ANY_SPEED**2
        velocities = (product - when * where) / spread
        return cls(
            times,
            middle + where + velocities * (since - when),
            velocities,
            np.sqrt(noise / spread)[:, 0],
            weights,
            length_m,
        )

    @property
    def speeds(self) -> Floats:
        return np.linalg.norm(self.velocities, axis=1)

    def is_still(self, angles_deg: float) -> bool:
        """Whether it stays as near one place as a partly hidden box would, under a camera that is so unsure."""
        is_good = self.weights >= 0.3 * self.weights.max()
        low, high = np.quantile(self.places[is_good], [0.05, 0.95], axis=0)
        slack = 2.5 * _stray(self.length_m) * (1 if self.weights.max() > 0.1 else 2)
        creep = angles_deg * max(_CREEP, _CREEP_SHARE * self.length_m)
        return bool(np.linalg.norm(high - low) < slack + creep * min(np.ptp(self.times[is_good]), _CREEP_S))


def _stray(length_m: float) -> float:
    return _BOX_M + _BOX_SHARE * length_m
