"""A ResNet with a share of each layer's channels, whose weights are fitted to repeat what the whole one computes.

Merely dropping channels throws away much of what ImageNet taught. So the channels that tell most about the others are
kept, and each layer is refitted to them by least squares (He et al., arXiv 1707.06168).
"""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn

_RIDGE = 0.01
_MOST_ROWS = 20_000

type _Layer = tuple[nn.Conv2d, nn.BatchNorm2d]


def narrow(resnet: nn.Module, share: float) -> dict[str, int]:
    """Change timm's model in place, and return each stage's new width. Other families, and ResNeXts, stay whole."""
    if not _is_plain(resnet):
        return {}
    for index, ((conv, norm), _) in enumerate(_layers(resnet)):
        outputs, inputs = (max(1, round(count * share)) for count in (conv.out_channels, conv.in_channels))
        conv.weight = nn.Parameter(conv.weight.detach()[:outputs, : inputs if index else None].clone())
        conv.out_channels, conv.in_channels, norm.num_features = outputs, conv.weight.shape[1], outputs
        for name in ("weight", "bias", "running_mean", "running_var"):
            getattr(norm, name).data = getattr(norm, name).data[:outputs].clone()
    return {name: _pairs(part)[-1][0].out_channels for name, part in _stages(resnet).items()} | {
        "act1": resnet.get_parameter("bn1.weight").numel()
    }


@torch.no_grad()
def imitate(narrowed: nn.Module, whole: nn.Module, images: Tensor) -> None:
    """Set the weights of what `narrow` made, layer by layer as the normalised images pass through it."""
    outputs: dict[nn.Module, Tensor] = {}
    watched = {module for (_, norm), owner in _layers(whole) for module in (norm, owner)}
    hooks = [one.register_forward_hook(lambda module, _, y: outputs.update({module: y.clone()})) for one in watched]
    whole.eval()(images)
    for ((conv, norm), _), ((_, theirs), owner) in zip(_layers(narrowed), _layers(whole), strict=True):
        wanted = outputs[theirs][:, _most_telling(outputs[owner].relu(), conv.out_channels)]
        hooks.append(conv.register_forward_pre_hook(partial(_refit, norm, wanted)))
    narrowed.eval()(images)
    for hook in hooks:
        hook.remove()


def _stages(resnet: nn.Module) -> dict[str, nn.Module]:
    return {name: stage for name, stage in resnet.named_children() if name.startswith("layer")}


def _is_plain(resnet: nn.Module) -> bool:
    blocks = [block for stage in _stages(resnet).values() for block in stage.children()]
    layers = [layer for layer in resnet.modules() if list(layer.parameters(recurse=False))]
    return (
        bool(blocks)
        and all(type(block) in (BasicBlock, Bottleneck) and block.se is None for block in blocks)
        and all(type(one) is nn.BatchNorm2d or (type(one) is nn.Conv2d and one.groups == 1) for one in layers)
    )


def _pairs(*parts: nn.Module) -> list[_Layer]:
    modules = [module for part in parts for module in part.modules()]
    convolutions = [one for one in modules if isinstance(one, nn.Conv2d)]
    return list(zip(convolutions, (one for one in modules if isinstance(one, nn.BatchNorm2d)), strict=True))


def _layers(resnet: nn.Module) -> Iterator[tuple[_Layer, nn.Module]]:
    """Each with the module whose output decides which channels it keeps. Layers that are added up share one."""
    stem = _pairs(resnet.get_submodule("conv1"), resnet.get_submodule("bn1"))
    yield from ((layer, layer[1]) for layer in stem)
    stream: nn.Module = stem[-1][1]
    for stage in _stages(resnet).values():
        for block in stage.children():
            parts = dict(block.named_children())
            shortcut = _pairs(parts.pop("downsample", nn.Identity()))
            *inner, last = _pairs(*parts.values())
            stream = stage if shortcut else stream
            yield from ((layer, layer[1]) for layer in inner)
            yield from ((layer, stream) for layer in (last, *shortcut))


def _rows(maps: Tensor) -> Tensor:
    """From (N, C, ...) to a sample of the (places, C) values, the same for any C."""
    rows = maps.movedim(1, -1).flatten(0, -2)
    return rows[:: len(rows) // _MOST_ROWS | 1]


def _most_telling(maps: Tensor, count: int) -> list[int]:
    """One by one, the channel that explains most of the variance that those before it leave."""
    left, kept = torch.cov(_rows(maps).T).double(), list[int]()
    for _ in range(count):
        explained = left.square().sum(dim=0) / (left.diagonal().clamp(min=0) + 1e-9)
        explained[kept] = -1
        kept.append(best := int(explained.argmax()))
        left = left - left[:, best, None] * left[best] / (left[best, best] + 1e-9)
    return sorted(kept)


def _refit(norm: nn.BatchNorm2d, wanted: Tensor, conv: nn.Conv2d, inputs: tuple[Tensor]) -> None:
    """The weights keep their usual size, so that a step moves them as far as usual. The norm makes up for that."""
    assert not isinstance(conv.padding, str)
    patches, targets = (
        _rows(F.unfold(inputs[0], conv.kernel_size, conv.dilation, conv.padding, conv.stride)),
        _rows(wanted),
    )
    centred = patches - patches.mean(dim=0)
    gram = centred.T @ centred
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + 1e-9)
    weights = torch.linalg.solve(gram, centred.T @ (targets - targets.mean(dim=0))).T
    factors = conv.weight.square().mean().sqrt() / (weights.square().mean(dim=1).sqrt() + 1e-12)
    conv.weight.copy_((weights * factors[:, None]).reshape(conv.weight.shape))
    variance, mean = torch.var_mean(patches @ conv.weight.flatten(1).T, dim=0)
    state = {"weight": (variance + norm.eps).sqrt() / factors, "bias": targets.mean(dim=0)}
    norm.load_state_dict(norm.state_dict() | state | {"running_mean": mean, "running_var": variance})
