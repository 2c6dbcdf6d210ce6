"""The detector. Importing this package adds its parts to Detectron2's registries."""

from ndft.modeling.dense_rpn import DenseRPN
from ndft.modeling.ignoring import IgnoringRes5ROIHeads, IgnoringROIHeads, IgnoringRPN
from ndft.modeling.light_roi_heads import LightROIHeads
from ndft.modeling.one_stage import OneStageDetector
from ndft.modeling.rcnn import NDFTRCNN

__all__ = [
    "NDFTRCNN",
    "DenseRPN",
    "IgnoringROIHeads",
    "IgnoringRPN",
    "IgnoringRes5ROIHeads",
    "LightROIHeads",
    "OneStageDetector",
]
