"""SegNet (Badrinarayanan et al.): VGG-16's convolutions, and their mirror image, which unpools."""

import itertools
from collections.abc import Mapping, Sequence

import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, SEM_SEG_HEADS_REGISTRY, Backbone
from torch import Tensor, nn

from viewseg.modeling.head import FilteredHead, convolution

_DEPTHS, _WIDTHS = (2, 2, 3, 3, 3), (1, 2, 4, 8, 8)


class SegNetEncoder(Backbone):
    """Gives the stride-32 map as `encoded`, and with it `indices1` to `indices5`, where each pool found its maxima."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [3, *(width * factor for factor in _WIDTHS)]
        self.stages = nn.ModuleList(
            _stage([inputs] + [outputs] * depth)
            for (inputs, outputs), depth in zip(itertools.pairwise(widths), _DEPTHS, strict=True)
        )
        self._out_features = ["encoded"]
        self._out_feature_channels, self._out_feature_strides = {"encoded": widths[-1]}, {"encoded": 32}

    @property
    def size_divisibility(self) -> int:
        return 32

    def forward(self, maps: Tensor) -> dict[str, Tensor]:
        outputs = {}
        for number, stage in enumerate(self.stages, 1):
            maps, outputs[f"indices{number}"] = F.max_pool2d(stage(maps), 2, return_indices=True)
        return outputs | {"encoded": maps}


@BACKBONE_REGISTRY.register()
def build_segnet_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    return SegNetEncoder(cfg.MODEL.SEGNET.WIDTH)


@SEM_SEG_HEADS_REGISTRY.register()
class SegNetHead(FilteredHead):
    def __init__(self, cfg: CfgNode, input_shape: Mapping[str, ShapeSpec]) -> None:
        super().__init__(cfg, input_shape)
        widths = [cfg.MODEL.SEGNET.WIDTH * factor for factor in _WIDTHS]
        layers = [[own] * depth + [below] for own, below, depth in zip(widths, [0, *widths], _DEPTHS, strict=False)]
        self.stages = nn.ModuleList(map(_stage, [layers[0][:-1], *layers[1:]]))
        self.predictor = nn.Conv2d(widths[0], cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES, 3, padding=1)

    def decode(self, features: dict[str, Tensor]) -> Tensor:
        maps = features["encoded"]
        for number in range(len(self.stages), 0, -1):
            maps = self.stages[number - 1](unpool(maps, features[f"indices{number}"]))
        return self.predictor(maps)


def unpool(maps: Tensor, indices: Tensor) -> Tensor:
    """`max_unpool2d` by 2, as a scatter, which exports."""
    empty = maps.new_zeros(*maps.shape[:2], 2 * maps.shape[2], 2 * maps.shape[3])
    return empty.flatten(2).scatter(2, indices.flatten(2), maps.flatten(2)).reshape(empty.shape)


def _stage(widths: Sequence[int]) -> nn.Sequential:
    return nn.Sequential(*itertools.starmap(convolution, itertools.pairwise(widths)))
