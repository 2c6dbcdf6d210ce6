"""A step's crops, as tensors of fixed shapes."""

from typing import NamedTuple

from torch import Tensor

NOISES = 64  # patterns to choose from


class Batch(NamedTuple):
    """Each has a row for each of B crops.

    Attributes:
        windows: (B, W, W, 3) RGB bytes around each crop, not yet warped.
        warps: (B, 2, 3) from a crop's coordinates to its window's, both from -1 to 1.
        bounds: (B, 4) the frame's left, top, right and bottom in the window's coordinates.
        looks: (B, 7) gamma, contrast, brightness, saturation, noise, which noise, and the blur's sigma in pixels.
        boxes: (B, M, 4) in the crop's pixels.
        labels: (B, M). A region to ignore has IGNORE, and so has the padding, whose boxes are empty.
        told: (B, bands, 4) as `vantage.geometry.telling.tell` gives it, with the errors and gaps of a real log.
        scales: (B, 2) whether the scale at the crop's centre is known, and its true logarithm.
        nuisances: (B, heads).
    """

    windows: Tensor
    warps: Tensor
    bounds: Tensor
    looks: Tensor
    boxes: Tensor
    labels: Tensor
    told: Tensor
    scales: Tensor
    nuisances: Tensor
