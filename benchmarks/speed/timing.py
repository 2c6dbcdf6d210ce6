"""Contenders take turns, so that a change in the machine's load meets them all."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from vantage.engine.trainer import PhasedTrainer

type Contender = Callable[[], float]  # does its work once, and returns the seconds for one unit of it


@dataclass(frozen=True)
class Bench:
    """
    Attributes:
        model: a run of `fast` on HIT-UAV.
        peers: the Python that has Ultralytics.
        yolo_weights: a folder with yolo11n.pt and yolo11s.pt. Without it they start from random weights.
        two_stage: a run of `light-rcnn` on HIT-UAV.
    """

    hit_uav: Path
    model: Path
    scratch: Path
    peers: Path
    yolo_weights: Path | None
    rounds: int
    two_stage: Path | None
    is_rehearsal: bool

    @property
    def has_gpu(self) -> bool:
        return torch.cuda.is_available()

    def medians(self, contenders: Mapping[str, Contender]) -> dict[str, float]:
        times = [[contender() for contender in contenders.values()] for _ in range(self.rounds)]
        return {name: statistics.median(own) for name, own in zip(contenders, zip(*times, strict=True), strict=True)}


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    ours: float
    theirs: float
    accuracy: str = ""

    def cells(self) -> list[str]:
        times = duration(self.ours), duration(self.theirs), f"{self.theirs / self.ours:.2f}×"
        return [self.work, self.peer, *times, self.accuracy]


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size * (1 if unit == "s" else 2):
            return f"{seconds / size:.3g} {unit}"
    return f"{1000 * seconds:.3g} ms"


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def warmed(work: Callable[[], object], units: int) -> Contender:
    """The first call, which also prepares kernels and fills caches, is made here."""
    work()
    return lambda: seconds_for(work) / units


def stepping(trainer: PhasedTrainer, steps: int, after: int = 0) -> Contender:
    def go(count: int) -> None:
        trainer.max_iter = trainer.steps_done + count
        trainer.train()

    go(after + 1)
    return lambda: seconds_for(lambda: go(steps)) / steps
