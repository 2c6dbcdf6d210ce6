"""An adversary that needs no training: the best linear classifier of a map's statistics, solved at every step.

Trained heads lag behind the detector, which fools them by turning its features and keeps the information.
This one's loss has the gradient of the distance between the classes' means, so it falls only as they meet.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from vantage.data.nuisances import UNKNOWN

_RIDGE = 0.3


def channel_statistics(maps: Tensor) -> Tensor:
    """From (..., C, H, W) to (..., 3 C): each channel's mean, spread and maximum."""
    cells = maps.flatten(-2)
    return torch.cat([cells.mean(dim=-1), (cells.var(dim=-1, correction=0) + 1e-8).sqrt(), cells.amax(dim=-1)], dim=-1)


def separation(rows: Tensor, labels: Tensor, past: Tensor, past_labels: Tensor, classes: list[int]) -> list[Tensor]:
    """For each nuisance, the new rows' estimate of the classes' squared Mahalanobis distance from their centre."""
    mean, spread = past.mean(dim=0), past.std(dim=0) + 1e-6
    rows, past = (rows - mean) / spread, (past - mean) / spread
    factor = torch.linalg.cholesky(past.T @ past / len(past) + _RIDGE * torch.eye(len(mean), device=mean.device))
    distances = []
    for new, old, count in zip(labels.T, past_labels.T, classes, strict=True):
        new, old = (F.one_hot(one - UNKNOWN, count + 1)[:, 1:].float() for one in (new, old))
        shares = old.mean(dim=0)
        weights = torch.where(shares > 0.03, 1 / shares, 0) / count
        new, old = (one - one.sum(dim=1, keepdim=True) * shares / shares.sum().clamp(min=1e-6) for one in (new, old))
        directions = torch.cholesky_solve(past.T @ old / len(old), factor) * weights
        distances.append(((rows @ directions) * new).sum() / len(rows))
    return distances
