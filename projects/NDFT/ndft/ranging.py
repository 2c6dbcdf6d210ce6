"""Ranging in training: the usual camera and range of the training frames, and whether their boxes bear the logs out."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from detectron2.config import CfgNode
from numpy.typing import NDArray

from vantage.data.annotations import all_boxes
from vantage.data.dataset import Record, labelled_size
from vantage.errors import choose
from vantage.geometry import Camera
from vantage.geometry.ranging import Ranging
from vantage.geometry.telling import SUBJECTS
from vantage.media.images import image_size
from vantage.models.config import require_at_least

logger = logging.getLogger(__name__)

_LEAST_SLOPE = 0.3  # it is 1 in theory, and about 0.7 for people's boxes, which have a margin
_LEAST_SPREAD = 0.1  # of the log distances; with less, the boxes cannot contradict the logs
_NEAREST, _FARTHEST = (1 / 2, 1 / 1.25), (1.25, 2.5)  # what the ends of a fitted span lie between


def camera_of(record: Record) -> Camera:
    """Only a lens makes the frame's size matter, and finding that may take a look at the file."""
    has_lens = "hfov_deg" in record["conditions"]
    return Camera.of(
        record["conditions"], labelled_size(record) or (image_size(record["file_name"]) if has_lens else (1, 1))
    )


def check_ranging(cfg: CfgNode) -> None:
    for key, least, below in (("JITTER", 1, 16), ("DROPOUT", 0, 1), ("NOISE", 1, 16)):
        require_at_least(cfg, f"INPUT.RANGING.{key}", least, below)
    for subject in cfg.INPUT.RANGING.TOLD:
        choose("INPUT.RANGING.TOLD", str(subject), dict.fromkeys(SUBJECTS))
    Ranging.from_config(cfg.INPUT.RANGING)


def fit_ranging(cfg: CfgNode, records: Sequence[Record]) -> None:
    """Fill in the usual camera; or turn ranging off, if the logs are missing or do not fit the boxes."""
    options, cameras = cfg.INPUT.RANGING, list(map(camera_of, records))
    usual = Ranging.usual_of(cameras)
    if not (cfg.INPUT.SCALE or cfg.INPUT.FIT_TO_BOXES):  # frames are resized to one size, so pixels are no measure
        usual = replace(usual, focal_px=math.nan)
    if math.isnan(usual.height_m) and math.isnan(usual.pitch_deg):
        logger.info("Most frames have no altitude_m or pitch_deg, so the model goes without them.")
        options.ENABLED = False
    elif _contradicts(records, np.log([usual.lens(one) * usual.distance(one, one.centre) for one in cameras])):
        logger.warning(
            "The boxes do not shrink as altitude_m and pitch_deg put them farther away, so the model goes without "
            "them. Several lenses without hfov_deg, or heights that are not above the ground, can cause that."
        )
        options.ENABLED = False
    else:
        for key, value in (
            ("ALTITUDE_M", usual.height_m),
            ("PITCH_DEG", usual.pitch_deg),
            ("FOCAL_PX", usual.focal_px),
        ):
            options[key] = options[key] or float(np.nan_to_num(value))
        if options.TOLD and not options.SPAN and (stated := Ranging.from_config(options)):
            near, far = np.percentile([stated.distance(one, one.centre) for one in cameras], (1, 99))
            options.SPAN = [round(float(end), 2) for end in (np.clip(near, *_NEAREST), np.clip(far, *_FARTHEST))]


def _contradicts(records: Sequence[Record], distances: NDArray[np.float64]) -> bool:
    """Regress log size on log distance within each class, over each frame's boxes together."""
    frames, rows = all_boxes(records)
    usable = ~rows["iscrowd"] & (rows["bbox"][:, 2:] > 0).all(axis=1)
    labels, weights = rows["category_id"][usable], 1 / np.bincount(frames)[frames[usable]]
    pairs = np.column_stack([distances[frames[usable]], np.log(rows["bbox"][:, 2:].prod(axis=1)[usable]) / 2])
    for label in np.unique(labels):
        pairs[labels == label] -= np.average(pairs[labels == label], axis=0, weights=weights[labels == label])
    variance, covariance = (weights * pairs[:, 0]) @ pairs
    return bool(variance > _LEAST_SPREAD**2 * weights.sum() and -covariance < _LEAST_SLOPE * variance)
