"""A pinhole camera on a level gimbal."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vantage.synthetic.textures import Floats


@dataclass(frozen=True)
class Camera:
    """
    Attributes:
        heading: radians, anticlockwise from x.
        pitch_deg: 0 is level, -90 straight down.
        field_deg: the horizontal field of view.
        size: width and height in pixels.
    """

    position: tuple[float, float, float]
    heading: float
    pitch_deg: float
    field_deg: float
    size: tuple[int, int]

    @property
    def focal_px(self) -> float:
        return self.size[0] / 2 / math.tan(math.radians(self.field_deg) / 2)

    @cached_property
    def axes(self) -> NDArray[np.float64]:
        """Right, down and forward, as rows."""
        pitch, cos, sin = math.radians(self.pitch_deg), math.cos(self.heading), math.sin(self.heading)
        right, forward = (sin, -cos, 0), (cos * math.cos(pitch), sin * math.cos(pitch), math.sin(pitch))
        return np.array([right, np.cross(forward, right), forward])

    def rays(self) -> Floats:
        """(3, H, W), through the pixels' centres. Each advances one metre in depth."""
        x, y = ((np.arange(side, dtype=np.float32) + 0.5 - side / 2) / self.focal_px for side in self.size)
        right, down, forward = self.axes.astype(np.float32)[:, :, None, None]
        return (right * x + forward) + down * y[:, None]

    def project(self, points: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """From (..., 3) to (..., 2) pixels and to depths. A point behind the camera lands far out on its own side."""
        seen = (points - self.position) @ self.axes.T
        return seen[..., :2] / seen[..., 2:].clip(0.01) * self.focal_px + np.divide(self.size, 2), seen[..., 2]
