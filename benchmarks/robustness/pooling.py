"""Scores on seen and unseen conditions, with the folds pooled and the dates resampled."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from shifts import Fold, Shift

from ndft.run_sets import detections_of
from vantage.data.dataset import Record
from vantage.data.folder import open_dataset
from vantage.scoring.boxes import BoxTable
from vantage.scoring.intervals import Estimate, estimate
from vantage.scoring.protocols import coco
from vantage.scoring.resampling import resampled_scores
from vantage.scoring.results import CocoResults
from vantage.scoring.summary import Scored, reduce, score

type Runs = tuple[tuple[Fold, Path], ...]


@cache
def pooled(runs: Runs) -> Scored:
    """Each fold's detections on its own test frames, as one split."""
    records: list[Record] = []
    parts = []
    for fold, run in runs:
        dataset = open_dataset(run.parent / "data", yaml.safe_load(fold.classes))
        results = CocoResults(detections_of(run))
        found, _, _ = results.locate(dataset.records("test"), dataset.root)
        labels = np.array([dataset.lookup.by_id[id_] for id_, _ in results.classes.keys], np.int64)
        found = replace(found, frame=found.frame + len(records), label=labels[found.label])
        parts.append(np.column_stack([found.frame, found.label, found.xywh, found.score]))
        records += dataset.records("test")
    return score(records, BoxTable.concatenate(parts), dataset.classes, [], coco())


def average_precision(runs: Runs, shift: Shift, seen: bool) -> float:
    scored = pooled(runs)
    return float(reduce(scored.table, _members(scored, shift, seen), scored.classes)["AP"])


def gain(pairs: Sequence[tuple[Shift, Runs, Runs]], seen: bool) -> Estimate:
    """The second runs' AP less the first's, averaged over the shifts. All meet the same resamples of the dates."""
    values, draws, groups = [], [], []
    for shift, before, after in pairs:
        values.append(average_precision(after, shift, seen) - average_precision(before, shift, seen))
        (old, count), (new, _) = (_resampled(pooled(runs), shift, seen) for runs in (before, after))
        draws.append(new - old)
        groups.append(count)
    return estimate(float(np.mean(values)), np.mean(draws, axis=0), min(groups))


def _members(scored: Scored, shift: Shift, seen: bool) -> np.ndarray:
    return np.array([shift.is_seen(record["conditions"]) == seen for record in scored.records], np.int64)


def _resampled(scored: Scored, shift: Shift, seen: bool) -> tuple[np.ndarray, int]:
    return resampled_scores(scored.table, _members(scored, shift, seen), scored.records, "AP", among_all=True)
