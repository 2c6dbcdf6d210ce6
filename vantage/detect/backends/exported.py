"""The ONNX files that `ndft export` writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.data.provenance import TrainedOn
from vantage.detect.detector import Found
from vantage.detect.spec import ModelSpec
from vantage.errors import InputError
from vantage.geometry.telling import Told
from vantage.media.images import Pixels
from vantage.models.onnx_model import OnnxModel, Preprocessing


class ExportedDetector:
    """`spec` replaces the one that the file holds."""

    def __init__(self, model: OnnxModel, spec: ModelSpec | None = None) -> None:
        config = model.config or {}
        if (project := config.get("PROJECT")) != "NDFT":
            raise InputError(f"{model.path} is a model of the project {project}, not NDFT.")
        try:
            self.model, self._preprocessing = model, model.preprocessing
            trained_on = TrainedOn.from_json(model.trained_on, model.path)
            self.spec = spec or ModelSpec.from_config(config, trained_on=trained_on)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{model.path} is damaged: its metadata does not say how to run it.") from error

    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        outputs = (self.model(graph_inputs(self._preprocessing, image)) for image in images)
        return Found.padded([(boxes, scores, labels) for boxes, scores, labels in outputs])


def graph_inputs(preprocessing: Preprocessing, image: Pixels) -> dict[str, NDArray[Any]]:
    return {"image": preprocessing(image), "size": np.array(image.shape[:2], np.float32)}
