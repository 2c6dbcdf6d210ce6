"""What both heads do: filter the encoded features by θ, decode them, and learn from partial label maps."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from torch import Tensor, nn

from vantage.errors import InputError
from vantage.masks.pictures import UNLABELLED
from viewseg.modeling.dynamic_filter import DynamicFilter, ThetaEstimator

_RARE_PIXELS = 300  # a class with fewer in the batch weighs no more for it


class FilteredHead(nn.Module):
    """A subclass supplies `decode`, and a last layer named `predictor`."""

    ignore_value = UNLABELLED

    def __init__(self, cfg: CfgNode, input_shape: Mapping[str, ShapeSpec]) -> None:
        super().__init__()
        deepest_first = sorted(input_shape, key=lambda name: -input_shape[name].stride)
        options = cfg.VIEWSEG.FILTER
        if not 0 <= options.STAGES <= len(input_shape):
            raise InputError(f"VIEWSEG.FILTER.STAGES must be from 0 to {len(input_shape)} for this encoder.")
        self.deepest, self.iou_weight = deepest_first[0], cfg.MODEL.SEM_SEG_HEAD.IOU_WEIGHT
        self.class_balance = float(cfg.MODEL.SEM_SEG_HEAD.CLASS_BALANCE)
        # Built on a generator of their own, so that the decoder's random start does not depend on them.
        with torch.random.fork_rng(devices=[]):
            filtered = deepest_first[: options.STAGES]
            self.filters = nn.ModuleDict(
                {n: DynamicFilter(input_shape[n].channels, options.PER_CHANNEL) for n in filtered}
            )
            has_theta = filtered and cfg.VIEWSEG.THETA.COLUMN
            self.estimator = ThetaEstimator(input_shape[self.deepest].channels) if has_theta else None

    def decode(self, features: dict[str, Tensor]) -> Tensor:
        """Class logits, at any stride."""
        raise NotImplementedError

    def forward(self, features: dict[str, Tensor], theta: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the estimate of θ. `theta` is (N,), with NaN where the estimate must take its place."""
        estimate = self.estimator(features[self.deepest]).float() if self.estimator else torch.zeros_like(theta)
        theta = torch.where(theta.isnan(), estimate.detach(), theta)
        filtered = {name: helper(features[name], theta) for name, helper in self.filters.items()}
        return self.decode(features | filtered), estimate

    def losses(self, logits: Tensor, targets: Tensor, estimate: Tensor, theta: Tensor) -> dict[str, Tensor]:
        log_shares, known = logits.log_softmax(dim=1), targets != UNLABELLED
        counts = targets[known].bincount(minlength=logits.shape[1])
        weights = (counts + _RARE_PIXELS) ** -self.class_balance
        total = F.nll_loss(log_shares, targets, weights, ignore_index=UNLABELLED, reduction="sum")
        losses = {"loss_sem_seg": total / (weights * counts).sum().clamp(min=1e-6)}
        if self.iou_weight:
            losses["loss_iou"] = self.iou_weight * _soft_iou_loss(log_shares.exp(), targets * known, known)
        if self.estimator:
            losses["loss_theta"] = 0.1 * ((estimate - theta.nan_to_num()).square() * theta.isfinite()).mean()
        return losses


def _soft_iou_loss(shares: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """Each class that the batch holds counts equally, so poles and people are not drowned by road."""

    def by_class(values: Tensor) -> Tensor:
        return shares.new_zeros(shares.shape[1]).index_add(0, labels.flatten(), values.flatten())

    shares = shares * known[:, None]
    right, wanted = by_class(shares.gather(1, labels[:, None])), by_class(known.float())
    iou = right / (shares.sum(dim=(0, 2, 3)) + wanted - right + 1)
    return ((1 - iou) * (wanted > 0)).sum() / (wanted > 0).sum().clamp(min=1)


def convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))
