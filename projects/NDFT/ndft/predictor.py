"""From an image to its detections. Evaluation and `ndft predict` both go through this interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.structures import Instances
from torch import nn

from ndft.examples import Pixels, for_inference
from vantage.media.images import read_image


class Predictor(ABC):
    """A back end implements `detect`. Whatever builds on predictions takes a Predictor.

    Attributes:
        classes: the names that `pred_classes` index.
        category_ids: each class's id in the training set's files.
    """

    classes: Sequence[str]
    category_ids: Sequence[int]

    @abstractmethod
    def detect(self, images: Sequence[Pixels]) -> list[Instances]:
        """For each (H, W, 3) RGB image, every box that evaluation would score, in its pixels, on the CPU."""

    def __call__(self, image: str | Path | Pixels) -> Instances:
        return self.detect([read_image(image) if isinstance(image, str | Path) else image])[0]


class TorchPredictor(Predictor):
    def __init__(self, cfg: CfgNode, model: nn.Module) -> None:
        self.cfg, self.model = cfg, model
        self.classes, self.category_ids = cfg.MODEL.CLASS_NAMES, cfg.MODEL.CATEGORY_IDS

    @torch.no_grad()
    def detect(self, images: Sequence[Pixels]) -> list[Instances]:
        outputs = self.model.eval()([for_inference(self.cfg, image) for image in images])
        return [output["instances"].to("cpu") for output in outputs]
