"""For inference, each BatchNorm goes into the convolution before it, which saves a pass over the map."""

import copy
from collections.abc import Iterator

from detectron2.layers import Conv2d, FrozenBatchNorm2d
from timm.models.resnet import BasicBlock, Bottleneck
from torch import nn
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


def _pairs(parent: nn.Module) -> Iterator[tuple[nn.Module | None, str]]:
    """The children whose whole output goes into the child of the given name."""
    children = dict(parent.named_children())
    if type(parent) is Conv2d:
        yield parent, "norm"
    elif type(parent) is nn.Sequential:
        yield from zip(children.values(), list(children)[1:], strict=False)
    elif isinstance(parent, BasicBlock | Bottleneck) or list(children)[:3] == ["conv1", "bn1", "act1"]:
        yield from ((children.get(f"conv{index}"), f"bn{index}") for index in (1, 2, 3))
