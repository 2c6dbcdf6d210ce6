"""Resize each frame by its distance from the ground, so that objects keep the size that they had in training.

The frame's centre is altitude / sin(pitch) away, and an object's size in pixels is inversely proportional to that.
"""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from detectron2.config import CfgNode
from numpy.typing import NDArray

from vantage.data.annotations import all_boxes
from vantage.data.dataset import Record
from vantage.errors import InputError
from vantage.models.config import require_at_least

logger = logging.getLogger(__name__)

_LEAST_ALTITUDE_M = 2.0  # below this the drone is on the ground, or its log counts from somewhere else
_LEAST_PITCH_DEG = 12.0  # nearer the horizon, the frame's centre says nothing of where the objects are
_STEPS_AN_OCTAVE = 8  # convolutions are prepared anew for each size of image, so a climb should bring few
_LEAST_SLOPE = 0.3  # it is 1 in theory, and about 0.7 for people's boxes, which have a margin
_LEAST_SPREAD = 0.1  # of the log distances; with less, the boxes cannot contradict the logs


def zoom_for(cfg: CfgNode, conditions: Mapping[str, Any]) -> float | None:
    """What to multiply the model's scale by, or None if nothing says. One unknown value counts as the usual one."""
    ranging = cfg.INPUT.RANGING
    if not ranging.ENABLED:
        return None
    excess = _factors(conditions) - _factors({"altitude_m": ranging.ALTITUDE_M, "pitch_deg": ranging.PITCH_DEG})
    if np.isnan(excess).all():
        return None
    zoom = 2 ** (round(np.nansum(excess) / math.log(2) * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE)
    return float(min(max(zoom, 1 / ranging.MAX_ZOOM), ranging.MAX_ZOOM))


def check_ranging(cfg: CfgNode, is_fitted: bool = True) -> None:
    ranging = cfg.INPUT.RANGING
    for key, least, below in (("MAX_ZOOM", 1, 16), ("JITTER", 1, 16), ("DROPOUT", 0, 1)):
        require_at_least(cfg, f"INPUT.RANGING.{key}", least, below)
    if ranging.ALTITUDE_M:
        require_at_least(cfg, "INPUT.RANGING.ALTITUDE_M", _LEAST_ALTITUDE_M)
    if ranging.PITCH_DEG:
        require_at_least(cfg, "INPUT.RANGING.PITCH_DEG", -90, 1 - _LEAST_PITCH_DEG)
    if is_fitted and ranging.ENABLED and not (ranging.ALTITUDE_M or ranging.PITCH_DEG):
        raise InputError("This model was trained without ranging. Also set INPUT.RANGING.ALTITUDE_M or PITCH_DEG.")


def warn_of_zooms(cfg: CfgNode, zooms: Counter[float | None]) -> None:
    """After a job: how many frames got each zoom."""
    ranging, total = cfg.INPUT.RANGING, zooms.total()
    if ranging.ENABLED and zooms[None]:
        logger.warning(
            "%d of the %d frames have no altitude or pitch that this model can use, and it would find more with them. "
            "Put each video's log beside it, or state them: --set altitude_m=80 --set pitch_deg=-60 (down is minus).",
            *(zooms[None], total),
        )
    if (beyond := zooms[ranging.MAX_ZOOM] + zooms[1 / ranging.MAX_ZOOM]) > total / 2 and ranging.MAX_ZOOM > 1:
        logger.warning(
            "%d of the %d frames are over %g times nearer or farther than the training frames. If their altitude is "
            "not in metres above the ground, correct it or pass --no-ranging.",
            *(beyond, total, ranging.MAX_ZOOM),
        )


def fit_ranging(cfg: CfgNode, records: Sequence[Record]) -> None:
    """Fill in the usual altitude and pitch; or turn ranging off, if the logs are missing or do not fit the boxes."""
    ranging, factors = cfg.INPUT.RANGING, np.array([_factors(record["conditions"]) for record in records])
    factors[:, np.isnan(factors).mean(axis=0) > 0.5] = np.nan
    known = ~np.isnan(factors)
    if not known.any():
        logger.info("Most frames have no altitude_m or pitch_deg, so frames are not resized by their distance.")
        ranging.ENABLED = False
        return
    usual = np.nansum(factors, axis=0) / np.maximum(known.sum(axis=0), 1)
    if _contradicts(records, np.nansum(factors - usual, axis=1)):
        logger.warning(
            "The boxes do not shrink as altitude_m and pitch_deg put them farther away, so frames are not resized by "
            "their distance. Several lenses, or heights that are not above the ground, can cause that."
        )
        ranging.ENABLED = False
        return
    if not ranging.ALTITUDE_M and known[:, 0].any():
        ranging.ALTITUDE_M = round(math.exp(usual[0]), 1)
    if not ranging.PITCH_DEG and known[:, 1].any():
        ranging.PITCH_DEG = -round(math.degrees(math.asin(math.exp(-usual[1]))), 1)


def _factors(conditions: Mapping[str, Any]) -> NDArray[np.float64]:
    """The logarithms of altitude and of 1 / sin(pitch); NaN if unknown."""
    altitude, pitch = (
        float(value) if isinstance(value := conditions.get(column), Real) else math.nan
        for column in ("altitude_m", "pitch_deg")
    )
    sine = math.sin(math.radians(-pitch)) if abs(pitch + 90) <= 90 - _LEAST_PITCH_DEG else math.nan
    return np.log([altitude if _LEAST_ALTITUDE_M <= altitude < math.inf else math.nan, 1 / sine])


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
