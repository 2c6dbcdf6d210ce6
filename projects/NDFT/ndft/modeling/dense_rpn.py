"""An RPN that learns from every anchor, for short schedules and small objects.

The stock RPN samples 256 anchors an image, nearly all of them easy, and finds positives by IoU, which
a 10-pixel box rarely reaches. This one gives each object its nearest anchors, and learns a score for
how well each box fits (the quality focal loss of Li et al., arXiv 2006.04388).
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import PROPOSAL_GENERATOR_REGISTRY
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, Instances
from detectron2.structures.boxes import matched_pairwise_iou
from fvcore.nn import giou_loss
from torch import Tensor, nn

from ndft.modeling.ignoring import IGNORE, inside_ignored, objects_of

_PRIOR = 0.01
_SIZE_COST = 0.3  # an anchor half or twice the object's size costs as much as one 0.4 of its side off centre


@PROPOSAL_GENERATOR_REGISTRY.register()
class DenseRPN(RPN):
    @configurable
    def __init__(self, *, positives_per_object: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.positives_per_object = positives_per_object
        nn.init.constant_(self.rpn_head.objectness_logits.bias, math.log(_PRIOR / (1 - _PRIOR)))

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        return {**super().from_config(cfg, input_shape), "positives_per_object": cfg.MODEL.RPN.POSITIVES_PER_OBJECT}

    @torch.no_grad()
    def label_and_sample_anchors(
        self, anchors: list[Boxes], gt_instances: list[Instances]
    ) -> tuple[list[Tensor], list[Tensor]]:
        boxes = Boxes.cat(anchors)
        centres, log_sizes = boxes.get_centers(), boxes.area().log() / 2
        all_labels, all_matches = [], []
        for targets in gt_instances:
            objects = objects_of(targets).gt_boxes
            labels = torch.where(inside_ignored(boxes, targets), IGNORE, 0)
            matches = torch.zeros_like(boxes.tensor)
            if len(objects):
                sides = objects.tensor[:, 2:] - objects.tensor[:, :2]
                offsets = (centres - objects.get_centers()[:, None]) / sides[:, None]  # (objects, anchors, 2)
                cost = offsets.square().sum(dim=2) + _SIZE_COST * (log_sizes - objects.area().log()[:, None] / 2) ** 2
                lowest, nearest = cost.topk(min(self.positives_per_object, len(boxes)), largest=False)
                best, owner = torch.full_like(cost, torch.inf).scatter(1, nearest, lowest).min(dim=0)
                labels[best.isfinite()] = 1
                matches = objects.tensor[owner]
            all_labels.append(labels)
            all_matches.append(matches)
        return all_labels, all_matches

    def losses(
        self,
        anchors: list[Boxes],
        pred_objectness_logits: list[Tensor],
        gt_labels: list[Tensor],
        pred_anchor_deltas: list[Tensor],
        gt_boxes: list[Tensor],
    ) -> dict[str, Tensor]:
        labels, logits = torch.stack(gt_labels), torch.cat(pred_objectness_logits, dim=1)  # (N, anchors)
        positive = (labels == 1).nonzero(as_tuple=True)
        deltas = torch.cat(pred_anchor_deltas, dim=1)[positive]
        predicted = self.box2box_transform.apply_deltas(deltas, Boxes.cat(anchors).tensor[positive[1]])
        if not predicted.isfinite().all():
            raise FloatingPointError("the RPN's boxes are not finite.")
        wanted = torch.stack(gt_boxes)[positive]

        quality = torch.zeros_like(logits)
        quality[positive] = matched_pairwise_iou(Boxes(predicted.detach()), Boxes(wanted))
        focal = (
            F.binary_cross_entropy_with_logits(logits, quality, reduction="none") * (logits.sigmoid() - quality) ** 2
        )
        # The floor keeps a batch with hardly any objects from taking a huge step.
        count = max(len(wanted), self.positives_per_object * len(labels))
        losses = {
            "loss_rpn_cls": (focal * (labels != IGNORE)).sum() / count,
            "loss_rpn_loc": giou_loss(predicted, wanted, reduction="sum") / count,
        }
        return {name: loss * self.loss_weight[name] for name, loss in losses.items()}
