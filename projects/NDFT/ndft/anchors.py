"""Scale, pyramid depth, anchors and crop size, from the training set's boxes as the network will see them."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from detectron2.config import CfgNode

from ndft.crops.cameras import RowCameras
from vantage.data.annotations import all_boxes
from vantage.data.dataset import Record
from vantage.errors import InputError

logger = logging.getLogger(__name__)

_SMALL_PX = (10, 16)  # small objects are scaled into this range: visible at stride 4, and no costlier than that
_LEAST_PX = 8  # and no further than this for the sake of large ones
_MAX_SCALE = 2.0
_MIN_FRAME_PX = 512
_CROP_PX = (96, 512)
_REACH = 10  # a level serves objects of up to this many of its cells


def fit_geometry(cfg: CfgNode, records: Sequence[Record]) -> None:
    """Fill in those of INPUT.SCALE, INPUT.OBJECT_CROP.SIZE, the levels and the anchors that are 0 or empty."""
    small, large = _size_range(cfg, records)
    largest = cfg.INPUT.OBJECT_CROP.LARGEST or math.inf
    if not cfg.INPUT.SCALE:
        frame = max(cfg.INPUT.FRAME_SIZE)
        scale = np.clip(small, *_SMALL_PX) / small
        scale = np.clip(scale, min(1, _MIN_FRAME_PX / frame), _MAX_SCALE)
        scale = min(scale, max(largest / large, _LEAST_PX / small))
        cfg.INPUT.SCALE = 1.0 if 0.9 < scale < 1.1 else float(f"{scale:.3g}")  # resizing blurs
    cfg.INPUT.OBJECT_SIZES = [round(size * cfg.INPUT.SCALE) for size in (small, large)]
    small, large = small * cfg.INPUT.SCALE, min(large * cfg.INPUT.SCALE, largest)

    if not cfg.INPUT.OBJECT_CROP.SIZE:
        wanted = cfg.INPUT.OBJECT_CROP.MARGIN * large
        cfg.INPUT.OBJECT_CROP.SIZE = int(np.clip(32 * math.ceil(wanted / 32), *_CROP_PX))

    model = cfg.MODEL
    if not model.RPN.IN_FEATURES:
        top = int(np.clip(math.ceil(math.log2(large / _REACH)), 4, 6))
        model.RPN.IN_FEATURES = [f"p{level}" for level in range(2, top + 1)]
        stages = [f"res{level}" for level in range(2, min(top, 5) + 1)]
        model.FPN.IN_FEATURES, model.TIMM.OUT_FEATURES, model.RESNETS.OUT_FEATURES = stages, stages[:], stages[:]
    if not model.ANCHOR_GENERATOR.SIZES:
        # Each level's anchor is in the middle of its share of the range.
        bounds = np.geomspace(small, max(large, 2 * small), 2 * len(model.RPN.IN_FEATURES) + 1)
        model.ANCHOR_GENERATOR.SIZES = [[round(float(size))] for size in bounds[1::2]]
    logger.info(
        "Objects span %d to %d pixels at scale %g: crops of %d, anchors %s",
        *(*cfg.INPUT.OBJECT_SIZES, cfg.INPUT.SCALE, cfg.INPUT.OBJECT_CROP.SIZE),
        ", ".join(str(size) for level in model.ANCHOR_GENERATOR.SIZES for size in level),
    )


def _size_range(cfg: CfgNode, records: Sequence[Record]) -> tuple[float, float]:
    """A small object's mean side and a large one's longer side, taken by class so that a rare class counts."""
    frames, rows = all_boxes(records, crowds=False)
    has_area = (rows["bbox"][:, 2:] > 0).all(axis=1)
    if not has_area.any():
        raise InputError("The training split has no boxes.")
    labels, sides = rows["category_id"], rows["bbox"][:, 2:]
    if cfg.INPUT.RANGING.ENABLED and cfg.INPUT.OBJECT_CROP.LARGEST:  # without a limit, the crop would grow with them
        middles = rows["bbox"][:, 1] + sides[:, 1] / 2
        sides = sides * np.exp(RowCameras(cfg, records).log_zoom_at(frames, middles))[:, None]
    by_class = [sides[has_area & (labels == label)] for label in np.unique(labels[has_area])]
    small = min(np.percentile(np.sqrt(sides.prod(axis=1)), 10) for sides in by_class)
    large = max(np.percentile(sides.max(axis=1), 90) for sides in by_class)
    return float(small), float(large)
