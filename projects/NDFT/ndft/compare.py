"""Paired differences between runs that were scored on the same frames: the work of `ndft compare`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode

from ndft.config import default_config
from ndft.run_sets import detections_of, find_sets
from ndft.scoring.evaluator import ConditionEvaluator
from ndft.scoring.resampling import resampled_scores
from ndft.scoring.results import CocoResults
from ndft.scoring.summary import Scored
from vantage.data.catalog import register_datasets
from vantage.data.folder import open_dataset
from vantage.data.subsets import Subset
from vantage.engine import config
from vantage.errors import InputError, abridge
from vantage.files import read_yaml
from vantage.reports.intervals import Estimate, estimate


@dataclass(frozen=True)
class Arm:
    """One run, or several seeds of one recipe."""

    name: str
    paths: list[Path]
    runs: list[Scored]


@dataclass(frozen=True)
class Difference:
    """`before` and `after` hold a score for each run of the reference and of its challenger."""

    subset: Subset
    before: list[float]
    after: list[float]
    change: Estimate


@dataclass(frozen=True)
class Comparison:
    """Each challenger comes with a difference for each condition, and then the overall one."""

    dataset: str
    protocol: str
    metric: str
    reference: Arm
    challengers: list[tuple[Arm, list[Difference]]]

    def to_json(self) -> dict[str, Any]:
        arms: dict[str, Any] = {arm.name: {"conditions": {}} for arm, _ in self.challengers}
        for arm, differences in self.challengers:
            for one in differences:
                change, subset = one.change, one.subset
                entry = {"reference": one.before, "scores": one.after, "difference": change.value}
                entry |= {"margin": change.margin, "groups": change.groups, "verdict": change.verdict}
                home = (
                    arms[arm.name]["conditions"].setdefault(subset.nuisance, {}) if subset.nuisance else arms[arm.name]
                )
                home[subset.name] = entry
        return {"protocol": self.protocol, "metric": self.metric, "reference": self.reference.name, "runs": arms}


def compare(
    runs: Sequence[str], dataset: str | None = None, split: str | None = None, metric: str | None = None
) -> Comparison:
    """Compare each of the others with the first.

    Args:
        runs: each a run folder or COCO results JSON; or a set of them, as a folder, a pattern or a list
            with commas. `NAME=` in front names it.
        dataset, split: by default, what the runs were scored on.
        metric: by default, the protocol's own.
    """
    if len(runs) < 2:
        raise InputError("Name at least two runs: the reference, and one to compare with it.")
    sets = find_sets(runs)
    cfg = _shared_config([path for paths in sets.values() for path in paths], dataset, split)
    name = cfg.DATASETS.TEST[0]
    register_datasets(cfg, [name])
    evaluator = ConditionEvaluator.configured(cfg, name)
    reference, *others = (
        Arm(key, paths, [_read(path, name, evaluator) for path in paths]) for key, paths in sets.items()
    )
    if not reference.runs[0].overall.scores["boxes"]:
        raise InputError(f"{name} holds no objects, so there is nothing to compare.")
    protocol = reference.runs[0].table.protocol
    metric = metric or protocol.headline
    challengers = [(arm, differences(reference.runs, arm.runs, metric)) for arm in others]
    return Comparison(name, protocol.name, metric, reference, challengers)


def differences(before: Sequence[Scored], after: Sequence[Scored], metric: str) -> list[Difference]:
    """Both sides meet the same resamples, so how hard a flight is cancels out."""
    found = []
    for index, subset in enumerate(before[0].subsets):
        if subset.scores[metric] is None:
            continue
        scores, means = [], []
        for runs in (before, after):
            drawn, groups = zip(
                *(resampled_scores(r.table, subset.members, r.records, metric) for r in runs), strict=True
            )
            scores.append([run.subsets[index].scores[metric] for run in runs])
            means.append(np.mean(drawn, axis=0))
        change = estimate(float(np.mean(scores[1]) - np.mean(scores[0])), means[1] - means[0], groups[0], scores)
        found.append(Difference(subset, scores[0], scores[1], change))
    return found


def _shared_config(paths: Sequence[Path], dataset: str | None, split: str | None) -> CfgNode:
    """The first run's classes, nuisances, groups and protocol, once all are known to be about the same frames."""
    cfg = default_config()
    candidates = ((path, path / folder / "config.yaml") for path in paths for folder in ("", "inference"))
    files = {path: file for path, file in candidates if file.is_file()}
    scored_on = set()
    for file in reversed(files.values()):
        config.merge(cfg := default_config(), read_yaml(file), str(file))
        classes = f" with the classes {config.plain(cfg.DATASETS.CLASSES)}" if cfg.DATASETS.CLASSES else ""
        scored_on.add(("" if dataset else "".join(cfg.DATASETS.TEST[:1])) + classes)
    if len(scored_on) > 1:
        kinds = abridge(sorted(one.strip() or "with the dataset's own classes" for one in scored_on))
        raise InputError(
            f"These runs were scored on different data: {kinds}. "
            "Score them on one split with `ndft eval`; or, if these are copies of one dataset, name it with --dataset."
        )
    if dataset:
        own = "".join(cfg.DATASETS.TEST[:1]).rpartition(":")
        chosen = split or (own[1] and own[2]) or open_dataset(dataset).scored_split
        cfg.DATASETS.TEST = (f"{Path(dataset).expanduser().resolve()}:{chosen or 'val'}",)
    elif split or not cfg.DATASETS.TEST:
        raise InputError("Say what these results are for, with --dataset DIR and --split NAME.")
    return cfg


def _read(path: Path, dataset: str, evaluator: ConditionEvaluator) -> Scored:
    results = CocoResults(detections_of(path), {id_: label for label, id_ in enumerate(evaluator.category_ids)})
    detections, _, strangers = results.locate(evaluator.records, Path(dataset.rpartition(":")[0]))
    if strangers:
        raise InputError(f"{results.path} is for other images than {dataset}: {abridge(strangers, 3)}.")
    return evaluator.score(detections)
