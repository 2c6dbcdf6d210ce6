"""Learning from every anchor, for short schedules and small objects.

Finding positives by IoU fails for a 10-pixel box, so each object takes its nearest anchors. They learn a score for how
well their boxes fit (the quality focal loss of Li et al., arXiv 2006.04388).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

PRIOR_LOGIT = -4.595  # a score of 0.01
_SIZE_COST = 0.3  # an anchor half or twice the object's size costs as much as one 0.4 of its side off centre


def nearest_anchors(anchors: Tensor, boxes: Tensor, are_objects: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each object takes that many anchors, and loses those that are nearer to another.

    Args:
        anchors: (A, 3) the x and y of each one's centre, and its size.
        boxes, are_objects: (..., M, 4) and (..., M), with M at least 1.

    Returns:
        (..., A) whether each anchor is taken, and (..., A) by which box.
    """
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1e-3)
    x, y = ((boxes[..., :2] + boxes[..., 2:]) / 2)[..., None].unbind(dim=-2)
    cost = (
        ((anchors[:, 0] - x) / sides[..., :1]).square()
        + ((anchors[:, 1] - y) / sides[..., 1:]).square()
        + _SIZE_COST * (anchors[:, 2].log() - sides.log().mean(dim=-1, keepdim=True)).square()
    )
    lowest, nearest = cost.topk(min(count, len(anchors)), largest=False, sorted=False)
    claims = torch.full_like(cost, torch.inf).scatter_(
        -1, nearest, lowest.masked_fill(~are_objects[..., None], torch.inf)
    )
    best, owners = claims.min(dim=-2)
    return best.isfinite(), owners


def quality_focal_loss(logits: Tensor, quality: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, quality, reduction="none") * (logits.sigmoid() - quality).square()


def probability(logits: Tensor) -> Tensor:
    """That there is an object. The focal loss divides the log odds by three, and a box's imperfect fit lowers them."""
    return (3 * logits + 1).sigmoid()


def overlaps(boxes: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and the generalised IoU of each pair in two (..., 4) tensors. torchvision's waits for the device."""
    lower, higher = torch.minimum(boxes, others), torch.maximum(boxes, others)
    shared = _area(higher[..., :2], lower[..., 2:])
    union = _area(*boxes.chunk(2, dim=-1)) + _area(*others.chunk(2, dim=-1)) - shared + 1e-6
    return shared / union, shared / union + union / (_area(lower[..., :2], higher[..., 2:]) + 1e-6) - 1


def dense_losses(
    anchors: Tensor, predicted: Tensor, logits: Tensor, boxes: Tensor, labels: Tensor, count: int
) -> dict[str, Tensor]:
    """
    Args:
        predicted, logits: (B, A, 4) and (B, A, classes).
        boxes, labels: as in a `Batch`.
    """
    with torch.no_grad():
        is_taken, owners = nearest_anchors(anchors, boxes, labels >= 0, count)
        left, top, right, bottom = (boxes * (labels < 0)[..., None])[..., None].unbind(dim=2)
        x, y, _ = anchors.unbind(dim=1)
        counts = is_taken | ~((left < x) & (x < right) & (top < y) & (y < bottom)).any(dim=1)
    iou, generalised = overlaps(predicted, boxes.gather(1, owners[..., None].expand(-1, -1, 4)))
    classes = labels.gather(1, owners).clamp(min=0)[..., None]
    quality = torch.zeros_like(logits).scatter_(2, classes, (iou.detach() * is_taken)[..., None])
    total = is_taken.sum().clamp(min=count * len(labels))  # or a batch with hardly any objects takes a huge step
    return {
        "loss_cls": (quality_focal_loss(logits, quality) * counts[..., None]).sum() / total,
        "loss_box_reg": ((1 - generalised) * is_taken).sum() / total,
    }


def _area(low: Tensor, high: Tensor) -> Tensor:
    width, height = (high - low).clamp(min=0).unbind(dim=-1)
    return width * height
