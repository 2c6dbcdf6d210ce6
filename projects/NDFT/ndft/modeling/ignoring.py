"""Detectron2's RPN and RoI heads, changed so that ignore regions are neither object nor background.

An ignore region arrives as a ground-truth box of class IGNORE. The weights are the stock classes'.
"""

import torch
from detectron2.modeling import PROPOSAL_GENERATOR_REGISTRY, ROI_HEADS_REGISTRY
from detectron2.modeling.proposal_generator import RPN
from detectron2.modeling.roi_heads import Res5ROIHeads, ROIHeads, StandardROIHeads
from detectron2.structures import Boxes, Instances, pairwise_ioa, pairwise_iou
from torch import Tensor

IGNORE = -1


def objects_of(targets: Instances) -> Instances:
    return targets[targets.gt_classes != IGNORE]


def inside_ignored(boxes: Boxes, targets: Instances) -> Tensor:
    """Which of the boxes lie half or more inside an ignore region."""
    return (pairwise_ioa(targets.gt_boxes[targets.gt_classes == IGNORE], boxes) >= 0.5).any(dim=0)


@PROPOSAL_GENERATOR_REGISTRY.register()
class IgnoringRPN(RPN):
    @torch.no_grad()
    def label_and_sample_anchors(
        self, anchors: list[Boxes], gt_instances: list[Instances]
    ) -> tuple[list[Tensor], list[Tensor]]:
        boxes = Boxes.cat(anchors)
        all_labels, all_matches = [], []
        for targets in gt_instances:
            objects = objects_of(targets).gt_boxes
            matched, labels = self.anchor_matcher(pairwise_iou(objects, boxes))
            labels[(labels == 0) & inside_ignored(boxes, targets)] = IGNORE
            if self.anchor_boundary_thresh >= 0:
                labels[~boxes.inside_box(targets.image_size, self.anchor_boundary_thresh)] = IGNORE
            all_labels.append(self._subsample_labels(labels))
            all_matches.append(objects.tensor[matched] if len(objects) else torch.zeros_like(boxes.tensor))
        return all_labels, all_matches


class _Ignoring(ROIHeads):
    @torch.no_grad()
    def label_and_sample_proposals(self, proposals: list[Instances], targets: list[Instances]) -> list[Instances]:
        objects = [objects_of(one) for one in targets]
        kept = []
        for proposed, labelled, real in zip(proposals, targets, objects, strict=True):
            if len(real) < len(labelled):
                _, labels = self.proposal_matcher(pairwise_iou(real.gt_boxes, proposed.proposal_boxes))
                proposed = proposed[(labels == 1) | ~inside_ignored(proposed.proposal_boxes, labelled)]
            kept.append(proposed)
        sampled: list[Instances] = super().label_and_sample_proposals(kept, objects)
        return sampled


@ROI_HEADS_REGISTRY.register()
class IgnoringRes5ROIHeads(_Ignoring, Res5ROIHeads):
    """For C4."""


@ROI_HEADS_REGISTRY.register()
class IgnoringROIHeads(_Ignoring, StandardROIHeads):
    """For FPN."""
