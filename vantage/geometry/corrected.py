"""Cameras after their pictures have had a say."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vantage.geometry.camera import Floats
from vantage.geometry.ground import Surface
from vantage.geometry.poses import HEIGHT, PITCH, YAW, Poses

GPS_M = 1.5  # on each axis, without RTK
_LOGGED_DEG, _ESTIMATED_DEG = 1.0, 2.0


@dataclass(frozen=True)
class Corrected:
    """
    Attributes:
        is_estimated: (N, 2), whether the pitch and the yaw come from the pictures alone.
        position_m: the standard deviation of a camera's position, on each axis.
        notes: sentences on what was corrected, and what could not be.
    """

    poses: Poses
    surface: Surface
    is_estimated: NDArray[np.bool_]
    position_m: float
    notes: list[str]

    @classmethod
    def of(cls, logged: Poses, poses: Poses, surface: Surface, notes: list[str]) -> Self:
        """A GPS track that the pictures had to move far is not to be trusted as much as usual."""
        moves = (poses.values - logged.values)[:, :HEIGHT]
        moves = moves[np.isfinite(moves)]
        is_estimated = (np.isnan(logged.values) & ~np.isnan(poses.values))[:, [PITCH, YAW]]
        return cls(poses, surface, is_estimated, max(GPS_M, float(moves.std()) if len(moves) else 0), notes)

    @cached_property
    def angles_deg(self) -> Floats:
        """(N,) the standard deviation of each camera's angles."""
        return np.where(self.is_estimated.any(axis=1), _ESTIMATED_DEG, _LOGGED_DEG)

    def estimated(self, camera: int) -> list[str]:
        return [name for name, is_so in zip(("pitch_deg", "yaw_deg"), self.is_estimated[camera], strict=True) if is_so]
