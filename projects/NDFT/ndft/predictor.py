"""Detectron2's models inside the pipeline, and the pipeline behind Detectron2's types."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.structures import Instances
from numpy.typing import NDArray
from torch import nn

from ndft.instances import to_instances
from ndft.modeling import OneStageDetector
from vantage.detect import Found, ModelSpec, Pipeline
from vantage.detect.spec import GPU_BATCH_PX
from vantage.geometry.telling import Told
from vantage.media.images import Pixels, as_pixels
from vantage.models.folding import folded
from vantage.models.hardware import pick_precision
from vantage.models.inputs import to_tensor


class TorchDetector:
    """`more` are fields of the spec that the config does not give."""

    def __init__(self, cfg: CfgNode, model: nn.Module, **more: Any) -> None:
        self.cfg, self.model, self.spec = cfg, folded(model), ModelSpec.from_config(cfg, **more)
        if torch.device(cfg.MODEL.DEVICE).type != "cpu":
            self.spec = replace(self.spec, batch_px=GPU_BATCH_PX)
        if isinstance(self.model, OneStageDetector):
            self.model.infer_in(pick_precision(cfg.SOLVER.PRECISION, torch.device(cfg.MODEL.DEVICE)))

    @torch.no_grad()
    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        if isinstance(self.model, OneStageDetector):
            return self.model.detect(images, told)
        outputs = self.model([{"image": to_tensor(image, self.cfg.INPUT.FORMAT)} for image in images])
        found = (output["instances"].to("cpu") for output in outputs)
        return Found.padded(
            [(one.pred_boxes.tensor.numpy(), one.scores.numpy(), one.pred_classes.numpy()) for one in found]
        )


class Predictor:
    """A pipeline that returns `Instances`, whose `pred_classes` index `classes`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.classes = pipeline, pipeline.classes

    def __call__(self, image: str | Path | Pixels, conditions: Mapping[str, Any] | None = None) -> Instances:
        image = as_pixels(image)
        return to_instances(self.pipeline(image, conditions), image.shape)
