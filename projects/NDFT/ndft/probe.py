"""How much of each nuisance a model's features still hold: the work of `ndft probe`.

A fooled head proves little, because features can turn away from it and keep the information. So the features are
frozen, and new classifiers learn from some groups and are tested on the others.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from torch import Tensor, nn

from ndft.adversary.head_trainer import balancing_weights
from ndft.adversary.memory import balanced_accuracy, tally
from ndft.examples import ObjectCrops, WholeFrames
from ndft.loading import open_own
from ndft.modeling import NDFTRCNN, OneStageDetector
from vantage.data.dataset import Record
from vantage.data.folder import all_frames, open_dataset
from vantage.data.nuisances import Nuisance, define_nuisances
from vantage.errors import InputError
from vantage.models.config import plain
from vantage.terminal import figure, print_table, track

logger = logging.getLogger(__name__)

type _Model = NDFTRCNN | OneStageDetector

_FOLDS = 5
_CROPS, _FRAMES = 3000, 600
_HIDDEN, _STEPS = 64, 150


@dataclass(frozen=True)
class Finding:
    """Balanced accuracies, in percent."""

    chance: float
    model: float
    baseline: float | None
    groups: int

    @property
    def margin_left(self) -> float | None:
        """The model's margin over chance, in percent of the baseline's."""
        if self.baseline is None or self.baseline <= self.chance:
            return None
        return 100 * (self.model - self.chance) / (self.baseline - self.chance)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"margin_left": self.margin_left}


def probe(
    model: str | Path,
    dataset: str | Path,
    baseline: str | Path | None = None,
    *,
    split: str | None = None,
    whole_frames: bool = False,
    group_by: str = "",
    device: str = "auto",
) -> dict[str, Finding]:
    """By nuisance. Both models meet the same views, each at its own scale: crops, if both were trained on crops."""
    models = [_open(path, device) for path in (model, baseline) if path]
    cfg = models[0][0]
    data = open_dataset(dataset, group_by=group_by or cfg.DATASETS.GROUP_BY)
    records = data.records(split) if split else all_frames(data)
    frames = [record["conditions"] for record in records]
    nuisances = [nuisance.fit(frames) for nuisance in define_nuisances(data.nuisances, plain(cfg.NUISANCES))]
    if not (nuisances := [nuisance for nuisance in nuisances if not nuisance.lack(frames)]):
        raise InputError(f"No condition varies in {dataset}. Give it a conditions.csv; `vantage check` shows it.")
    if len({record["group"] for record in records}) < 2:
        raise InputError(
            f"A probe is tested on other flights than it learns from, but the frames of {dataset} are one group. "
            "Name each frame's flight in the group column of conditions.csv, or pass --group-by."
        )
    has_objects = any(not box["iscrowd"] for record in records for box in record["annotations"])
    crops = all(own.INPUT.OBJECT_CROP.ENABLED for own, _ in models) and has_objects and not whole_frames
    views = [_describe(network, _steady(own, cfg), records, crops) for own, network in models]
    _, groups = np.unique([str(record["group"]) for record in records], return_inverse=True)
    findings = {}
    for nuisance in nuisances:
        if finding := _examine(nuisance, frames, torch.from_numpy(groups), views):
            findings[nuisance.name] = finding
        else:
            logger.warning("No class of '%s' can be learnt from some groups and tested on others.", nuisance.name)
    if not findings:
        raise InputError(f"Nothing can be probed in {dataset}: two classes of a nuisance must each be in two groups.")
    return findings


def print_findings(findings: dict[str, Finding]) -> None:
    rows = [
        [name, *map(figure, (one.chance, one.model, one.baseline, one.margin_left, one.groups))]
        for name, one in findings.items()
    ]
    header = ["", "chance", "model", "baseline", "% of its margin left", "groups"]
    print_table("Balanced accuracy of a fresh classifier, on other groups", header, [rows])


def _open(path: str | Path, device: str) -> tuple[CfgNode, _Model]:
    detector = open_own(path, device, "Probe")
    assert isinstance(detector.model, NDFTRCNN | OneStageDetector)
    return detector.cfg, detector.model


def _steady(own: CfgNode, leader: CfgNode) -> CfgNode:
    """A model's config without jitter, and with the leader's map and choice of crops."""
    cfg = own.clone()
    crop, led = cfg.INPUT.OBJECT_CROP, leader.INPUT.OBJECT_CROP
    crop.ANYWHERE, crop.CLASS_BALANCE, crop.ZOOM = led.ANYWHERE, led.CLASS_BALANCE, 1.0
    cfg.DATALOADER.BALANCE = []
    cfg.INPUT.RANGING.JITTER, cfg.INPUT.RANGING.DROPOUT = 1.0, 0.0
    cfg.INPUT.MIN_SIZE_TRAIN, cfg.INPUT.MIN_SIZE_TRAIN_SAMPLING = (cfg.INPUT.MIN_SIZE_TEST,), "choice"
    cfg.NDFT.HEAD.IN_FEATURE = leader.NDFT.HEAD.IN_FEATURE
    return cfg


@torch.no_grad()
def _describe(model: _Model, cfg: CfgNode, records: Sequence[Record], crops: bool) -> tuple[Tensor, Tensor]:
    """For each view, its frame's index, and the mean, spread and maximum of each channel of the heads' map."""
    examples = (ObjectCrops if crops else WholeFrames)(cfg, records, [])
    rng, weights = np.random.default_rng(0), examples.weights / examples.weights.sum()
    if crops:
        chosen = rng.choice(len(weights), min(_CROPS, 8 * len(records)), p=weights)
    else:
        chosen = rng.permutation(len(records))[:_FRAMES]
    np.random.seed(0)
    rows = []
    for part in track(parts := np.array_split(chosen, -(-len(chosen) // (32 if crops else 1))), "probing", len(parts)):
        for one in model.feature_maps([examples[index] for index in part.tolist()], cfg.NDFT.HEAD.IN_FEATURE):
            cells = one.flatten(1)
            rows.append(torch.cat([cells.mean(dim=1), cells.std(dim=1, correction=0), cells.amax(dim=1)]).cpu())
    return torch.from_numpy(examples.frames[chosen]), torch.stack(rows)


def _examine(
    nuisance: Nuisance, frames: Sequence[Any], groups: Tensor, views: Sequence[tuple[Tensor, Tensor]]
) -> Finding | None:
    """The better of a linear classifier and one with a hidden layer. A class that one fold alone holds is left out."""
    shown = views[0][0]
    labels, groups = torch.tensor([nuisance.label(frame) for frame in frames])[shown], groups[shown]
    folds = _deal(groups, labels)
    testable = [label for label in range(len(nuisance.classes)) if len(folds[labels == label].unique()) > 1]
    if len(testable) < 2:
        return None
    kept = torch.isin(labels, torch.tensor(testable))
    labels, folds, count = labels[kept], folds[kept], len(nuisance.classes)
    model, *baseline = (
        100 * max(_held_out_accuracy(rows[kept], labels, folds, count, hidden) for hidden in (0, _HIDDEN))
        for _, rows in views
    )
    return Finding(100 / len(testable), model, baseline[0] if baseline else None, len(groups[kept].unique()))


def _deal(groups: Tensor, labels: Tensor) -> Tensor:
    """Each view's fold. Groups are dealt in the order of their usual class, so that each class is spread out."""
    names, members = groups.unique(return_inverse=True)
    usual = torch.stack([labels[groups == name].mode().values for name in names])
    return usual.argsort(stable=True).argsort()[members] % _FOLDS


def _held_out_accuracy(rows: Tensor, labels: Tensor, folds: Tensor, classes: int, hidden: int) -> float:
    guesses = torch.empty_like(labels)
    for fold in folds.unique():
        train = folds != fold
        inputs = (rows - rows[train].mean(dim=0)) / (rows[train].std(dim=0, correction=0) + 1e-12)
        guesses[~train] = _fit(inputs[train], labels[train], classes, hidden)(inputs[~train]).argmax(dim=1)
    return balanced_accuracy(tally(labels, guesses, classes))


def _fit(rows: Tensor, labels: Tensor, classes: int, hidden: int) -> nn.Module:
    torch.manual_seed(0)
    front = [nn.Linear(rows.shape[1], hidden), nn.ReLU()] if hidden else []
    classifier = nn.Sequential(*front, nn.Linear(hidden or rows.shape[1], classes))
    optimizer = torch.optim.Adam(classifier.parameters(), 0.01, weight_decay=0.003)
    weights = balancing_weights(labels, classes)
    for _ in range(_STEPS):
        optimizer.zero_grad()
        torch.autograd.backward(F.cross_entropy(classifier(rows), labels, weights))
        optimizer.step()
    return classifier
