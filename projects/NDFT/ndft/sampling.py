"""How often each frame, and each crop of one, is drawn."""

from collections.abc import Sequence

import numpy as np
from detectron2.config import CfgNode
from numpy.typing import NDArray

from vantage.data.annotations import all_boxes
from vantage.data.catalog import dataset_nuisances
from vantage.data.dataset import Record
from vantage.data.nuisances import UNKNOWN
from vantage.data.unlabelled import UNLABELLED

type _Weights = NDArray[np.float64]
type _Indices = NDArray[np.int64]


def frame_choices(cfg: CfgNode, records: Sequence[Record]) -> _Weights:
    """Each frame's weight."""
    return _shared_out(cfg, records, _balanced(cfg, records), np.arange(len(records)))


def crop_choices(cfg: CfgNode, records: Sequence[Record]) -> tuple[_Weights, _Indices, _Indices]:
    """Crops each hold a chosen object, rare classes more often, or are from anywhere.

    Most of an aerial frame is empty, so a step on crops learns as much for a fraction of the pixels.

    Returns:
        Each choice's weight, its frame, and its object's place among that frame's boxes, or -1.
    """
    options, balance = cfg.INPUT.OBJECT_CROP, _balanced(cfg, records)
    frames, rows = all_boxes(records)
    objects = np.flatnonzero(~rows["iscrowd"])
    focus = objects - np.searchsorted(frames, frames[objects])
    frames, labels = frames[objects], rows["category_id"][objects]
    # An object in a crowd is also seen in its neighbours' crops.
    _, crowd, crowd_sizes = np.unique(frames * (labels.max() + 1) + labels, return_inverse=True, return_counts=True)
    weights = crowd_sizes[crowd] ** -0.5 * balance[frames]
    weights *= np.bincount(labels, weights)[labels] ** -options.CLASS_BALANCE
    weights *= (1 - options.ANYWHERE) / weights.sum()
    weights = np.concatenate([weights, balance * (options.ANYWHERE / balance.sum())])
    frames = np.concatenate([frames, np.arange(len(records))])
    return _shared_out(cfg, records, weights, frames), frames, np.concatenate([focus, np.full(len(records), -1)])


def _balanced(cfg: CfgNode, records: Sequence[Record]) -> _Weights:
    """Weights that give each class of the nuisances in DATALOADER.BALANCE an equal share. Unlabelled frames get 0."""
    weights = np.array([float(UNLABELLED not in record) for record in records])
    nuisances = dataset_nuisances(cfg, cfg.DATASETS.TRAIN[0]) if cfg.DATALOADER.BALANCE else ()
    for nuisance in (one for one in nuisances if one.name in cfg.DATALOADER.BALANCE):
        labels = np.array([nuisance.label(record["conditions"]) for record in records])
        known = np.flatnonzero((labels != UNKNOWN) & (weights > 0))
        totals = np.bincount(labels[known], weights[known])
        weights[known] *= totals.sum() / np.count_nonzero(totals) / totals[labels[known]]
    return weights


def _shared_out(cfg: CfgNode, records: Sequence[Record], weights: _Weights, frames: _Indices) -> _Weights:
    """The choices that are from unlabelled frames get DATALOADER.UNLABELLED_SHARE between them."""
    is_unlabelled, share = np.array([UNLABELLED in one for one in records])[frames], cfg.DATALOADER.UNLABELLED_SHARE
    if not is_unlabelled.any():
        return weights
    return np.where(is_unlabelled, share / is_unlabelled.sum(), (1 - share) * weights / weights.sum())
