"""From an image to its label map. Evaluation, self-training and `viewseg predict` all go through this interface."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from numpy.typing import NDArray
from torch import Tensor, nn

from vantage.data.classes import match_classes
from vantage.data.provenance import TrainedOn
from vantage.geometry.views import require_scale, tiled_views
from vantage.masks.pictures import UNLABELLED, Mask
from vantage.media.images import Pixels, as_pixels
from vantage.models.folding import folded
from vantage.models.inputs import to_tensor
from vantage.models.onnx_model import OnnxModel, Preprocessing
from vantage.telemetry.conditions import Conditions
from viewseg.theta import Theta

VOID = "void"
_OVERLAP_PX = 128
_LEAST_TILE_PX = 768


class Segmenter(ABC):
    """A back end implements `logits`.

    Attributes:
        classes: the names that a mask's values index.
        scale: frames are resized by this before the model sees them.
        factor: and by this, which the user states.
        tile_px: a resized frame with a longer side than this is cut into tiles.
    """

    classes: Sequence[str]
    theta = Theta()
    trained_on = TrainedOn()
    scale = factor = 1.0
    tile_px = 2048

    @abstractmethod
    def logits(self, image: Pixels, theta: float) -> Tensor:
        """From (H, W, 3) RGB at the model's scale to (classes, H, W)."""

    @property
    def distinct_classes(self) -> list[str]:
        """Someone else's model may have outputs that stand for no class."""
        return [name for name in dict.fromkeys(self.classes) if name != VOID]

    def labels_among(self, classes: Sequence[str]) -> Mask:
        """A table from this model's labels to those of the same names; the rest become unlabelled."""
        return np.array([UNLABELLED if i < 0 else i for i in match_classes(self.classes, classes)], np.uint8)

    def probabilities(self, image: Pixels, conditions: Conditions) -> NDArray[np.float32]:
        """(classes, H, W) of an image that is at the model's scale."""
        return self.logits(image, self.theta.of(conditions)).softmax(dim=0).cpu().numpy()

    def __call__(self, image: str | Path | Pixels, conditions: Mapping[str, Any] | None = None) -> Mask:
        """The (H, W) label map of a file or an RGB array. `conditions` may hold θ, such as {"pitch_deg": -60}."""
        image, theta = as_pixels(image), self.theta.of(Conditions.parse(conditions, expected=self.theta.columns))
        mask, size = np.empty(image.shape[:2], np.uint8), (image.shape[1], image.shape[0])
        for view in tiled_views(size, self.scale * self.factor, (self.tile_px, self.tile_px), _OVERLAP_PX):
            logits, (left, top, right, bottom), (x0, y0, x1, y1) = (
                self.logits(view.cut(image), theta),
                view.region,
                view.core,
            )
            if logits.shape[1:] != (bottom - top, right - left):
                logits = F.interpolate(logits[None], (bottom - top, right - left), mode="bilinear")[0]
            mask[y0:y1, x0:x1] = logits.max(dim=0).indices[y0 - top : y1 - top, x0 - left : x1 - left].cpu().numpy()
        return mask


class _Configured(Segmenter):
    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.classes = cfg, cfg.MODEL.CLASS_NAMES
        self.theta, self.scale = Theta.from_config(cfg), cfg.INPUT.SCALE or 1.0
        self.factor = require_scale(cfg.TEST.SCALE or None) or 1.0
        if not cfg.TEST.TILING:
            self.tile_px = sys.maxsize
        elif cfg.INPUT.FRAME_SIZE:
            self.tile_px = max(round(1.5 * max(cfg.INPUT.FRAME_SIZE) * self.scale), _LEAST_TILE_PX)


class TorchSegmenter(_Configured):
    def __init__(self, cfg: CfgNode, model: nn.Module) -> None:
        super().__init__(cfg)
        self.model = folded(model)

    @torch.no_grad()
    def logits(self, image: Pixels, theta: float) -> Tensor:
        return self.model([{"image": to_tensor(image, self.cfg.INPUT.FORMAT), "theta": theta}])[0]["sem_seg"]


class OnnxSegmenter(_Configured):
    def __init__(self, cfg: CfgNode, model: OnnxModel) -> None:
        super().__init__(cfg)
        self.model, self._preprocessing = model, model.preprocessing

    def logits(self, image: Pixels, theta: float) -> Tensor:
        (logits,) = self.model(graph_inputs(self._preprocessing, image, theta))
        return torch.from_numpy(logits)[0, :, : image.shape[0], : image.shape[1]]


def graph_inputs(preprocessing: Preprocessing, image: Pixels, theta: float = math.nan) -> dict[str, np.ndarray]:
    return {"image": preprocessing(image), "theta": np.array([theta], np.float32)}


def segmenter_for(cfg: CfgNode, model: nn.Module | OnnxModel) -> Segmenter:
    return OnnxSegmenter(cfg, model) if isinstance(model, OnnxModel) else TorchSegmenter(cfg, model)
