"""Many cameras as arrays, in metres from one origin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vantage.geometry import earth
from vantage.geometry.camera import Camera, Floats, axes_of

type Indices = NDArray[np.intp]

FIELDS = ("east_m", "north_m", "height_m", "pitch_deg", "roll_deg", "yaw_deg", "lean_deg")
EAST, NORTH, HEIGHT, PITCH, ROLL, YAW, LEAN = range(len(FIELDS))


@dataclass(frozen=True)
class Poses:
    """What is unknown is NaN.

    Attributes:
        values: (N, 7), in the order of FIELDS.
        focal_px, sizes: (N,) and (N, 2).
        origin: a longitude and a latitude.
    """

    values: Floats
    focal_px: Floats
    sizes: Floats
    origin: Floats

    @classmethod
    def of(cls, cameras: Sequence[Camera]) -> Self:
        values = np.array([[getattr(camera, name) for name in FIELDS] for camera in cameras], float)
        places = earth.to_degrees([camera.origin for camera in cameras], values[:, :HEIGHT])
        known = places[np.isfinite(places).all(axis=1)]
        origin = known[len(known) // 2] if len(known) else places[0]
        values[:, :HEIGHT], values[:, ROLL] = earth.to_metres(origin, places), np.nan_to_num(values[:, ROLL])
        lenses, sizes = zip(*((camera.focal_px, camera.size) for camera in cameras), strict=True)
        return cls(values, np.array(lenses), np.array(sizes, float), origin)

    def __len__(self) -> int:
        return len(self.values)

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=values)

    def wrapped(self) -> Floats:
        """The values, with each yaw above -180 and up to 180."""
        values = self.values.copy()
        values[:, YAW] = 180 - (180 - values[:, YAW]) % 360
        return values

    def cameras(self, like: Sequence[Camera]) -> list[Camera]:
        """Those cameras, with these poses."""
        values, (longitude, latitude) = self.wrapped(), self.origin.tolist()
        return [
            replace(camera, origin=(longitude, latitude), **dict(zip(FIELDS, row, strict=True)))
            for camera, row in zip(like, values.tolist(), strict=True)
        ]

    @cached_property
    def axes(self) -> Floats:
        return axes_of(self.values[:, PITCH:])

    @property
    def positions(self) -> Floats:
        return self.values[:, :PITCH]

    def rays(self, cameras: Indices, points: Floats) -> Floats:
        """As `Camera.rays`, for (M, K, 2) pixels of (M,) cameras."""
        slopes = (points - self.sizes[cameras, None] / 2) / self.focal_px[cameras, None, None]
        return slopes @ self.axes[cameras, :2] + self.axes[cameras, 2:]

    def project(self, cameras: Indices, points: Floats) -> Floats:
        """From (M, K, 3) metres to pixels."""
        seen = (points - self.positions[cameras, None]) @ self.axes[cameras].mT
        slopes = seen[..., :2] / seen[..., 2:].clip(0.01)
        return slopes * self.focal_px[cameras, None, None] + self.sizes[cameras, None] / 2

    def lacks(self, camera: int) -> list[str]:
        """What a map needs of it and it does not have, by the conditions' names."""
        values = *self.values[camera, [EAST, HEIGHT, PITCH, YAW]], self.focal_px[camera]
        names = "position", "altitude_m", "pitch_deg", "yaw_deg", "hfov_deg"
        return [name for name, value in zip(names, values, strict=True) if np.isnan(value)]
