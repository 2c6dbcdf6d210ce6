"""The helper network (φ), which makes each image's filter from its features and θ."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_HIDDEN = 64


class DynamicFilter(nn.Module):
    """A 3x3 kernel for each image, one for all channels as in the paper, or one each. It starts as the identity."""

    def __init__(self, channels: int, per_channel: bool) -> None:
        super().__init__()
        self.from_features, self.from_theta = nn.Linear(channels, _HIDDEN), nn.Linear(1, _HIDDEN)
        self.to_kernels = nn.Linear(_HIDDEN, 9 * (channels if per_channel else 1))
        nn.init.zeros_(self.to_kernels.weight)
        nn.init.zeros_(self.to_kernels.bias)

    def forward(self, features: Tensor, theta: Tensor) -> Tensor:
        """From (N, C, H, W) and (N,) to (N, C, H, W), by shifted products: a convolution cannot vary by image."""
        hidden = self.from_features(features.mean(dim=(2, 3))) + self.from_theta(theta[:, None])
        taps = self.to_kernels(hidden.tanh()).div(9)[:, :, None, None].chunk(9, dim=1)
        padded, spans = F.pad(features, (1, 1, 1, 1)), (slice(0, -2), slice(1, -1), slice(2, None))
        for tap, (rows, columns) in zip(taps, itertools.product(spans, spans), strict=True):
            features = torch.addcmul(features, tap, padded[:, :, rows, columns])
        return features


class ThetaEstimator(nn.Module):
    """Each cell votes, so that an estimate from a crop and one from a whole frame are alike."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.votes = nn.Sequential(nn.Conv2d(channels, _HIDDEN, 1), nn.ReLU(), nn.Conv2d(_HIDDEN, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.votes(features.detach()).mean(dim=(1, 2, 3))
