"""The ONNX files that `ndft export` writes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.data.provenance import TrainedOn
from vantage.detect.candidates import Selection
from vantage.detect.detector import Found
from vantage.detect.spec import ModelSpec, is_one_stage
from vantage.errors import InputError
from vantage.geometry.telling import Told, padded
from vantage.media.images import Pixels
from vantage.models.onnx_model import OnnxModel, Preprocessing


class ExportedDetector:
    """`spec` and `selection` replace what the file holds."""

    def __init__(self, model: OnnxModel, spec: ModelSpec | None = None, selection: Selection | None = None) -> None:
        config = model.config or {}
        if (project := config.get("PROJECT")) != "NDFT":
            raise InputError(f"{model.path} is a model of the project {project}, not NDFT.")
        try:
            self.model, self._preprocessing = model, model.preprocessing
            trained_on = TrainedOn.from_json(model.trained_on, model.path)
            self.spec = spec or ModelSpec.from_config(config, trained_on=trained_on)
            self._selection, self._shape = None, list[int]()
            if is_one_stage(config):
                self._selection, self._shape = selection or Selection.from_config(config), model.inputs["image"][2:]
                height, width = map(int, self._shape)
                self.spec = replace(self.spec, view_size=(width, height), is_fixed=True)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{model.path} is damaged: its metadata does not say how to run it.") from error

    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        if self._selection is None:
            outputs = (self.model(two_stage_inputs(self._preprocessing, image)) for image in images)
            return Found.padded([(boxes, scores, labels) for boxes, scores, labels in outputs])
        bands = padded(told, len(images), self._shape[0])[:, None]
        feeds = (one_stage_inputs(self._preprocessing, self._shape, *pair) for pair in zip(images, bands, strict=True))
        return self._selection(*map(np.concatenate, zip(*map(self.model, feeds), strict=True)))


def one_stage_inputs(
    preprocessing: Preprocessing, shape: Sequence[int], image: Pixels, told: Told
) -> dict[str, NDArray[Any]]:
    return {"image": preprocessing(image, shape), "told": told}


def two_stage_inputs(preprocessing: Preprocessing, image: Pixels) -> dict[str, NDArray[Any]]:
    return {"image": preprocessing(image), "size": np.array(image.shape[:2], np.float32)}
