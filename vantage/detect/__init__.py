"""Any detector on frames of any size: scale, views, merging, tracks and drawings. It needs no Detectron2."""

from vantage.detect.detector import Detector, Found
from vantage.detect.loading import load_detector
from vantage.detect.pipeline import Pipeline
from vantage.detect.spec import ModelSpec

__all__ = ["Detector", "Found", "ModelSpec", "Pipeline", "load_detector"]
