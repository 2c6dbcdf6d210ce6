"""A detector as one ONNX file: the work of `ndft export`."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from detectron2.structures import ImageList
from torch import Tensor, nn

from ndft.loading import open_own
from ndft.modeling import OneStageDetector
from ndft.predictor import TorchDetector
from vantage.detect.backends.exported import ExportedDetector, one_stage_inputs, two_stage_inputs
from vantage.detect.merging import SCORE, are_same, areas
from vantage.errors import InputError
from vantage.export.samples import sample_images
from vantage.export.writing import Feed, Graph, preprocessing_of, write_export
from vantage.geometry.camera import Size
from vantage.geometry.telling import BAND_PX, Told, tell
from vantage.geometry.views import scaled_size
from vantage.media.images import Pixels, rescale
from vantage.models.onnx_model import OnnxModel

_SURE = 0.4
_OUTPUTS = ("boxes", "scores", "labels")
_LARGEST = (1344, 1024)  # of a sample, and of a fixed input that the user did not choose
_LEAST_PX, _MOST_PIXELS = 64, 4096**2


class _TwoStage(nn.Module):
    """From a normalised, padded image and its (height, width) before padding, to boxes, scores and classes."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.backbone, self.rpn, self.heads = map(model.get_submodule, ("backbone", "proposal_generator", "roi_heads"))

    def forward(self, image: Tensor, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        images, features = ImageList(image, [size]), self.backbone(image)
        (found,), _ = self.heads(images, features, self.rpn(images, features)[0])
        return found.pred_boxes.tensor, found.scores, found.pred_classes


class _OneStage(nn.Module):
    def __init__(self, model: OneStageDetector) -> None:
        super().__init__()
        self.backbone, self.head, self.scale_head = model.backbone, model.head, model.scale_head  # these name the nodes
        self.heeded, self.candidates = nn.Buffer(model.heeded), model.candidates

    def forward(self, image: Tensor, told: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.candidates(image, told)


def export(
    model: str | Path, output: Path, int8: bool = False, images: Path | None = None, size: Size | None = None
) -> float:
    """Returns the share of PyTorch's boxes that the file repeats.

    Args:
        images: replace the training set's as samples.
        size: the width and height of a one-stage detector's input. By default, a training frame's at its scale.
    """
    detector = open_own(model, "cpu", "Export")
    cfg, network = detector.cfg, detector.model.to(memory_format=torch.contiguous_format)
    preprocessing = preprocessing_of(cfg, network)
    sides = {"shorter_side": cfg.INPUT.MIN_SIZE_TEST, "longer_side_at_most": cfg.INPUT.MAX_SIZE_TEST}
    about = {"scale": cfg.INPUT.SCALE} if cfg.INPUT.SCALE else sides
    if isinstance(network, OneStageDetector):
        width, height = _input_size(detector, size, network.size_divisibility)

        def feed(image: Pixels) -> Feed:
            return one_stage_inputs(preprocessing, (height, width), image, _some_told(image, height))

        outputs: dict[str, dict[int, str]] = {name: {} for name in _OUTPUTS}
        graph = Graph(_OneStage(network), preprocessing, feed, outputs, about, partial(_agreement, detector))
    elif size:
        raise InputError(f"{model} has two stages, and its export takes any size. Leave out --size.")
    else:
        (width, height), outputs = _LARGEST, {name: {0: "objects"} for name in _OUTPUTS}
        inputs = partial(two_stage_inputs, preprocessing)
        graph = Graph(_TwoStage(network), preprocessing, inputs, outputs, about, partial(_agreement, detector))
    scaled = (rescale(one, detector.spec.own_scale(one.shape[1::-1])) for one in sample_images(cfg, images, int8))
    samples = [image[:height, :width] for image in scaled]
    return write_export(output, cfg, detector.spec.trained_on, graph, samples, int8)


def _input_size(detector: TorchDetector, stated: Size | None, step: int) -> Size:
    if stated and not (min(stated) >= _LEAST_PX and math.prod(stated) <= _MOST_PIXELS):
        raise InputError(f"--size must be at least {_LEAST_PX} a side, and at most {_MOST_PIXELS:,} pixels.")
    usual = np.clip(scaled_size(detector.cfg.INPUT.FRAME_SIZE, detector.spec.scale), _LEAST_PX, _LARGEST)
    width, height = (int(side + -side % step) for side in stated or usual)
    return width, height


def _some_told(image: Pixels, height: int) -> Told:
    """About half of the samples are told nothing, and the others a scale that changes from top to bottom."""
    seen = np.linspace((0.3, 0.8), (-0.3, 0.4), height // BAND_PX)
    return tell(seen if image.sum() % 2 else seen * np.nan, 0)[None]


def _agreement(original: TorchDetector, model: OnnxModel, images: Sequence[Pixels], loosely: bool) -> float:
    """Of either's boxes, the share that the other has too. Loosely, only the surer ones count, and may have moved."""
    exported, matched = ExportedDetector(model, original.spec), []
    least_iou, score_gap = (0.6, 0.2) if loosely else (0.99, 1e-3)
    for image in images:
        told = None
        if exported.spec.is_fixed:  # both see the same padding. It is noise, since a flat area's candidates tie
            canvas = np.random.default_rng(0).integers(256, size=(*exported.spec.view_size[::-1], 3), dtype=np.uint8)
            corner = canvas[: image.shape[0], : image.shape[1]]
            corner[:] = image ^ (corner & 1)
            image, told = canvas, _some_told(image, len(canvas))
        pair = [found.rows()[0] for found in (original(image[None], told), exported(image[None], told))]
        for ours, theirs in (pair, pair[::-1]):
            ours = ours[(areas(ours) > 0) & (ours[:, SCORE] >= _SURE * loosely)]
            is_close = abs(ours[:, None, SCORE] - theirs[:, SCORE]) <= score_gap
            matched += (are_same(ours, theirs, least_iou) & is_close).any(axis=1).tolist()
    if not matched:
        raise InputError("The model finds nothing in the sample images, so nothing can be checked. Add --images DIR.")
    return sum(matched) / len(matched)
