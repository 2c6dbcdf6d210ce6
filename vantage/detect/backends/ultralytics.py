"""ONNX files as Ultralytics exports them."""

from collections.abc import Sequence

from vantage.detect.detector import Detector
from vantage.errors import InputError
from vantage.models.onnx_model import OnnxModel


def open_ultralytics(model: OnnxModel, classes: Sequence[str]) -> Detector:
    raise InputError(f"{model.path} was not exported by Vantage, so it does not say how to run it.")
