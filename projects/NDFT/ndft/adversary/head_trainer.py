"""The adversary's step: cross-entropy over the heads alone, on queued features."""

import copy
import math
from typing import Any

import torch
from detectron2.utils import comm
from torch import Tensor

from ndft.adversary.adversary import Adversary
from ndft.adversary.heads import by_verdict
from ndft.adversary.memory import Recent, balanced_accuracy, class_counts, tally
from ndft.adversary.objectives import cross_entropy
from vantage.data.nuisances import UNKNOWN
from vantage.engine.distributed import average_over_ranks, copy_from_main_rank, sum_over_ranks


class HeadTrainer:
    """Trains its own copy of the heads, with its own optimiser and all-reduce, and hands the weights over.

    Every rank must call the same methods in the same order.

    Args:
        adversary: already on its device.
        window: how many of the latest guesses `weakest_accuracy` judges by.
    """

    def __init__(self, adversary: Adversary, lr: float = 1e-3, batch_size: int = 32, window: int = 128) -> None:
        self.adversary, self.batch_size = adversary, batch_size
        self.heads = copy.deepcopy(adversary.heads).requires_grad_(True)
        self.optimizer = torch.optim.Adam(self.heads.parameters(), lr, foreach=True)
        self.window = Recent(window)

    def step(self, beta: float = 0.0) -> float:
        """One step on a sample of the queue. Returns its loss.

        Args:
            beta: the share of its old weights that the adversary keeps; near 1 it is a slow average.
        """
        if not math.isfinite(loss := float(self.descend(beta=beta))):
            raise FloatingPointError(f"the nuisance heads' loss is {loss} (their rate is NDFT.HEAD.LR).")
        return loss

    def descend(self, beta: float) -> Tensor:
        """As `step`, but with fixed shapes and no wait for the device, so nothing is checked."""
        (pooled, labels), filled = self.adversary.queue.rings, self.adversary.queue.filled()
        labels = labels.masked_fill(~filled[:, None], UNKNOWN)
        chosen = (
            (torch.rand(len(filled), device=filled.device) + filled).topk(min(self.batch_size, len(filled))).indices
        )
        sample, sample_labels = pooled[chosen], labels[chosen]
        self._standardise(pooled, filled / filled.sum())
        logits = [head(sample) for head in self.heads]
        loss = torch.stack(
            [
                cross_entropy(*by_verdict(one, sample_labels[:, i]), balancing_weights(labels[:, i], one.shape[2]))
                for i, one in enumerate(logits)
            ]
        ).sum()
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        loss = loss.detach()
        average_over_ranks([loss, *(p.grad for p in self.heads.parameters() if p.grad is not None)])
        self.optimizer.step()
        self.window.push(sample_labels, torch.stack([one.mean(dim=1).argmax(dim=1) for one in logits], dim=1))
        self._hand_over(beta)
        return loss

    def note_latest(self, count: int) -> None:
        """Let the window count the adversary's guesses on the `count` frames that it was last shown."""
        labels, *logits = self.adversary.verdicts.latest(count)
        self.window.push(labels, torch.stack([one.argmax(dim=1) for one in logits], dim=1))

    def weakest_accuracy(self) -> float:
        """The lowest balanced accuracy over all ranks' windows. A head without labels there has no say."""
        labels, guesses = self.window.columns()
        accuracies = [
            balanced_accuracy(sum_over_ranks(tally(labels[:, i], guesses[:, i], count)))
            for i, count in enumerate(self.adversary.classes.values())
        ]
        return min((accuracy for accuracy in accuracies if accuracy == accuracy), default=1.0)

    def restart(self) -> None:
        """New heads, with no optimiser state and no memory of the features as they used to be."""
        for head in self.heads.children():
            head.restart()  # type: ignore[operator]
        copy_from_main_rank(self.heads.parameters())
        self.optimizer.state.clear()
        for memory in self._memories():
            memory.clear()
        self._hand_over(0.0)

    def state_dict(self) -> dict[str, Any]:
        return {
            "heads": self.heads.state_dict(),
            "adversary": self.adversary.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "memories_by_rank": comm.gather([memory.state_dict() for memory in self._memories()]),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.heads.load_state_dict(state["heads"])
        self.adversary.load_state_dict(state["adversary"])
        self.optimizer.load_state_dict(state["optimizer"])
        by_rank = state["memories_by_rank"]
        for memory, saved in zip(self._memories(), by_rank[comm.get_rank() % len(by_rank)], strict=True):
            memory.load_state_dict(saved)
            memory.to(next(self.heads.parameters()).device)

    def _memories(self) -> tuple[Recent, ...]:
        return self.adversary.queue, self.adversary.verdicts, self.window

    def _standardise(self, pooled: Tensor, weights: Tensor) -> None:
        mean = torch.tensordot(weights, pooled, 1)
        variance = torch.tensordot(weights, (pooled - mean).square(), 1)
        average_over_ranks([mean, variance])
        # The floor keeps a dead channel from being magnified without limit.
        spread = (variance + 0.01 * variance.mean() + 1e-8).sqrt()
        for head in self.heads:
            head.get_buffer("mean").copy_(mean)
            head.get_buffer("spread").copy_(spread)

    @torch.no_grad()
    def _hand_over(self, beta: float) -> None:
        theirs, ours = ([*heads.parameters(), *heads.buffers()] for heads in (self.adversary.heads, self.heads))
        torch._foreach_lerp_(theirs, ours, 1 - beta)


def balancing_weights(labels: Tensor, classes: int) -> Tensor:
    """Make each class in the queue count alike, or a head learns that it is nearly always day."""
    counts = class_counts(labels, classes)
    return counts.sum() / ((counts > 0).sum() * counts).clamp(min=1)
