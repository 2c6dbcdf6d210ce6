"""What the adversary remembers of recent frames."""

from typing import Any

import torch
from torch import Tensor

from vantage.data.nuisances import UNKNOWN


class Recent:
    """The latest rows of a few parallel tensors, in a ring."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pushed = 0
        self._rings: list[Tensor] = []

    def __len__(self) -> int:
        return min(self._pushed, self.size)

    def push(self, *columns: Tensor) -> None:
        columns = tuple(column.detach()[-self.size :] for column in columns)
        rings = self._rings or [column.new_zeros(self.size, *column.shape[1:]) for column in columns]
        self._rings = [ring.to(column.device) for ring, column in zip(rings, columns, strict=True)]
        places = (self._pushed + torch.arange(len(columns[0]))) % self.size
        for ring, column in zip(self._rings, columns, strict=True):
            ring[places] = column
        self._pushed += len(places)

    def columns(self) -> list[Tensor]:
        return [ring[: len(self)] for ring in self._rings]

    def latest(self, count: int) -> list[Tensor]:
        places = (self._pushed - torch.arange(min(count, len(self)), 0, -1)) % self.size
        return [ring[places] for ring in self._rings]

    def clear(self) -> None:
        self._pushed = 0

    def state_dict(self) -> dict[str, Any]:
        return {"pushed": self._pushed, "rings": [ring.to("cpu", copy=True) for ring in self._rings]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._pushed, self._rings = state["pushed"], [ring.clone() for ring in state["rings"]]


def tally(labels: Tensor, guesses: Tensor, classes: int) -> Tensor:
    """(2, classes): how many frames of each class were told correctly, and how many there were."""
    known = labels != UNKNOWN
    return torch.stack([labels[chosen].bincount(minlength=classes) for chosen in (labels == guesses, known)])


def balanced_accuracy(counts: Tensor) -> float:
    """Mean recall over the classes in a `tally`; NaN if it is empty. Always guessing "day" scores a half."""
    right, seen = counts
    return float((right / seen).nanmean())
