"""A second stage that is cheap on a CPU, for use with `DenseRPN`."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY, build_box_head
from detectron2.modeling.roi_heads import FastRCNNOutputLayers
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ndft.modeling.ignoring import IgnoringROIHeads


class GridPooler(nn.Module):
    """One bilinear sample a bin, over the box and its surroundings, summed over the given levels.

    With one level and `context` 1 this is RoIAlign with a sampling ratio of 1, whose own CPU kernel
    is not threaded. Summing the levels gives a small box deep features and a large one sharp edges.
    """

    def __init__(self, resolution: int, strides: Sequence[int], context: float) -> None:
        super().__init__()
        self.resolution, self.strides, self.context = resolution, tuple(strides), context

    def forward(self, features: list[Tensor], boxes: list[Boxes]) -> Tensor:
        """From (N, C, H, W) maps and N lists of boxes to (boxes in all, C, resolution, resolution)."""
        tensors = [one.tensor for one in boxes]
        padded = (tensors[0][None] if len(boxes) == 1 else pad_sequence(tensors, batch_first=True))[:, :, None]
        ticks = [((tick + 0.5) / self.resolution - 0.5) * self.context for tick in range(self.resolution)]
        offsets = torch.tensor([(x, y) for y in ticks for x in ticks], device=padded.device)
        low, high = padded[..., :2], padded[..., 2:]
        points = (low + high) / 2 + (high - low) * offsets  # (N, R, resolution², 2), in pixels
        pooled = padded.new_zeros(())
        for level, stride in zip(features, self.strides, strict=True):
            # Sizes stay out of tensors' constructors, where an export would freeze them.
            grid = torch.stack([points[..., 0] / level.shape[3], points[..., 1] / level.shape[2]], dim=3)
            pooled = pooled + F.grid_sample(level, grid * (2 / stride) - 1, align_corners=False)
        rows = [pooled[index, :, : one.shape[0]].transpose(0, 1) for index, one in enumerate(tensors)]
        return torch.cat(rows).reshape(-1, features[0].shape[1], self.resolution, self.resolution)


class JointScores(FastRCNNOutputLayers):
    """Scores a box by both stages' opinions: the RPN has seen far more background (Zhou et al., arXiv 2103.07461)."""

    def predict_probs(self, predictions: tuple[Tensor, Tensor], proposals: list[Instances]) -> list[Tensor]:
        classes = super().predict_probs(predictions, proposals)
        return [
            (p * one.objectness_logits.sigmoid()[:, None]).sqrt() for p, one in zip(classes, proposals, strict=True)
        ]


@ROI_HEADS_REGISTRY.register()
class LightROIHeads(IgnoringROIHeads):
    @classmethod
    def _init_box_head(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        names, options = cfg.MODEL.ROI_HEADS.IN_FEATURES, cfg.MODEL.ROI_BOX_HEAD
        side = options.POOLER_RESOLUTION
        head = build_box_head(cfg, ShapeSpec(channels=input_shape[names[0]].channels, height=side, width=side))
        return {
            "box_in_features": names,
            "box_pooler": GridPooler(side, [input_shape[name].stride for name in names], options.CONTEXT),
            "box_head": head,
            "box_predictor": JointScores(cfg, head.output_shape),
        }
