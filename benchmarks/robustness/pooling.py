"""Scores on seen and unseen conditions, with the folds pooled and the dates resampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from arms import Arm
from runs import Run, Study
from shifts import Fold

from vantage.data.dataset import Record
from vantage.scoring.boxes import BoxTable
from vantage.scoring.intervals import Estimate, estimate
from vantage.scoring.protocols import coco
from vantage.scoring.resampling import resampled_scores
from vantage.scoring.summary import Scored, reduce, score


@dataclass(frozen=True)
class Cell:
    """One arm on the seen or the unseen conditions of one shift's folds, with some logs."""

    folds: tuple[Fold, ...]
    arm: Arm
    is_seen: bool
    logs: str = "true"


def average_precision(study: Study, cell: Cell, seed: int) -> float:
    scored, members = _scored(study, cell, seed)
    return float(reduce(scored.table, members, scored.classes)["AP"])


def gain(study: Study, pairs: Sequence[tuple[Cell, Cell]], seeds: Sequence[int]) -> Estimate:
    """The second cells' AP less the first's, averaged over pairs and seeds. All meet the same resampled dates."""
    values, draws, groups = [], [], []
    for pair, seed in ((pair, seed) for pair in pairs for seed in seeds):
        before, after = (average_precision(study, cell, seed) for cell in pair)
        (old, count), (new, _) = (_resampled(study, cell, seed) for cell in pair)
        values.append(after - before)
        draws.append(new - old)
        groups.append(count)
    return estimate(float(np.mean(values)), np.mean(draws, axis=0), min(groups))


def _scored(study: Study, cell: Cell, seed: int) -> tuple[Scored, np.ndarray]:
    """With whether each frame belongs to the cell."""
    scored, fold = _pooled(study, tuple(Run(fold, cell.arm, seed) for fold in cell.folds), cell.logs), cell.folds[0]
    members = [not fold.shift or fold.is_seen(record) == cell.is_seen for record in scored.records]
    return scored, np.array(members, np.int64)


@cache
def _resampled(study: Study, cell: Cell, seed: int) -> tuple[np.ndarray, int]:
    scored, members = _scored(study, cell, seed)
    return resampled_scores(scored.table, members, scored.records, "AP", among_all=True)


@cache
def _pooled(study: Study, runs: tuple[Run, ...], logs: str) -> Scored:
    """Each fold's detections on its own test frames, as one split."""
    records: list[Record] = []
    parts = []
    for run in runs:
        parts.append(study.detections(run, logs))
        parts[-1][:, 0] += len(records)
        records += (dataset := study.dataset(run.fold)).records("test")
    return score(records, BoxTable.concatenate(parts), dataset.classes, [], coco())
