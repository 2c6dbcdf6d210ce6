"""Where rays meet the ground, which is flat or follows a terrain model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from vantage.errors import InputError
from vantage.geometry.camera import Floats
from vantage.geometry.poses import HEIGHT, Indices, Poses
from vantage.media.rasters import read_heights, require_terrain

LEAST_DESCENT = 0.05  # a ray within three degrees of the horizon says nothing of where it lands
_AROUND_M = 1000
_MOST_CELLS = 2048  # on a side
_STRIDES, _HALVINGS = 16, 12


@dataclass(frozen=True)
class Ground:
    """
    Attributes:
        height_m: of flat ground, above the take-off point.
        terrain: a raster of heights in metres, in place of that.
        takeoff_m: the take-off point's height in that raster.
    """

    height_m: float = 0.0
    terrain: Path | None = None
    takeoff_m: float | None = None

    def __post_init__(self) -> None:
        if self.terrain:
            require_terrain(self.terrain)
            if self.takeoff_m is None:
                raise InputError("--terrain needs --takeoff-elevation: the take-off point's height in that model.")

    def under(self, poses: Poses) -> Surface:
        places = poses.values[:, :HEIGHT]
        if not self.terrain or np.isnan(places).all():
            return Surface(np.full((1, 1), self.height_m), np.zeros(2))
        low, high = np.nanmin(places, axis=0) - _AROUND_M, np.nanmax(places, axis=0) + _AROUND_M
        cell = max(1.0, float((high - low).max()) / _MOST_CELLS)
        heights = read_heights(self.terrain, poses.origin, low, high, cell) - (self.takeoff_m or 0)
        if np.isnan(heights).all():
            return Surface(np.full((1, 1), np.nan), np.zeros(2))
        return Surface(heights, np.array([low[0], high[1]]), cell)


@dataclass(frozen=True)
class Surface:
    """Heights above the take-off point, in rows from north to south. A single one holds everywhere."""

    heights: Floats
    corner: Floats
    cell_m: float = 1.0

    def depths(self, poses: Poses, cameras: Indices, rays: Floats) -> Floats:
        """How far along each of (M, K, 3) rays of (M,) cameras it is first met. NaN if it is not, or is not known."""
        starts, descent = poses.positions[cameras, None], -rays[..., 2]
        descent = np.where(descent > LEAST_DESCENT, descent, np.nan)
        far = (starts[..., 2] - np.fmin.reduce(self.heights, axis=None)) / descent
        if self.heights.size == 1:
            return np.where(far > 0, far, np.nan)

        def clearance(depths: Floats) -> Floats:
            points = starts + rays * depths[..., None]
            cells = np.moveaxis((points[..., :2] - self.corner)[..., ::-1] * (-1, 1) / self.cell_m - 0.5, -1, 0)
            return points[..., 2] - ndimage.map_coordinates(
                self.heights, np.nan_to_num(cells, nan=-9), order=1, cval=np.nan
            )

        near = np.maximum((starts[..., 2] - np.nanmax(self.heights)) / descent, 0)
        step = (far - near) / _STRIDES
        for turn in range(_STRIDES + _HALVINGS):
            step = step / 2 if turn >= _STRIDES else step
            near = np.where(clearance(near + step) <= 0, near, near + step)
        return np.where((np.abs(clearance(near)) < 1) & (near > 0), near, np.nan)
