"""A ResNet with only the stronger of each layer's channels, and their pretrained weights."""

from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn

type _Layer = tuple[nn.Conv2d, nn.BatchNorm2d]


def narrow(resnet: nn.Module, share: float) -> dict[str, int]:
    """Change timm's model in place, and return each stage's new width. Other families, and ResNeXts, stay whole."""
    stages = {name: stage for name, stage in resnet.named_children() if name.startswith("layer")}
    blocks = [block for stage in stages.values() for block in stage.children()]
    layers = [layer for layer in resnet.modules() if any(True for _ in layer.parameters(recurse=False))]
    if not (
        blocks
        and all(type(block) in (BasicBlock, Bottleneck) and block.se is None for block in blocks)
        and all(type(one) is nn.BatchNorm2d or (type(one) is nn.Conv2d and one.groups == 1) for one in layers)
    ):
        return {}
    stem = _layers(resnet.get_submodule("conv1"), resnet.get_submodule("bn1"))
    kept = _chain(stem, None, _strongest(stem[-1], _layers(blocks[0])[0], share), share)
    widths = {"act1": len(kept)}
    for name, stage in stages.items():
        for block in stage.children():
            parts = dict(block.named_children())
            shortcut = _layers(parts.pop("downsample", nn.Identity()))
            path = _layers(*parts.values())
            outputs = _strongest(path[-1], None, share) if shortcut else kept
            _chain(shortcut, kept, outputs, share)
            kept = _chain(path, kept, outputs, share)
        widths[name] = len(kept)
    return widths


def _layers(*parts: nn.Module) -> list[_Layer]:
    modules = [module for part in parts for module in part.modules()]
    convolutions = [one for one in modules if isinstance(one, nn.Conv2d)]
    return list(zip(convolutions, (one for one in modules if isinstance(one, nn.BatchNorm2d)), strict=True))


def _strongest(layer: _Layer, reader: _Layer | None, share: float) -> Tensor:
    """A channel counts by its scale, and by the weight that the next layer gives it."""
    strength = layer[1].weight.detach().abs()
    if reader:
        strength = strength * reader[0].weight.detach().square().sum(dim=(0, 2, 3)).sqrt()
    return strength.topk(max(1, round(len(strength) * share))).indices.sort().values


def _chain(layers: list[_Layer], inputs: Tensor | None, last: Tensor, share: float) -> Tensor:
    """Narrow layers that feed each other, from the channels `inputs` to the channels `last`."""
    for (conv, norm), reader in zip(layers, [*layers[1:], None], strict=False):
        outputs = _strongest((conv, norm), reader, share) if reader else last
        weight = conv.weight.detach()[outputs]
        conv.weight = nn.Parameter(weight if inputs is None else weight[:, inputs])
        conv.out_channels, conv.in_channels = conv.weight.shape[:2]
        norm.num_features = len(outputs)
        for name in ("weight", "bias", "running_mean", "running_var"):
            getattr(norm, name).data = getattr(norm, name).data[outputs]
        inputs = outputs
    return last
