"""Paired differences between runs that were scored on the same frames: the work of `ndft compare`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode

from ndft.config import default_config
from ndft.contrasts import contrast
from ndft.evaluator import ConditionEvaluator
from ndft.run_sets import detections_of, find_sets
from vantage.data.catalog import class_lookup, register_datasets
from vantage.data.folder import open_dataset
from vantage.errors import InputError, abridge
from vantage.files import read_yaml
from vantage.models import config
from vantage.scoring.boxes import Truth
from vantage.scoring.intervals import Estimate, estimate
from vantage.scoring.resampling import resampled_scores
from vantage.scoring.results import CocoResults, config_beside, trained_on_beside
from vantage.scoring.subsets import Subset
from vantage.scoring.summary import Scored


@dataclass(frozen=True)
class Arm:
    """One run, or several seeds of one recipe.

    Attributes:
        warnings: why its scores may mislead.
        contrast: what differs between it and the reference.
    """

    name: str
    paths: list[Path]
    runs: list[Scored]
    warnings: list[str]
    contrast: str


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
        arms: dict[str, Any] = {arm.name: {"conditions": {}, "differs": arm.contrast} for arm, _ in self.challengers}
        for arm, differences in self.challengers:
            for one in differences:
                change, subset = one.change, one.subset
                entry = {"reference": one.before, "scores": one.after, "difference": change.value}
                entry |= {"margin": change.margin, "groups": change.groups, "verdict": change.verdict}
                home = (
                    arms[arm.name]["conditions"].setdefault(subset.nuisance, {}) if subset.nuisance else arms[arm.name]
                )
                home[subset.name] = entry
        about = {"protocol": self.protocol, "metric": self.metric, "reference": self.reference.name}
        return about | {"runs": arms, "warnings": self.warnings(*(arm for arm, _ in self.challengers))}

    def warnings(self, *arms: Arm) -> list[str]:
        """Of the reference and those challengers, each once."""
        names: dict[str, list[str]] = {}
        for arm in (self.reference, *arms):
            for warning in arm.warnings:
                names.setdefault(warning, []).append(arm.name)
        return [f"{' and '.join(own)}: {warning}" for warning, own in names.items()]


def compare(
    runs: Sequence[str],
    dataset: str | None = None,
    split: str | None = None,
    metric: str | None = None,
    result_ids: str = "",
) -> Comparison:
    """Compare each of the others with the first.

    Args:
        runs: each a run folder or COCO results JSON; or a set of them, as a folder, a pattern or a list
            with commas. `NAME=` in front names it.
        dataset, split: by default, what the runs were scored on.
        metric: by default, the protocol's own.
        result_ids: as for `score_files`.
    """
    if len(runs) < 2:
        raise InputError("Name at least two runs: the reference, and one to compare with it.")
    sets = find_sets(runs)
    cfg = _shared_config([path for paths in sets.values() for path in paths], dataset, split)
    name, (first, firsts) = cfg.DATASETS.TEST[0], next(iter(sets.items()))
    results = {path: CocoResults(detections_of(path)) for paths in sets.values() for path in paths}
    if not cfg.DATASETS.CLASSES and (merges := next(filter(None, (r.classes.merges for r in results.values())), None)):
        config.merge(cfg.DATASETS.CLASSES, merges, "the results")
    register_datasets(cfg, [name])
    evaluator = ConditionEvaluator.configured(cfg, name)

    def read(key: str, paths: list[Path]) -> Arm:
        warnings: list[str] = []
        scored = [_read(results.pop(path), name, evaluator, result_ids, warnings) for path in paths]
        return Arm(key, paths, scored, list(dict.fromkeys(warnings)), contrast(firsts, paths, (first, key)))

    reference, *others = itertools.starmap(read, sets.items())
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


def _read(results: CocoResults, dataset: str, evaluator: ConditionEvaluator, ids: str, warnings: list[str]) -> Scored:
    found, _, strangers = results.locate(evaluator.records, Path(dataset.rpartition(":")[0]))
    if strangers:
        raise InputError(f"{results.path} is for other images than {dataset}: {abridge(strangers, 3)}.")
    lookup, ids = class_lookup(dataset), "dataset" if config_beside(results.path) else ids
    truth = Truth.from_records(evaluator.records, len(lookup.classes))
    warnings += trained_on_beside(results.path).leaks(evaluator.records)
    return evaluator.score(results.classes.relabel(found, truth, lookup, warnings.append, ids))
