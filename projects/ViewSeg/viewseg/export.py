"""A segmenter as one ONNX file: the work of `viewseg export`."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from vantage.errors import InputError
from vantage.export.samples import sample_images
from vantage.export.writing import Graph, preprocessing_of, write_export
from vantage.media.images import Pixels, rescale
from vantage.models.onnx_model import OnnxModel
from viewseg.modeling import PoseSegmentor
from viewseg.project import load_segmenter
from viewseg.segmenter import OnnxSegmenter, TorchSegmenter, graph_inputs


class _Network(nn.Module):
    def __init__(self, model: PoseSegmentor) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, theta: Tensor) -> Tensor:
        return self.model.logits(image, theta)[0]


def export(model: str | Path, output: Path, int8: bool = False, images: Path | None = None) -> float:
    """Returns the share of PyTorch's pixels that the file repeats. `images` replace the training set's as samples."""
    segmenter = load_segmenter(model, "cpu")
    if not isinstance(segmenter, TorchSegmenter) or not isinstance(segmenter.model, PoseSegmentor):
        raise InputError(f"{model} is an export already. Export the run or its checkpoint.")
    cfg, theta = segmenter.cfg, segmenter.theta
    preprocessing = preprocessing_of(cfg, segmenter.model)
    graph = Graph(
        _Network(segmenter.model.to(memory_format=torch.contiguous_format)),
        preprocessing,
        partial(graph_inputs, preprocessing),
        {"logits": {2: "height", 3: "width"}},
        {"scale": segmenter.scale, "theta": {"column": theta.column, "mean": theta.mean, "std": theta.spread}},
        partial(_agreement, segmenter),
    )
    side = segmenter.tile_px
    samples = [rescale(image, segmenter.scale)[:side, :side] for image in sample_images(cfg, images, int8)]
    return write_export(output, cfg, segmenter.trained_on, graph, samples, int8)


def _agreement(original: TorchSegmenter, model: OnnxModel, images: Sequence[Pixels], loosely: bool) -> float:
    """The share of pixels with the same probabilities, or loosely the same class; θ is given and estimated in turn."""
    exported, shares = OnnxSegmenter(original.cfg, model), []
    for turn, image in enumerate(images):
        ours, theirs = (
            one.logits(image, (math.nan, 1.0, -1.0)[turn % 3]).softmax(dim=0) for one in (original, exported)
        )
        same = (
            ours.max(dim=0).indices == theirs.max(dim=0).indices
            if loosely
            else (ours - theirs).abs().amax(dim=0) < 0.01
        )
        shares.append(float(same.float().mean()))
    return sum(shares) / len(shares)
