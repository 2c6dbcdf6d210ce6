"""Resize each frame by its altitude and pitch, so that objects keep the size that they had in training."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from detectron2.config import CfgNode

from vantage.data.dataset import Record
from vantage.data.nuisances import Conditions

logger = logging.getLogger(__name__)

_LEAST_ALTITUDE_M = 2.0  # below this the drone is on the ground, or its log counts from somewhere else
_LEAST_PITCH_DEG = 15.0  # nearer the horizon, the frame's centre says nothing of where the objects are


def zoom_for(cfg: CfgNode, conditions: Conditions) -> float:
    """What to multiply the model's scale by. An unknown value counts as the training set's usual one."""
    law = cfg.INPUT.RANGING
    if not law.ENABLED:
        return 1.0
    usual = _distances({"altitude_m": law.ALTITUDE_M, "pitch_deg": law.PITCH_DEG})
    exponent = np.nansum((_distances(conditions) - usual) * law.POWERS)
    return float(np.clip(math.exp(exponent), 1 / law.MAX_ZOOM, law.MAX_ZOOM))


def fit_ranging(cfg: CfgNode, records: Sequence[Record]) -> None:
    """Fill in the usual altitude and pitch, and the powers by which the boxes shrink with each, unless given."""
    law, distances = cfg.INPUT.RANGING, np.array([_distances(record["conditions"]) for record in records])
    known = ~np.isnan(distances)
    usual = np.nansum(distances, axis=0) / np.maximum(known.sum(axis=0), 1)
    if not law.ALTITUDE_M and known[:, 0].any():
        law.ALTITUDE_M = round(math.exp(usual[0]), 1)
    if not law.PITCH_DEG and known[:, 1].any():
        law.PITCH_DEG = -round(math.degrees(math.asin(math.exp(-usual[1]))), 1)
    fitted = _powers(records, np.nan_to_num(distances - usual))
    law.POWERS = [given if given >= 0 else own for given, own in zip(law.POWERS or [-1, -1], fitted, strict=True)]
    logger.info("Frames are resized by altitude^%g / sin(pitch)^%g", *law.POWERS)


def _distances(conditions: Conditions) -> np.ndarray:
    """The logarithms of the slant range's two factors, altitude and 1 / sin(pitch); NaN if unknown."""
    altitude, pitch = (
        value if isinstance(value := conditions.get(column), int | float) else math.nan
        for column in ("altitude_m", "pitch_deg")
    )
    sine = math.sin(math.radians(min(max(-pitch, _LEAST_PITCH_DEG), 90))) if pitch < 0 else math.nan
    return np.log([altitude if _LEAST_ALTITUDE_M <= altitude < math.inf else math.nan, 1 / sine])


def _powers(records: Sequence[Record], distances: np.ndarray) -> list[float]:
    """Regress log size on log distance within each class, over each frame's median box."""
    rows = []
    for record, distance in zip(records, distances, strict=True):
        boxes = [box for box in record["annotations"] if not box["iscrowd"] and min(box["bbox"][2:]) > 0]
        for label in {box["category_id"] for box in boxes}:
            area = np.median([math.prod(box["bbox"][2:]) for box in boxes if box["category_id"] == label])
            rows.append((label, -math.log(area) / 2, *distance))
    table = np.array(rows)
    for label in np.unique(table[:, 0]):
        table[table[:, 0] == label, 1:] -= table[table[:, 0] == label, 1:].mean(axis=0)
    slopes = np.linalg.lstsq(table[:, 2:], table[:, 1], rcond=1e-6)[0]
    return [round(float(slope), 2) for slope in slopes.clip(0, 1)]
