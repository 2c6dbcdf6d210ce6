"""What a detector is told of its camera, for each band of rows of the image that it is given."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vantage.geometry.camera import Camera, Floats
from vantage.geometry.ranging import Ranging, log_terms

type Told = NDArray[np.float32]  # (..., bands, 4), as `tell` gives it

BAND_PX = 16
SUBJECTS = ("scale", "angle")  # each has two of the four numbers
_MOST_LOG_SCALE = 1.6


def sights(ranging: Ranging, camera: Camera, points: ArrayLike) -> Floats:
    """Two numbers for each of (N, 2) pixels, each NaN if it is unknown.

    The first is the logarithm of the ground that a pixel covers there, over what it does for the usual camera. The
    second is the cosine of the angle at which the camera looks down on that ground.
    """
    is_unknown = not ranging.knows(camera) or (math.isnan(log_terms(camera)[0]) and not math.isnan(ranging.height_m))
    coarseness = np.log(ranging.lens(camera) * ranging.distance(camera, points))
    descent = camera.descent(camera.centre if math.isnan(camera.hfov_deg) else points)
    slant = np.sqrt(1 - np.clip(descent, 0, 1) ** 2)
    return np.column_stack(np.broadcast_arrays(coarseness + (math.nan if is_unknown else 0), slant))


def tell(seen: Floats, log_zoom: ArrayLike) -> Told:
    """From (..., 2) `sights` to (..., 4): whether the scale is known, its logarithm, whether the angle is, its cosine.

    The scale is how many times larger than usual objects look, once the image is zoomed. What is unknown is 0.
    """
    scale, slant = np.clip(log_zoom - seen[..., 0], -_MOST_LOG_SCALE, _MOST_LOG_SCALE), seen[..., 1]
    return np.nan_to_num(np.stack([~np.isnan(scale), scale, ~np.isnan(slant), slant], axis=-1)).astype(np.float32)


def padded(told: Told | None, count: int, height: int) -> Told:
    """For that many images, once they are padded to that height. None tells nothing."""
    if told is None:
        return np.zeros((count, height // BAND_PX, 4), np.float32)
    return told[:, np.minimum(np.arange(height // BAND_PX), told.shape[1] - 1)]


def band_middles(height: int) -> Floats:
    """The middle row of each band of an image."""
    return (np.arange(math.ceil(height / BAND_PX)) + 0.5) * BAND_PX
