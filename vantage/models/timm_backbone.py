"""Any timm model as a Detectron2 backbone, alone or under a feature pyramid."""

import inspect
import math
import re
from collections.abc import Sequence
from typing import Any, Self

import timm
import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, FPN, Backbone, build_resnet_backbone
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from torch import Tensor, nn

from vantage.errors import InputError, suggest
from vantage.models.narrowing import narrow


class TimmBackbone(Backbone):
    """Outputs are named as a ResNet's, whatever the model: `res2` has stride 4, `res5` stride 32.

    Stages past the last output are not built. A stride that the model lacks, as a plain ViT does, is
    resampled from the nearest that it has.

    Args:
        blocks: how many of its first blocks each stage of a ResNet keeps, with their weights; by default all.
        freeze_statistics: the BatchNorm layers that `freeze_at` freezes also keep their statistics.
        width: the share of its channels that each layer of a ResNet keeps.
    """

    def __init__(
        self,
        name: str,
        out_features: Sequence[str],
        freeze_at: int = 0,
        blocks: Sequence[int] = (),
        freeze_statistics: bool = False,
        width: float = 1.0,
        **timm_options: Any,
    ) -> None:
        super().__init__()
        stages = _create(name).feature_info.get_dicts(keys=("reduction", "module"))
        self._freeze_statistics = freeze_statistics
        self._out_features = list(out_features)
        self._out_feature_strides = {feature: 2 ** int(feature.removeprefix("res")) for feature in out_features}
        nearest = {
            feature: min(reversed(range(len(stages))), key=lambda i: abs(math.log2(stages[i]["reduction"] / stride)))
            for feature, stride in self._out_feature_strides.items()
        }
        # Counted from the end, because transformers offer only their last blocks by default.
        used = sorted(set(nearest.values()))
        offset = len(stages) if len({stage["reduction"] for stage in stages}) == 1 else 0
        self.timm = _create(name, out_indices=[index - offset for index in used], **timm_options)
        if blocks:
            self._shorten(blocks)
        self._sources = {feature: used.index(index) for feature, index in nearest.items()}
        if not 0 < width <= 1:
            raise InputError(f"MODEL.TIMM.WIDTH must be above 0 and at most 1, not {width:g}.")
        narrowed, outputs = narrow(self.timm, width) if width < 1 else {}, self.timm.feature_info.get_dicts()
        channels = [narrowed.get(output["module"], output["num_chs"]) for output in outputs]
        self._out_feature_channels = {feature: channels[index] for feature, index in self._sources.items()}
        if frozen := [stage["module"] for stage in stages if stage["reduction"] <= 2**freeze_at]:
            self._freeze_through(frozen[-1])

    @property
    def size_divisibility(self) -> int:
        return int(max(self.timm.feature_info.reduction()))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps = self.timm(images)
        if getattr(self.timm, "output_fmt", "NCHW") == "NHWC":
            maps = [one.permute(0, 3, 1, 2) for one in maps]
        outputs = {}
        for feature, index in self._sources.items():
            size = tuple(math.ceil(side / self._out_feature_strides[feature]) for side in images.shape[-2:])
            source = maps[index]
            outputs[feature] = source if source.shape[-2:] == size else F.interpolate(source, size, mode="bilinear")
        return outputs

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules() if self._freeze_statistics else ():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self

    def _shorten(self, blocks: Sequence[int]) -> None:
        stages = [module for name, module in self.timm.named_children() if re.fullmatch(r"layer\d", name)]
        if not all(isinstance(count, int) and count > 0 for count in blocks):
            raise InputError(f"MODEL.TIMM.BLOCKS must be whole numbers from 1 up, not {list(blocks)}.")
        for stage, count in zip(stages, blocks, strict=False):
            del stage[count:]

    def _freeze_through(self, last: str) -> None:
        for name, module in self.timm.named_modules():
            # timm flattens `stages.0` into `stages_0`.
            if name.replace("_", ".").removeprefix("model.") == last.replace("_", "."):
                module.requires_grad_(False)
                return
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)


def _create(name: str, **options: Any) -> Any:
    if not timm.is_model(name) or ":" in name:
        raise InputError(f"MODEL.TIMM.NAME: timm has no model '{name}'.{suggest(name, timm.list_models())}")
    default = timm.get_pretrained_cfg(name)
    if not (default and default.fixed_input_size):
        return timm.create_model(name, features_only=True, **options)
    # The families that can take any size ask for it in different words.
    arguments = inspect.signature(type(timm.create_model(name))).parameters
    for argument, value in (("dynamic_img_size", True), ("strict_img_size", False)):
        if argument in arguments:
            options[argument] = value
            return timm.create_model(name, features_only=True, **options)
    raise InputError(f"MODEL.TIMM.NAME: {name} takes images of one size only, which a detector cannot give it.")


@BACKBONE_REGISTRY.register()
def build_timm_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    options, frozen = cfg.MODEL.TIMM, cfg.MODEL.BACKBONE.FREEZE_AT
    return TimmBackbone(
        options.NAME, options.OUT_FEATURES, frozen, options.BLOCKS, options.FREEZE_STATISTICS, options.WIDTH
    )


@BACKBONE_REGISTRY.register()
def build_timm_fpn_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    return _pyramid(cfg, build_timm_backbone(cfg, input_shape))


@BACKBONE_REGISTRY.register()
def build_resnet_pyramid_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    """Detectron2's ResNet and FPN, without P6 unless the RPN asks for it."""
    return _pyramid(cfg, build_resnet_backbone(cfg, input_shape))


def _pyramid(cfg: CfgNode, bottom_up: Backbone) -> FPN:
    fpn = cfg.MODEL.FPN
    p6 = LastLevelMaxPool() if "p6" in cfg.MODEL.RPN.IN_FEATURES else None
    return FPN(bottom_up, fpn.IN_FEATURES, fpn.OUT_CHANNELS, fpn.NORM, p6, fpn.FUSE_TYPE)
