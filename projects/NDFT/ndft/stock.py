"""Detectors that Detectron2's own tools trained."""

from collections.abc import Callable, Sequence

from detectron2.config import CfgNode
from torch import nn

from ndft.predictor import TorchDetector
from vantage.errors import InputError
from vantage.models.checkpoint import Checkpoint


def stock_detector(
    cfg: CfgNode,
    checkpoint: Checkpoint,
    load: Callable[[CfgNode, Checkpoint], nn.Module],
    stated: Sequence[str],
    scored: Sequence[str],
) -> TorchDetector:
    """A stock checkpoint names no classes.

    Args:
        load: builds a config's model, with the checkpoint's weights.
        stated: the names that the user gives.
        scored: those of the dataset that it is to be scored on, if there is one.
    """
    if not (classes := list(stated or cfg.MODEL.CLASS_NAMES or scored)):
        raise InputError(f"{checkpoint.source} does not name its classes. Give them with --model-classes.")
    cfg.MODEL.CLASS_NAMES, cfg.MODEL.ROI_HEADS.NUM_CLASSES = classes, len(classes)
    return TorchDetector(cfg, load(cfg, checkpoint), frame_size=None)
