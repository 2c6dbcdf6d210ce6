"""Importing this package adds ViewSeg's parts to Detectron2's registries."""

from viewseg.modeling.segmentor import PoseSegmentor
from viewseg.modeling.segnet import SegNetEncoder, SegNetHead
from viewseg.modeling.skip_head import SkipHead

__all__ = ["PoseSegmentor", "SegNetEncoder", "SegNetHead", "SkipHead"]
