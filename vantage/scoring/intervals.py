"""95% intervals from resampling whole groups, because the frames of one flight are far from independent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from vantage.data.dataset import Record

MIN_GROUPS = 5
METHOD = "Intervals are 95%, from resampling whole groups (flights, sequences or dates)."
TOO_FEW = (
    f"An interval needs at least {MIN_GROUPS} groups, and rows marked “too few groups” have fewer. "
    "Name each frame's flight in the group column of conditions.csv, or score more flights."
)
_RESAMPLES = 400


@dataclass(frozen=True)
class Estimate:
    """`margin` is half the interval's width, or None if there are too few groups to tell."""

    value: float
    margin: float | None
    groups: int

    def interval(self, signed: bool = False) -> str:
        """A score stays within 0 to 100; a difference of two is `signed`."""
        if self.margin is None:
            return "too few groups"
        ends = np.clip([self.value - self.margin, self.value + self.margin], -100 if signed else 0, 100)
        return " to ".join(f"{end:+.1f}" if signed else f"{end:.1f}" for end in ends)

    @property
    def verdict(self) -> str:
        """Of a difference."""
        if self.margin is None or abs(self.value) <= self.margin:
            return "can't tell"
        return "better" if self.value > 0 else "worse"


def resample_groups(records: Sequence[Record]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Each frame's group as a number, and (resamples, groups), how often each is drawn.

    The draws are always the same, so two models' resamples are pairs. Frames without a group may all be
    from one flight, so they count as one.
    """
    numbers: dict[str | None, int] = {}
    groups = np.array([numbers.setdefault(record["group"], len(numbers)) for record in records], np.int64)
    rng, count = np.random.default_rng(0), len(numbers)
    return groups, np.array(
        [np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES)], "f4"
    )


def estimate(
    value: float, resampled: NDArray[np.floating], groups: int, seeds: Sequence[Sequence[float]] = ()
) -> Estimate:
    """Student's interval on the resamples' spread, which unlike their percentiles holds up with few groups.

    Args:
        seeds: each set of runs' scores. The uncertainty of their means is added, by Welch's rule.
    """
    if groups < MIN_GROUPS:
        return Estimate(value, None, groups)
    parts = [(np.nanvar(resampled) * groups / (groups - 1), groups - 1)]
    parts += [(np.var(scores, ddof=1) / len(scores), len(scores) - 1) for scores in seeds if len(scores) > 1]
    variances, freedoms = np.array(parts, float).T
    if not variances.any():
        return Estimate(value, 0.0, groups)
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return Estimate(value, float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum())), groups)
