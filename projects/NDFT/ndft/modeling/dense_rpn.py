"""An RPN that learns from every anchor, as `dense_loss` does. The stock one samples 256, nearly all of them easy."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import PROPOSAL_GENERATOR_REGISTRY
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from ndft.modeling.dense_loss import PRIOR_LOGIT, nearest_anchors, overlaps, quality_focal_loss
from ndft.modeling.ignoring import IGNORE, inside_ignored, objects_of


@PROPOSAL_GENERATOR_REGISTRY.register()
class DenseRPN(RPN):
    @configurable
    def __init__(self, *, positives_per_object: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.positives_per_object = positives_per_object
        nn.init.constant_(self.rpn_head.objectness_logits.bias, PRIOR_LOGIT)

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        return {**super().from_config(cfg, input_shape), "positives_per_object": cfg.MODEL.RPN.POSITIVES_PER_OBJECT}

    @torch.no_grad()
    def label_and_sample_anchors(
        self, anchors: list[Boxes], gt_instances: list[Instances]
    ) -> tuple[list[Tensor], list[Tensor]]:
        boxes = Boxes.cat(anchors)
        squares = torch.column_stack([boxes.get_centers(), boxes.area().sqrt()])
        all_labels, all_matches = [], []
        for targets in gt_instances:
            objects = objects_of(targets).gt_boxes
            labels = torch.where(inside_ignored(boxes, targets), IGNORE, 0)
            matches = torch.zeros_like(boxes.tensor)
            if len(objects):
                all_count = torch.ones_like(objects.area(), dtype=torch.bool)
                is_taken, owners = nearest_anchors(squares, objects.tensor, all_count, self.positives_per_object)
                labels, matches = labels.masked_fill(is_taken, 1), objects.tensor[owners]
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

        iou, generalised = overlaps(predicted, wanted)
        quality = torch.zeros_like(logits).index_put(positive, iou.detach())
        # The floor keeps a batch with hardly any objects from taking a huge step.
        count = max(len(wanted), self.positives_per_object * len(labels))
        losses = {
            "loss_rpn_cls": (quality_focal_loss(logits, quality) * (labels != IGNORE)).sum() / count,
            "loss_rpn_loc": (1 - generalised).sum() / count,
        }
        return {name: loss * self.loss_weight[name] for name, loss in losses.items()}
