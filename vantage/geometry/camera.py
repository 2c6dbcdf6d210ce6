"""A pinhole camera above flat ground."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vantage.geometry import earth

type Floats = NDArray[np.float64]
type Size = tuple[int, int]

# A user's own columns come before the log's, whose names are the last.
_LONGITUDES = ("lon", "lng", "long", "longitude_deg", "gps_longitude", "gpslongitude", "longitude")
_LATITUDES = ("lat", "latitude_deg", "gps_latitude", "gpslatitude", "latitude")


@dataclass(frozen=True)
class Camera:
    """What is unknown is NaN, and so is whatever follows from it. An unknown roll counts as level.

    The world's axes are east, north and up, in metres. Pixels count from the frame's top left corner.

    Attributes:
        size: the frame's width and height in pixels.
        hfov_deg: the angle between its left and right edges, zoom included.
        height_m: above the ground.
        pitch_deg: 0 is level, and -90 straight down.
        roll_deg: positive with the right side down.
        yaw_deg: clockwise from north.
        lean_deg: a last turn towards the frame's right. Looking straight down, no other angle tilts it sideways.
        origin: the longitude and latitude that `east_m` and `north_m` count from.
    """

    size: Size
    hfov_deg: float = math.nan
    height_m: float = math.nan
    pitch_deg: float = math.nan
    roll_deg: float = math.nan
    yaw_deg: float = math.nan
    east_m: float = math.nan
    north_m: float = math.nan
    lean_deg: float = 0.0
    origin: tuple[float, float] = field(default=(math.nan, math.nan), repr=False)

    @classmethod
    def of(cls, conditions: Mapping[str, Any], size: Size) -> Self:
        def number(*names: str) -> float:
            return next((float(one) for one in map(conditions.get, names) if isinstance(one, Real)), math.nan)

        hfov, height, pitch, roll, yaw = map(number, ("hfov_deg", "altitude_m", "pitch_deg", "roll_deg", "yaw_deg"))
        longitude, latitude = number(*_LONGITUDES), number(*_LATITUDES)
        offset = 0.0 if abs(latitude) <= 90 and abs(longitude) <= 360 else math.nan
        return cls(size, hfov, height, pitch, roll, yaw, offset, offset, 0.0, (longitude + offset, latitude + offset))

    @property
    def focal_px(self) -> float:
        return self.size[0] / 2 / math.tan(math.radians(self.hfov_deg) / 2)

    @property
    def position(self) -> tuple[float, float, float]:
        return self.east_m, self.north_m, self.height_m

    @property
    def centre(self) -> Floats:
        return np.divide(self.size, 2)

    @cached_property
    def axes(self) -> Floats:
        """Right, down and forward, as rows. Their last column needs no yaw."""
        return axes_of(np.array([self.pitch_deg, np.nan_to_num(self.roll_deg), self.yaw_deg, self.lean_deg]))

    def rays(self, points: ArrayLike) -> Floats:
        """From (..., 2) pixels to (..., 3) directions, each of which advances one metre in depth."""
        offsets = np.asarray(points) - self.centre
        slopes = np.where(offsets == 0, 0, offsets / self.focal_px)  # the centre's needs no lens
        return slopes @ self.axes[:2] + self.axes[2]

    def pixel_rays(self) -> NDArray[np.float32]:
        """The `rays` through all the pixels' centres, as (3, H, W)."""
        x, y = ((np.arange(side, dtype=np.float32) + 0.5 - side / 2) / self.focal_px for side in self.size)
        right, down, forward = self.axes.astype(np.float32)[:, :, None, None]
        return (right * x + forward) + down * y[:, None]

    def descent(self, points: ArrayLike) -> Floats:
        """The metres that each pixel's ray falls for one of depth. It is negative above the horizon."""
        return -self.rays(points)[..., 2]

    def depth(self, points: ArrayLike) -> Floats:
        """How far the ground at each pixel is, along the camera's axis. It is infinite above the horizon."""
        with np.errstate(divide="ignore"):
            return self.height_m / np.maximum(self.descent(points), 0)

    def metres_per_pixel(self, points: ArrayLike) -> Floats:
        """Across the line of sight, for an object that stands at each pixel."""
        return self.depth(points) / self.focal_px

    def to_ground(self, points: ArrayLike) -> Floats:
        """From (..., 2) pixels to (..., 2) metres east and north. NaN above the horizon."""
        depth = self.depth(points)
        return self.rays(points)[..., :2] * np.where(np.isinf(depth), np.nan, depth)[..., None] + self.position[:2]

    def to_earth(self, points: ArrayLike) -> Floats:
        """From (..., 2) pixels to (..., 2) longitude and latitude. NaN above the horizon."""
        return earth.to_degrees(self.origin, self.to_ground(points))

    def project(self, points: ArrayLike) -> tuple[Floats, Floats]:
        """From (..., 3) metres to (..., 2) pixels and to depths. A point behind the camera lands far out."""
        seen = (np.asarray(points) - self.position) @ self.axes.T
        return seen[..., :2] / seen[..., 2:].clip(0.01) * self.focal_px + self.centre, seen[..., 2]


def axes_of(angles: Floats) -> Floats:
    """From (..., 4) pitch, roll, yaw and lean in degrees to (..., 3, 3) `Camera.axes`."""
    radians = np.radians(np.moveaxis(angles, -1, 0))
    (sin_pitch, sin_roll, sin_yaw, sin_lean), (cos_pitch, cos_roll, cos_yaw, cos_lean) = (
        np.sin(radians),
        np.cos(radians),
    )
    right = np.array([cos_yaw, -sin_yaw, np.zeros_like(cos_yaw)])
    down = np.array([sin_yaw * sin_pitch, cos_yaw * sin_pitch, -cos_pitch])
    forward = np.array([sin_yaw * cos_pitch, cos_yaw * cos_pitch, sin_pitch])
    right, down = cos_roll * right + sin_roll * down, cos_roll * down - sin_roll * right
    right, forward = cos_lean * right - sin_lean * forward, cos_lean * forward + sin_lean * right
    return np.moveaxis(np.array([right, down, forward]), (0, 1), (-2, -1))
