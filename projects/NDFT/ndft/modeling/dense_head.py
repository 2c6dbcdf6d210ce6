"""Class scores and a box at every cell of a pyramid, from features that what is known of the camera has adjusted."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ndft.modeling.dense_loss import PRIOR_LOGIT
from vantage.geometry.telling import BAND_PX

_HIDDEN = 32
_MOST_LOG_SIZE = 4.0


class DenseHead(nn.Module):
    """Each level has its own layers and one square anchor.

    A small network turns what it is told into a gain and a bias for each channel and band of rows (FiLM, Perez et al.,
    arXiv 1709.07871). It starts as the identity.
    """

    def __init__(self, channels: int, classes: int, strides: Sequence[int], sizes: Sequence[float], convs: int) -> None:
        super().__init__()
        self.strides, self.sizes = tuple(strides), tuple(sizes)
        self.conditioning = nn.Sequential(
            nn.Linear(4, _HIDDEN), nn.ReLU(), last := nn.Linear(_HIDDEN, 2 * channels * len(strides))
        )
        self.towers = nn.ModuleList(_tower(channels, convs) for _ in strides)
        outputs = [nn.Conv2d(channels, 4 + classes, 1) for _ in strides]
        self.outputs = nn.ModuleList(outputs)
        with torch.no_grad():
            last.weight.zero_()
            last.bias.zero_()
            for output in outputs:
                output.weight.normal_(std=0.01)
                output.get_parameter("bias").fill_(PRIOR_LOGIT)[:4] = 0

    def hidden(self, features: Sequence[Tensor], told: Tensor | None) -> list[Tensor]:
        """The part that may compute in half precision. `told` is (B, bands, 4)."""
        if told is not None:
            terms = self.conditioning(told).to(features[0].dtype)[:, :, None].chunk(len(features), dim=3)
            features = list(map(_adjust, features, terms, self.strides, strict=True))
        return [tower(one) for tower, one in zip(self.towers, features, strict=True)]

    def forward(self, hidden: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """In fp32: (A, 3) anchors as centre and size, (B, A, 4) deltas, and (B, A, classes) logits."""
        maps = [output(one.float()) for output, one in zip(self.outputs, hidden, strict=True)]
        rows = torch.cat([one.permute(0, 2, 3, 1).flatten(1, 2) for one in maps], dim=1)
        return torch.cat(list(map(_anchors, maps, self.strides, self.sizes, strict=True))), rows[..., :4], rows[..., 4:]


def decode(deltas: Tensor, anchors: Tensor) -> Tensor:
    """To (..., 4) left, top, right, bottom."""
    reach = anchors[..., 2:] / 2
    centres, halves = (
        anchors[..., :2] + deltas[..., :2] * reach,
        deltas[..., 2:].clamp(max=_MOST_LOG_SIZE).exp() * reach,
    )
    return torch.cat([centres - halves, centres + halves], dim=-1)


def _tower(channels: int, convs: int) -> nn.Sequential:
    layers: list[nn.Module] = [nn.ReLU()]
    for _ in range(convs):
        layers += nn.Conv2d(channels, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels), nn.ReLU(True)
    return nn.Sequential(*layers)


def _adjust(features: Tensor, terms: Tensor, stride: int) -> Tensor:
    """`terms` is (B, bands, 1, 2C)."""
    if stride <= BAND_PX:
        terms = terms.expand(-1, -1, BAND_PX // stride, -1).flatten(1, 2)[:, :, None]
    else:
        terms = terms[:, stride // BAND_PX // 2 :: stride // BAND_PX]
    gain, bias = terms.permute(0, 3, 1, 2).chunk(2, dim=1)
    return features * (1 + gain) + bias


def _anchors(level: Tensor, stride: int, size: float) -> Tensor:
    down, across = ((torch.arange(int(side), device=level.device) + 0.5) * stride for side in level.shape[2:])
    y, x = torch.meshgrid(down, across, indexing="ij")
    return torch.stack([x, y, torch.full_like(x, size)], dim=2).flatten(0, 1)
