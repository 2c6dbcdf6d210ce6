"""Trace a network, quantise it on request, and keep the file only if it agrees with PyTorch."""

import itertools
import json
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
from detectron2.config import CfgNode
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import nn

import vantage
from vantage.data.provenance import TrainedOn
from vantage.errors import InputError, MismatchError
from vantage.media.images import Pixels
from vantage.models.config import plain
from vantage.models.onnx_model import FORMAT_VERSION, SUFFIX, OnnxModel, Preprocessing
from vantage.outputs import Outputs

logger = logging.getLogger(__name__)

type Feed = Mapping[str, NDArray[Any]]

_OPSET = 16
_CHECKS = 8
_HEAVY = re.compile("/backbone/|/rpn_head/conv|/towers")
_QUANTISED = ["Conv", "Relu", "Add"]
_PRIVATE = {"OUTPUT_DIR": "", "DATASETS.TRAIN": [], "DATASETS.TEST": [], "MODEL.WEIGHTS": ""}  # these hold paths


@dataclass(frozen=True)
class Graph:
    """What a project supplies.

    Attributes:
        feed: the network's inputs, by name, for an image at the model's scale. The first is `image`.
        outputs: by name, each one's axes of varying length. If none has any, the image's size is fixed too.
        about: further entries for the metadata's `preprocessing`.
        agreement: the share of PyTorch's results on some images that an export repeats; loosely if told so.
    """

    network: nn.Module
    preprocessing: Preprocessing
    feed: Callable[[Pixels], Feed]
    outputs: Mapping[str, Mapping[int, str]]
    about: Mapping[str, Any]
    agreement: Callable[[OnnxModel, Sequence[Pixels], bool], float]

    @property
    def is_fixed(self) -> bool:
        return not any(self.outputs.values())


def preprocessing_of(cfg: CfgNode, model: Any) -> Preprocessing:
    multiple = getattr(model, "size_divisibility", model.backbone.size_divisibility or 1)
    return Preprocessing(cfg.INPUT.FORMAT, cfg.MODEL.PIXEL_MEAN, cfg.MODEL.PIXEL_STD, multiple)


def write_export(
    path: Path, cfg: CfgNode, trained_on: TrainedOn, graph: Graph, samples: Sequence[Pixels], int8: bool
) -> float:
    """Returns the agreement with PyTorch. `samples` are at the model's scale; with `int8` they also calibrate it."""
    if path.suffix.lower() != SUFFIX:
        raise InputError(f"--output is {path}, but must end in {SUFFIX}.")
    checked = _in_several_sizes(samples)
    with Outputs(path.parent, f"export {path.name}", [path.name], recognise=_is_export) as outputs:
        draft = outputs.draft / path.name
        _trace(draft, graph, samples[0])
        _describe(draft, cfg, graph, trained_on)
        agreement = _require(graph.agreement(OnnxModel(draft), checked, False), 0.98, "The export")
        if int8:
            _quantise(draft, (graph.feed(image) for image in samples[_CHECKS:] or samples), graph.is_fixed)
            _describe(draft, cfg, graph, trained_on)
            agreement = _require(graph.agreement(OnnxModel(draft), checked, True), 0.9, "In int8 the export")
    return agreement


def _is_export(path: Path) -> bool:
    """One that release 0.3.0 wrote. Later ones are known by their folder's ledger, so a copy is left alone."""
    with suppress(InputError):
        return OnnxModel(path).metadata.keys() == {"vantage_format_version", "classes", "preprocessing", "config"}
    return False


def _in_several_sizes(images: Sequence[Pixels]) -> list[Pixels]:
    """Whole, and cut to wide, tall and odd shapes: a trace can hold a size that it should have left free."""
    shares = itertools.cycle([(1, 1), (0.61, 1), (1, 0.43), (0.83, 0.77), (0.1, 0.07)])
    return [
        image[: max(32, round(image.shape[0] * high)), : max(32, round(image.shape[1] * wide))]
        for image, (high, wide) in itertools.islice(zip(itertools.cycle(images), shares), _CHECKS)
    ]


def _require(agreement: float, least: float, subject: str) -> float:
    if not agreement >= least:
        raise MismatchError(
            f"{subject} repeats only {agreement:.1%} of PyTorch's results, and {least:.0%} is needed."
            " Nothing was written."
        )
    return agreement


def _trace(path: Path, graph: Graph, image: Pixels) -> None:
    feed = graph.feed(image)
    free = {"image": {2: "height", 3: "width"}, **{name: dict(axes) for name, axes in graph.outputs.items()}}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # about constants in the trace, which the check at several sizes answers
        torch.onnx.export(
            graph.network.eval(),
            tuple(map(torch.from_numpy, feed.values())),
            path,
            input_names=list(feed),
            output_names=list(graph.outputs),
            dynamic_axes=None if graph.is_fixed else free,
            opset_version=_OPSET,
            dynamo=False,
        )
    # Detectron2 splits a batch's boxes by image, with counts that the trace holds fast. One image needs no split.
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "Split" and len(node.output) == 1:
            node.op_type = "Identity"
            del node.input[1:], node.attribute[:]
    onnx.save(model, path)


def _describe(path: Path, cfg: CfgNode, graph: Graph, trained_on: TrainedOn) -> None:
    config = plain(cfg)
    for key, blank in _PRIVATE.items():
        node, _, leaf = key.rpartition(".")
        (config[node] if node else config)[leaf] = blank
    config.get("VIEWSEG", {}).pop("TEACHER", None)
    config["DATASETS"].pop("UNLABELLED", None)
    entries = {
        "vantage_format_version": FORMAT_VERSION if graph.is_fixed else 1,
        "vantage_version": vantage.__version__,
        "trained_on": trained_on.to_json(),
        "classes": config["MODEL"]["CLASS_NAMES"],
        "preprocessing": asdict(graph.preprocessing) | dict(graph.about),
        "config": config,
    }
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in entries.items()})
    onnx.save(model, path)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterator[Feed], names: Sequence[str]) -> None:
        self._feeds = ({name: feed[name] for name in names} for feed in feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def _quantise(path: Path, feeds: Iterator[Feed], is_symmetric: bool) -> None:
    """Only the backbone and the hidden layers after it: most of the work is there, and outputs need their precision.

    TensorRT takes only signed activations with a zero point of 0, and biases that are floats.
    """
    graph = onnx.load(path).graph
    nodes = [node.name for node in graph.node if _HEAVY.search(node.name) and node.op_type in _QUANTISED]
    logging.disable(logging.WARNING)  # it advises steps that this graph does not need
    try:
        quantization.quantize_static(
            path,
            path,
            _Calibration(feeds, [one.name for one in graph.input]),
            op_types_to_quantize=_QUANTISED,
            nodes_to_quantize=nodes,
            per_channel=True,
            reduce_range=True,  # eight-bit weights overflow on processors without VNNI
            activation_type=quantization.QuantType.QInt8 if is_symmetric else quantization.QuantType.QUInt8,
            extra_options={"ActivationSymmetric": is_symmetric, "QuantizeBias": not is_symmetric},
        )
    finally:
        logging.disable(logging.NOTSET)
