"""The map of a backbone in which the nuisances are to be hidden."""

import math
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.modeling import Backbone
from detectron2.structures import ImageList
from torch import Tensor

import vantage.models.timm_backbone  # noqa: F401  (registers timm's backbones)
from ndft.adversary import Adversary
from vantage.errors import InputError


def adversary_of(cfg: CfgNode, backbone: Backbone) -> dict[str, Any]:
    """A meta-architecture's `adversary` and `adversary_feature`, or nothing."""
    if not cfg.NDFT.GAMMA:
        return {}
    head, shapes = cfg.NDFT.HEAD, backbone.output_shape()
    if head.IN_FEATURE not in shapes:
        raise InputError(f"NDFT.HEAD.IN_FEATURE is '{head.IN_FEATURE}', but the backbone gives {', '.join(shapes)}.")
    with torch.random.fork_rng([]):  # so that the detector's random start does not depend on whether there are heads
        adversary = Adversary(
            shapes[head.IN_FEATURE].channels,
            dict(zip(cfg.NDFT.GAMMA, head.CLASSES, strict=True)),
            cfg.NDFT.GAMMA,
            objective=cfg.NDFT.OBJECTIVE,
            kind=head.KIND,
            levels=head.LEVELS,
            width=head.WIDTH,
            queue_size=cfg.NDFT.QUEUE_SIZE,
        )
    return {"adversary": adversary, "adversary_feature": head.IN_FEATURE}


def valid_sizes(backbone: Backbone, images: ImageList, name: str) -> list[tuple[int, int]]:
    """The height and width of each image's map without its padding."""
    stride = backbone.output_shape()[name].stride
    return [(math.ceil(height / stride), math.ceil(width / stride)) for height, width in images.image_sizes]


def unpadded_maps(backbone: Backbone, images: ImageList, name: str) -> list[Tensor]:
    """Each image's (C, H, W) map. A name that the backbone lacks stands for its last map."""
    name = name if name in backbone.output_shape() else list(backbone.output_shape())[-1]
    maps, sizes = backbone(images.tensor)[name], valid_sizes(backbone, images, name)
    return [one[:, :height, :width] for one, (height, width) in zip(maps, sizes, strict=True)]
