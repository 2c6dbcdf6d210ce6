"""What the detector minimises, given a head's (N, classes) logits and the (N,) labels."""

import math
from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor

from vantage.data.nuisances import UNKNOWN


def entropy(logits: Tensor) -> Tensor:
    """The mean entropy of the predictions, in nats."""
    log_p = logits.log_softmax(dim=1)
    return -(log_p.exp() * log_p).sum(dim=1).mean()


def negative_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The paper's L_ne, which needs no labels, raised by a constant so that it is 0 for an undecided head."""
    return math.log(logits.shape[1]) - entropy(logits)


def cross_entropy(logits: Tensor, labels: Tensor, class_weights: Tensor | None = None) -> Tensor:
    """The paper's L_N. Frames with an unknown label add nothing, even if they are the whole batch."""
    return F.cross_entropy(logits, labels, class_weights, ignore_index=UNKNOWN, reduction="sum") / len(labels)


def reversed_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """L_N's value with the opposite gradient."""
    loss = cross_entropy(logits, labels)
    return 2 * loss.detach() - loss


OBJECTIVES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "entropy": negative_entropy,
    "reversal": reversed_cross_entropy,
    "auxiliary": cross_entropy,
}
