"""A detector as one ONNX file: the work of `ndft export`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from detectron2.structures import ImageList
from torch import Tensor, nn

from ndft.predictor import TorchDetector
from vantage.detect.backends.exported import ExportedDetector, graph_inputs
from vantage.detect.loading import open_detector
from vantage.detect.merging import SCORE, are_same, areas
from vantage.errors import InputError
from vantage.export.samples import sample_images
from vantage.export.writing import Graph, preprocessing_of, write_export
from vantage.media.images import Pixels, rescale
from vantage.models.onnx_model import OnnxModel

_SURE = 0.4


class _Network(nn.Module):
    """From a normalised, padded image and its (height, width) before padding, to boxes, scores and classes."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.backbone, self.rpn, self.heads = map(model.get_submodule, ("backbone", "proposal_generator", "roi_heads"))

    def forward(self, image: Tensor, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        images, features = ImageList(image, [size]), self.backbone(image)
        (found,), _ = self.heads(images, features, self.rpn(images, features)[0])
        return found.pred_boxes.tensor, found.scores, found.pred_classes


def export(model: str | Path, output: Path, int8: bool = False, images: Path | None = None) -> float:
    """Returns the share of PyTorch's boxes that the file repeats. `images` replace the training set's as samples."""
    detector = open_detector(model, "cpu")
    if not (isinstance(detector, TorchDetector) and detector.spec.frame_size):
        raise InputError(f"{model} is an export already, or not Vantage's. Export a run or its checkpoint.")
    cfg = detector.cfg
    preprocessing = preprocessing_of(cfg, detector.model)
    sizes = {"shorter_side": cfg.INPUT.MIN_SIZE_TEST, "longer_side_at_most": cfg.INPUT.MAX_SIZE_TEST}
    graph = Graph(
        _Network(detector.model.to(memory_format=torch.contiguous_format)),  # type: ignore[call-overload]
        preprocessing,
        partial(graph_inputs, preprocessing),
        {name: {0: "objects"} for name in ("boxes", "scores", "labels")},
        {"scale": cfg.INPUT.SCALE} if cfg.INPUT.SCALE else sizes,
        partial(_agreement, detector),
    )
    scaled = (rescale(one, detector.spec.own_scale(one.shape[1::-1])) for one in sample_images(cfg, images, int8))
    samples = [image[:1024, :1344] for image in scaled]
    return write_export(output, cfg, detector.spec.trained_on, graph, samples, int8)


def _agreement(original: TorchDetector, model: OnnxModel, images: Sequence[Pixels], loosely: bool) -> float:
    """Of either's boxes, the share that the other has too. Loosely, only the surer ones count, and may have moved."""
    exported, matched = ExportedDetector(model, original.spec), []
    least_iou, score_gap = (0.6, 0.2) if loosely else (0.99, 1e-3)
    for image in images:
        pair = [found.rows()[0] for found in (original(image[None]), exported(image[None]))]
        for ours, theirs in (pair, pair[::-1]):
            ours = ours[(areas(ours) > 0) & (ours[:, SCORE] >= _SURE * loosely)]
            is_close = abs(ours[:, None, SCORE] - theirs[:, SCORE]) <= score_gap
            matched += (are_same(ours, theirs, least_iou) & is_close).any(axis=1).tolist()
    if not matched:
        raise InputError("The model finds nothing in the sample images, so nothing can be checked. Add --images DIR.")
    return sum(matched) / len(matched)
