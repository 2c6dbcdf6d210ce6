"""The nuisance heads as the detector meets them: frozen, and adding a loss."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from ndft.adversary.heads import HEADS, by_verdict, pyramid_pool
from ndft.adversary.memory import Recent, balanced_accuracy, tally
from ndft.adversary.objectives import OBJECTIVES, entropy
from vantage.errors import choose


class Adversary(nn.Module):
    """One head for each nuisance, and a queue of the pooled features that they were shown.

    The heads never take a gradient here, so the detector's optimiser passes them by.
    A `HeadTrainer` trains them from the queue.

    Args:
        channels: of the feature map.
        classes: each nuisance's number of classes. Labels are (N, nuisances), in this order, -1 if unknown.
        gamma: each nuisance's weight in the detector's loss (γ). At 0 its head only watches.
        objective: `entropy`, `reversal` or `auxiliary`.
        kind: `pooled` heads judge the whole map, and `cells` each cell of the pyramid.
        levels: the side of each grid of the spatial pyramid.
        width: conv5's output channels.
    """

    def __init__(
        self,
        channels: int,
        classes: Mapping[str, int],
        gamma: Mapping[str, float],
        *,
        objective: str = "entropy",
        kind: str = "pooled",
        levels: Sequence[int] = (4, 2),
        width: int = 128,
        queue_size: int = 256,
    ) -> None:
        super().__init__()
        self.classes, self.gamma, self.levels = dict(classes), dict(gamma), tuple(levels)
        self.objective = choose("NDFT.OBJECTIVE", objective, OBJECTIVES)
        head = choose("NDFT.HEAD.KIND", kind, HEADS)
        self.heads = nn.ModuleList(head(channels, count, levels, width) for count in classes.values())
        self.requires_grad_(False)
        self.queue = Recent(queue_size)
        self.verdicts = Recent(queue_size)

    def forward(
        self, features: Tensor, labels: Tensor, valid: Sequence[tuple[int, int]] | None = None
    ) -> dict[str, Tensor]:
        """The terms to add to the detector's loss. Also queues the features, detached.

        Args:
            features: (N, channels, H, W).
            valid: each map's (height, width) without padding.
        """
        pooled = pyramid_pool(features.float(), self.levels, valid)
        logits = [head(pooled) for head in self.heads]
        self.queue.push(pooled, labels)
        self.verdicts.push(labels, *(one.mean(dim=1) for one in logits))
        return {
            f"loss_nuisance_{name}": self.gamma[name] * self.objective(*by_verdict(head_logits, head_labels))
            for name, head_logits, head_labels in zip(self.classes, logits, labels.T, strict=True)
            if self.gamma[name]
        }

    @torch.no_grad()
    def statistics(self) -> dict[str, float]:
        """Each head's balanced accuracy and entropy on recent frames, judged before it trained on them."""
        if not len(self.verdicts):
            return {}
        labels, *logits = self.verdicts.columns()
        figures = {}
        for (name, count), head_logits, head_labels in zip(self.classes.items(), logits, labels.T, strict=True):
            figures[f"{name}/accuracy"] = balanced_accuracy(tally(head_labels, head_logits.argmax(dim=1), count))
            figures[f"{name}/chance"] = 1 / count
            figures[f"{name}/entropy"] = float(entropy(head_logits))
        return {key: value for key, value in figures.items() if not math.isnan(value)}
