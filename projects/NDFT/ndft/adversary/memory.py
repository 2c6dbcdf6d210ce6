"""What the adversary remembers of recent frames."""

from typing import Any

import torch
from torch import Tensor


class Recent:
    """The latest rows of a few parallel tensors, in a ring. Its count is a tensor too, so a push never waits.

    Attributes:
        rings: the whole of each column, with the rows that are not yet filled.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._pushed = torch.zeros((), dtype=torch.int64)
        self.rings: list[Tensor] = []

    def __len__(self) -> int:
        return min(int(self._pushed), self.size)

    def push(self, *columns: Tensor) -> None:
        columns = tuple(column.detach()[-self.size :] for column in columns)
        rings = self.rings or [column.new_zeros(self.size, *column.shape[1:]) for column in columns]
        self.to(columns[0].device, rings)
        places = (self._pushed + torch.arange(len(columns[0]), device=self._pushed.device)) % self.size
        for ring, column in zip(self.rings, columns, strict=True):
            ring.index_copy_(0, places, column)
        self._pushed += len(places)

    def to(self, device: torch.device, rings: list[Tensor] | None = None) -> None:
        self._pushed, self.rings = self._pushed.to(device), [ring.to(device) for ring in rings or self.rings]

    def filled(self) -> Tensor:
        """Whether each row of the rings holds anything."""
        return torch.arange(self.size, device=self._pushed.device) < self._pushed

    def columns(self) -> list[Tensor]:
        return [ring[: len(self)] for ring in self.rings]

    def latest(self, count: int) -> list[Tensor]:
        places = (int(self._pushed) - torch.arange(min(count, len(self)), 0, -1)) % self.size
        return [ring[places] for ring in self.rings]

    def clear(self) -> None:
        self._pushed.zero_()

    def state_dict(self) -> dict[str, Any]:
        return {"pushed": int(self._pushed), "rings": [ring.to("cpu", copy=True) for ring in self.rings]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._pushed, self.rings = torch.tensor(state["pushed"]), [ring.clone() for ring in state["rings"]]


def class_counts(labels: Tensor, classes: int) -> Tensor:
    """Unlike `bincount`, this never waits, and passes unknown labels by."""
    return (labels[:, None] == torch.arange(classes, device=labels.device)).sum(dim=0)


def tally(labels: Tensor, guesses: Tensor, classes: int) -> Tensor:
    """(2, classes): how many frames of each class were told correctly, and how many there were."""
    return torch.stack([class_counts(some, classes) for some in (labels[labels == guesses], labels)])


def balanced_accuracy(counts: Tensor) -> float:
    """Mean recall over the classes in a `tally`; NaN if it is empty. Always guessing "day" scores a half."""
    right, seen = counts
    return float((right / seen).nanmean())
