"""Each BatchNorm that no longer learns goes into the convolution before it, which saves a pass over the map."""

import copy
from collections.abc import Iterator

import torch
from detectron2.layers import Conv2d, FrozenBatchNorm2d
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

_NORMS = (nn.BatchNorm2d, FrozenBatchNorm2d)  # not their subclasses, which in timm also activate


def folded[M: nn.Module](model: M) -> M:
    """A copy that gives the same results up to rounding, and cannot be trained."""
    model = copy.deepcopy(model).eval().requires_grad_(False)
    for parent in list(model.modules()):
        for conv, name in list(_pairs(parent)):
            norm = getattr(parent, name, None)
            if isinstance(conv, nn.Conv2d) and isinstance(norm, _NORMS) and type(norm) in _NORMS:
                statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
                conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)  # type: ignore[arg-type]
                setattr(parent, name, nn.Identity())
    return model


def fold_frozen(model: nn.Module) -> None:
    """For training. Detectron2's convolutions keep their weights, and take in their frozen norms at each call."""
    for module in model.modules():
        if type(module) is Conv2d and type(module.norm) is FrozenBatchNorm2d and module.bias is None:
            module.__class__ = _FoldingConv2d


class _FoldingConv2d(Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        if not isinstance(norm := self.norm, FrozenBatchNorm2d):
            return super().forward(features)
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        bias = torch.addcmul(norm.bias, norm.running_mean, scale, value=-1)
        features = self._conv_forward(features, self.weight * scale[:, None, None, None], bias)
        return self.activation(features) if self.activation else features


def _pairs(parent: nn.Module) -> Iterator[tuple[nn.Module | None, str]]:
    """The children whose whole output goes into the child of the given name."""
    children = dict(parent.named_children())
    if type(parent) in (Conv2d, _FoldingConv2d):
        yield parent, "norm"
    elif type(parent) is nn.Sequential:
        yield from zip(children.values(), list(children)[1:], strict=False)
    elif isinstance(parent, BasicBlock | Bottleneck) or list(children)[:3] == ["conv1", "bn1", "act1"]:
        yield from ((children.get(f"conv{index}"), f"bn{index}") for index in (1, 2, 3))
