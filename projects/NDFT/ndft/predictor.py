"""From an image to its detections. Evaluation, tracking and `ndft predict` all go through this interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data.detection_utils import build_augmentation
from detectron2.modeling.postprocessing import detector_postprocess
from detectron2.structures import Boxes, Instances
from torch import nn

from ndft.ranging import check_ranging, zoom_for
from ndft.tiling import Tiling
from vantage.data.provenance import TrainedOn
from vantage.media.images import Pixels, as_pixels, rescale
from vantage.models.folding import folded
from vantage.models.inputs import to_tensor
from vantage.models.onnx_model import OnnxModel, Preprocessing
from vantage.telemetry.conditions import Conditions


class Predictor(ABC):
    """A back end implements `detect`. Whatever builds on predictions takes a Predictor.

    Attributes:
        classes: the names that `pred_classes` index.
        category_ids: each class's id in the training set's files.
    """

    def __init__(self, cfg: CfgNode) -> None:
        check_ranging(cfg)
        self.cfg, self.tiling = cfg, Tiling.from_config(cfg)
        self.classes: Sequence[str] = cfg.MODEL.CLASS_NAMES
        self.category_ids: Sequence[int] = cfg.MODEL.CATEGORY_IDS
        self.trained_on = TrainedOn()

    @abstractmethod
    def detect(self, image: Pixels) -> Instances:
        """For an (H, W, 3) RGB image at the model's scale, every box that evaluation would score, on the CPU."""

    def __call__(self, image: str | Path | Pixels, conditions: Mapping[str, Any] | None = None) -> Instances:
        """For a file or an RGB array of any size, in its own pixels.

        Args:
            conditions: the frame's `altitude_m` and `pitch_deg`, if they are known.
        """
        known = Conditions.parse(conditions, expected=("altitude_m", "pitch_deg"))
        image, zoom = as_pixels(image), zoom_for(self.cfg, known) or 1.0
        if self.cfg.TEST.TILING and (tiling := self.tiling.at_zoom(image, zoom)):
            found = tiling.detect(self.detect, image)
        else:
            found = self.detect(at_model_scale(self.cfg, image, zoom))
        return detector_postprocess(found, *image.shape[:2])


def at_model_scale(cfg: CfgNode, image: Pixels, zoom: float = 1.0) -> Pixels:
    if cfg.INPUT.SCALE:
        return rescale(image, cfg.INPUT.SCALE * zoom)
    return rescale(build_augmentation(cfg, is_train=False)[0].get_transform(image).apply_image(image), zoom)


class TorchPredictor(Predictor):
    def __init__(self, cfg: CfgNode, model: nn.Module) -> None:
        super().__init__(cfg)
        self.model = folded(model)

    @torch.no_grad()
    def detect(self, image: Pixels) -> Instances:
        return self.model([{"image": to_tensor(image, self.cfg.INPUT.FORMAT)}])[0]["instances"].to("cpu")


class OnnxPredictor(Predictor):
    def __init__(self, cfg: CfgNode, model: OnnxModel) -> None:
        super().__init__(cfg)
        self.model, self._preprocessing = model, model.preprocessing

    def detect(self, image: Pixels) -> Instances:
        boxes, scores, labels = map(torch.from_numpy, self.model(graph_inputs(self._preprocessing, image)))
        found = Instances(image.shape[:2], pred_boxes=Boxes(boxes), scores=scores, pred_classes=labels)
        return found[found.pred_boxes.nonempty()]


def graph_inputs(preprocessing: Preprocessing, image: Pixels) -> dict[str, np.ndarray]:
    return {"image": preprocessing(image), "size": np.array(image.shape[:2], np.float32)}


def predictor_for(cfg: CfgNode, model: nn.Module | OnnxModel) -> Predictor:
    return OnnxPredictor(cfg, model) if isinstance(model, OnnxModel) else TorchPredictor(cfg, model)
