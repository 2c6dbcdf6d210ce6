"""Detectron2's INPUT keys, as both projects apply them."""

import torch
from detectron2.config import CfgNode

from vantage.errors import choose
from vantage.media.images import Pixels


def to_tensor(image: Pixels, order: str) -> torch.Tensor:
    """From (H, W, 3) RGB to (3, H, W) in INPUT.FORMAT."""
    step = choose("INPUT.FORMAT", order, {"RGB": 1, "BGR": -1})
    return torch.from_numpy(image[:, :, ::step].transpose(2, 0, 1).copy())


def flip_axes(cfg: CfgNode) -> tuple[int, ...]:
    """0 is x."""
    axes: dict[str, tuple[int, ...]] = {"none": (), "horizontal": (0,), "vertical": (1,)}
    return choose("INPUT.RANDOM_FLIP", cfg.INPUT.RANDOM_FLIP, axes)
