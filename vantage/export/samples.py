"""The images that an export is checked on, and that calibrate it for int8."""

import logging
from collections.abc import Sequence
from pathlib import Path

from detectron2.config import CfgNode

from vantage.data.catalog import load_records, register_datasets
from vantage.errors import InputError
from vantage.media.images import Pixels, find_images, read_image

logger = logging.getLogger(__name__)

_CHECKED, _CALIBRATING = 8, 64


def sample_images(cfg: CfgNode, folder: Path | None, int8: bool) -> list[Pixels]:
    """From that folder; or from the training set, if it is still there; or else rendered."""
    paths: Sequence[str | Path] = find_images(folder) if folder else _training_images(cfg)
    if folder and not paths:
        raise InputError(f"{folder} holds no images.")
    if int8 and not paths:
        raise InputError("int8 is calibrated on real frames, and the training set is not here. Add --images DIR.")
    if not paths:
        from vantage.synthetic.datasets import shots
        from vantage.synthetic.plan import Plan

        logger.warning("The training set is not here, so the check uses rendered frames. --images DIR gives it yours.")
        return [next(shot.frames()).image for _, shot in shots(Plan(shots=_CHECKED, frames=1), "test", 0)]
    count = min(len(paths), _CALIBRATING if int8 else _CHECKED)
    spread = [paths[turn * len(paths) // count] for turn in range(count)]
    return [read_image(path) for start in range(_CHECKED) for path in spread[start::_CHECKED]]


def _training_images(cfg: CfgNode) -> list[str]:
    try:
        register_datasets(cfg, cfg.DATASETS.TRAIN)
        names = [record["file_name"] for name in cfg.DATASETS.TRAIN for record in load_records(name)]
    except InputError:
        return []
    return names if names and Path(names[0]).is_file() else []
