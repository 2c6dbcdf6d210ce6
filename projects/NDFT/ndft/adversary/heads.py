"""The classifier that tries to tell a nuisance from the features (f_N)."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from detectron2.modeling.backbone.resnet import BottleneckBlock, ResNet
from torch import Tensor, nn


def pyramid_pool(features: Tensor, levels: Sequence[int], valid: Sequence[tuple[int, int]] | None = None) -> Tensor:
    """Spatial pyramid pooling, from (N, C, H, W) to (N, C, sum of level²).

    Args:
        valid: each map's (height, width) without its padding, which would give away the image's size.
    """
    if valid is not None and any(size != features.shape[-2:] for size in valid):
        maps = (one[None, :, :height, :width] for one, (height, width) in zip(features, valid, strict=True))
        return torch.cat([pyramid_pool(one, levels) for one in maps])
    return torch.cat([F.adaptive_max_pool2d(features, level).flatten(2) for level in levels], dim=2)


class NuisanceHead(nn.Module):
    """From `pyramid_pool`'s output to (N, verdicts, classes) logits.

    Its input is standardised by statistics that its trainer sets. Otherwise a faint trace of the nuisance,
    which a fresh classifier would find, passes for none.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, channels: int, levels: Sequence[int]) -> None:
        super().__init__()
        self.levels = tuple(levels)
        self.register_buffer("mean", torch.zeros(channels, sum(level**2 for level in levels)))
        self.register_buffer("spread", torch.ones_like(self.mean))

    def restart(self) -> None:
        """Forget everything. A new head is undecided."""
        linear = self.get_submodule("linear")
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Linear) and module is not linear:
                nn.init.kaiming_normal_(module.weight, mode="fan_out")
            elif isinstance(module, nn.GroupNorm):
                module.reset_parameters()
        nn.init.normal_(linear.get_parameter("weight"), std=0.01)
        nn.init.zeros_(linear.get_parameter("bias"))


class PooledHead(NuisanceHead):
    """The paper's: conv5, shared by the pyramid's levels, and a linear layer on all of them, for one verdict."""

    def __init__(self, channels: int, classes: int, levels: Sequence[int], width: int) -> None:
        super().__init__(channels, levels)
        blocks = ResNet.make_stage(
            BottleneckBlock,
            3,
            stride_per_block=[2, 1, 1],
            in_channels=channels,
            bottleneck_channels=width // 4,
            out_channels=width,
            norm=_group_norm,
        )
        if blocks[0].shortcut is None:  # Detectron2 leaves it out when the widths agree, stride or not
            blocks[0].shortcut = nn.MaxPool2d(1, stride=2)
        self.conv5 = nn.Sequential(*blocks)
        self.linear = nn.Linear(width * len(levels), classes)
        self.restart()

    def forward(self, pooled: Tensor) -> Tensor:
        grids = ((pooled - self.mean) / self.spread).split([level**2 for level in self.levels], dim=2)
        maps = (grid.unflatten(2, (level, level)) for grid, level in zip(grids, self.levels, strict=True))
        logits: Tensor = self.linear(torch.cat([self.conv5(one).mean(dim=(2, 3)) for one in maps], dim=1))
        return logits[:, None]


class CellHead(NuisanceHead):
    """A verdict for each cell of the pyramid, from that cell alone."""

    def __init__(self, channels: int, classes: int, levels: Sequence[int], width: int) -> None:
        super().__init__(channels, levels)
        first, second = nn.Linear(channels, width, bias=False), nn.Linear(width, width, bias=False)
        self.hidden, self.linear = nn.Sequential(first, nn.ReLU(), second, nn.ReLU()), nn.Linear(width, classes)
        self.restart()

    def forward(self, pooled: Tensor) -> Tensor:
        logits: Tensor = self.linear(self.hidden(((pooled - self.mean) / self.spread).transpose(1, 2)))
        return logits


HEADS: dict[str, Callable[[int, int, Sequence[int], int], NuisanceHead]] = {"pooled": PooledHead, "cells": CellHead}


def by_verdict(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """A head's logits and the (N,) labels, with a row for each verdict."""
    return logits.flatten(0, 1), labels[:, None].expand(logits.shape[:2]).flatten()


def _group_norm(channels: int) -> nn.GroupNorm:
    """Frozen BatchNorm would normalise nothing after a restart. Groups stay wide enough for a 1x1 map."""
    return nn.GroupNorm(math.gcd(channels, 32, max(1, channels // 16)), channels)
