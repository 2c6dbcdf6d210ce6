"""A light decoder for encoders that keep no pooling indices: it takes its detail from their earlier stages."""

import itertools
from collections.abc import Mapping

import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import SEM_SEG_HEADS_REGISTRY
from torch import Tensor, nn

from vantage.errors import InputError
from viewseg.modeling.head import FilteredHead, convolution

_GAIN = 3  # the last layer would otherwise need more steps to grow confident than a short run has


@SEM_SEG_HEADS_REGISTRY.register()
class SkipHead(FilteredHead):
    def __init__(self, cfg: CfgNode, input_shape: Mapping[str, ShapeSpec]) -> None:
        super().__init__(cfg, input_shape)
        self.names = sorted(input_shape, key=lambda name: -input_shape[name].stride)
        widths = cfg.MODEL.SEM_SEG_HEAD.CHANNELS[::-1]
        if len(widths) != len(self.names):
            raise InputError(f"MODEL.SEM_SEG_HEAD.CHANNELS needs a width for each of {', '.join(self.names[::-1])}.")
        self.laterals = nn.ModuleList(
            nn.Conv2d(input_shape[name].channels, width, 1) for name, width in zip(self.names, widths, strict=True)
        )
        self.mixers = nn.ModuleList(convolution(width, width) for width in widths)
        self.narrowers = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for wide, narrow in itertools.pairwise(widths))
        self.predictor = nn.Conv2d(widths[-1], cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES, 1)

    def decode(self, features: dict[str, Tensor]) -> Tensor:
        maps = self.mixers[0](self.laterals[0](features[self.names[0]]))
        for level, name in enumerate(self.names[1:], 1):
            coarse = F.interpolate(self.narrowers[level - 1](maps), features[name].shape[2:], mode="bilinear")
            maps = self.mixers[level](self.laterals[level](features[name]) + coarse)
        return self.predictor(_GAIN * maps)
