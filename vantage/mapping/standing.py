"""Where on the ground a box's object stands, how large it is, and how sure that is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vantage.geometry.camera import Floats
from vantage.geometry.corrected import Corrected
from vantage.geometry.poses import HEIGHT, Indices

# The height that goes with a length: a person, a car, a lorry.
_LENGTHS_M, _HEIGHTS_M = (2.0, 4.5, 7.5), (1.7, 1.3, 3.0)
_GROUND_M = 1.0  # how well the camera's height above the ground is known
_BOX_SHARE = 0.08


@dataclass(frozen=True)
class Standing:
    """One row a box. What its camera does not tell is NaN.

    Attributes:
        places: (M, 2) metres east and north, of the middle of the ground that the object covers.
        sizes: (M, 2) the box's width and height in metres, at the object's distance.
        errors: (M,) the place's standard deviation on each axis.
    """

    places: Floats
    sizes: Floats
    errors: Floats

    @classmethod
    def of(cls, corrected: Corrected, frames: Indices, corners: Floats) -> Self:
        """A box's middle shows the object at half its height, so its foot is below where that ray is so high."""
        poses, middles = corrected.poses, (corners[:, :2] + corners[:, 2:]) / 2
        rays = poses.rays(frames, middles[:, None])
        depths, rays = corrected.surface.depths(poses, frames, rays)[:, 0], rays[:, 0]
        angles = (corners[:, 2:] - corners[:, :2]) / poses.focal_px[frames, None]
        stretch = np.hypot(1, np.linalg.norm(middles - poses.sizes[frames] / 2, axis=1) / poses.focal_px[frames])
        sine = -rays[:, 2] / stretch
        cosine = np.sqrt(np.maximum(1 - sine**2, 1e-6))

        on_ground = angles * depths[:, None]
        heights = np.minimum(np.interp(on_ground.max(axis=1), _LENGTHS_M, _HEIGHTS_M), on_ground[:, 1] / cosine)
        depths = np.maximum(depths + heights / 2 / rays[:, 2], depths / 2)
        places, sizes = poses.values[frames, :HEIGHT] + rays[:, :2] * depths[:, None], angles * depths[:, None]

        aim = np.radians(corrected.angles_deg[frames]) * depths * stretch
        along, across = np.hypot(aim, _GROUND_M * cosine) / sine, aim
        errors = np.sqrt(corrected.position_m**2 + (along**2 + across**2) / 2 + (_BOX_SHARE * sizes.max(axis=1)) ** 2)
        return cls(places, sizes, errors)
